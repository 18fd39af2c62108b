package broker

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/partition"
	"splav/protocol"
	"splav/queue/ledger"
	"splav/settings"
)

const (
	firstServedProduceVersion    = 3
	firstProduceVersionWithHints = 10

	acksNone   = 0
	acksLeader = 1
	acksAll    = -1
)

// producer takes one connection's Produce requests. Start runs on the goroutine
// that reads them, which is what puts batches into each shard in arrival order.
type producer struct {
	broker      *Broker
	unconfirmed unconfirmed
	timeout     sharedTimeout
	appends     []partition.Append // reused by every request
	jobHeaders  ledger.Checker
}

func (b *Broker) newProducer() protocol.Pipeline { return &producer{broker: b} }

// Start validates a request's batches and proposes them, as one entry per shard.
func (p *producer) Start(ctx context.Context, client protocol.Client, body kmsg.Request) (protocol.Pending, error) {
	request := body.(*kmsg.ProduceRequest)
	if request.Version < firstServedProduceVersion {
		return nil, fmt.Errorf("version %d of Produce carries a message format that is not supported; use %d or later",
			request.Version, firstServedProduceVersion)
	}
	if p.unconfirmed.full() {
		return nil, fmt.Errorf("more than %d producers and partitions have had no batch stored", maxUnconfirmed)
	}
	now := time.Now()
	reply := newProduceReply(p, request)
	p.admit(ctx, client, request, reply, now)
	reply.ctx, reply.retire = p.timeout.context(ctx, now, requestTimeout(request.TimeoutMillis))
	p.askConsent(request, reply)
	p.propose(reply, request.Acks == acksAll)
	if request.Acks == acksNone {
		// Closing is the only way to tell this client, and later batches must not get ahead.
		return reply, reply.refusal()
	}
	return reply, nil
}

// admit gives each batch either its partition or an error.
func (p *producer) admit(ctx context.Context, client protocol.Client, request *kmsg.ProduceRequest, reply *produceReply, now time.Time) {
	image, validator := p.broker.cluster.Image(), protocol.NewValidator(request.Version)
	for _, requested := range request.Topics {
		topic, topicErr := p.broker.writableTopic(client, image, request, requested)
		for _, sent := range requested.Partitions {
			batch := producedBatch{topic: topic, index: sent.Partition, err: topicErr}
			var sequence int32
			if batch.stream, sequence, batch.idempotent = streamOf(requested.Topic, requested.TopicID, sent.Partition, sent.Records); batch.idempotent {
				batch.follows = p.unconfirmed.add(batch.stream, sequence)
			}
			if batch.err == nil {
				batch.partition, batch.err = p.broker.cluster.LocalAfterHandOver(topic, sent.Partition)
			}
			if batch.err == nil {
				config := batch.partition.Config()
				rules := batchRules(config, now)
				p.jobHeaders, rules.Headers = ledger.NewChecker(&config, now), &p.jobHeaders
				batch.records, batch.err = p.broker.validate(&validator, sent.Records, rules)
				batch.scheduled = p.jobHeaders.Found
			}
			if batch.err == nil {
				batch.err = p.broker.checkSchemas(ctx, topic, batch.records)
			}
			reply.batches = append(reply.batches, batch)
		}
	}
}

func (b *Broker) writableTopic(client protocol.Client, image *cluster.Image, request *kmsg.ProduceRequest, requested kmsg.ProduceRequestTopic) (*cluster.Topic, error) {
	if request.TransactionID != nil {
		if err := b.authorize(client, transactionWrite, *request.TransactionID); err != nil {
			return nil, err
		}
	}
	topic, err := b.permittedTopic(client, topicWrite, image, topicName{request.Version >= firstVersionWithTopicIDs, requested.Topic, requested.TopicID})
	switch {
	case err != nil:
		return nil, err
	case request.Acks != acksAll && request.Acks != acksLeader && request.Acks != acksNone:
		return nil, fmt.Errorf("%w: acks is %d, and must be -1, 0 or 1", kerr.InvalidRequiredAcks, request.Acks)
	case topic.Internal:
		return nil, fmt.Errorf("%w: clients may not write to the internal topic %s", kerr.InvalidTopicException, topic.Name)
	}
	return topic, nil
}

func batchRules(config partition.Config, now time.Time) protocol.BatchRules {
	rules := protocol.BatchRules{
		MaxBytes: config.MaxMessageBytes, NeedsKey: config.Compact,
		EarliestTimestamp: math.MinInt64, LatestTimestamp: math.MaxInt64,
		Compression: protocol.TopicCompression(config.Compression, config.GzipLevel, config.LZ4Level, config.ZstdLevel),
	}
	if config.LogAppendTime { // the records' own timestamps will not count
		return rules
	}
	if config.TimestampBeforeMax != settings.Forever {
		rules.EarliestTimestamp = now.UnixMilli() - config.TimestampBeforeMax.Milliseconds()
	}
	if config.TimestampAfterMax != settings.Forever {
		rules.LatestTimestamp = now.UnixMilli() + config.TimestampAfterMax.Milliseconds()
	}
	return rules
}

func (b *Broker) validate(validator *protocol.Validator, records []byte, rules protocol.BatchRules) (protocol.Batch, error) {
	if protocol.IsCompressed(records) || rules.Compression.Forced() {
		b.decompressing <- struct{}{}
		defer func() { <-b.decompressing }()
	}
	return validator.Validate(records, rules)
}

func (p *producer) propose(reply *produceReply, acksAll bool) {
	for i := range reply.batches {
		batch := &reply.batches[i]
		if batch.err != nil {
			continue
		}
		shard := batch.partition.Shard()
		if !slices.ContainsFunc(reply.entries, func(e shardEntry) bool { return e.shard == shard }) {
			reply.entries = append(reply.entries, shardEntry{shard, shard.Append(reply.ctx, p.gather(reply.batches[i:], shard, acksAll))})
			clear(p.appends)
		}
		batch.records = nil // they are in the request's frame, which is about to be reused
	}
}

func (p *producer) gather(batches []producedBatch, shard *partition.Shard, acksAll bool) []partition.Append {
	p.appends = p.appends[:0]
	for i := range batches {
		if batch := &batches[i]; batch.err == nil && batch.partition.Shard() == shard {
			p.broker.traffic.noteProduced(batch.records)
			p.appends = append(p.appends, partition.Append{
				Partition: batch.partition, Batch: batch.records, AcksAll: acksAll, Follows: batch.follows, Consent: batch.consent,
				Jobs: ledger.Tag{Scheduled: batch.scheduled},
			})
		}
	}
	return p.appends
}

package queue

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/cluster"
	"splav/protocol"
	"splav/queue/ledger"
	"splav/queue/queuepb"
)

// Limits of one Send.
const (
	MaxSend      = 10_000
	MaxSendBytes = 64 << 20
	MaxIDBytes   = 1024

	// sendBatchBytes keeps batches small enough to be read again for a single job.
	sendBatchBytes = 32 << 10
	recordOverhead = 24
)

// outgoing is a job on its way to a partition.
type outgoing struct {
	record protocol.Record
	token  ledger.Token
	sent   *Sent
}

func (o *outgoing) bytes() int {
	return recordOverhead + len(o.record.Key) + len(o.record.Value) + len(o.record.Headers)
}

// Send stores jobs, in order within a partition, and says what became of each. A job
// goes where Kafka's clients put its key; one without goes by its id.
func (e *Engine) Send(ctx context.Context, name string, jobs []NewJob) ([]Sent, error) {
	topic, err := e.queue(name)
	if err != nil {
		return nil, err
	}
	if len(jobs) > MaxSend {
		return nil, fmt.Errorf("%w: at most %d jobs can be sent at once, not %d", kerr.InvalidRequest, MaxSend, len(jobs))
	}
	sent, byPartition := make([]Sent, len(jobs)), map[int32][]outgoing{}
	count, turn, bytes, now := uint32(len(topic.Partitions)), e.turn.Add(1), 0, nowMs()
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic(name)
	for i, job := range jobs {
		o := outgoing{record: protocol.Record{Timestamp: now, Key: job.Key, Value: job.Value, Headers: protocol.EncodeHeaders(job.Headers)}, sent: &sent[i]}
		if _, _, sent[i].Err = ledger.ParseTerms(o.record.Headers); len(job.ID) > MaxIDBytes {
			sent[i].Err = fmt.Errorf("%w: a job's id has at most %d bytes", kerr.InvalidRequest, MaxIDBytes)
		}
		index := turn % count
		if job.ID != "" {
			o.token = ledger.NewToken(tokenOfID, []byte(job.ID))
			index = binary.BigEndian.Uint32(o.token[:]) % count
		}
		if job.Key != nil {
			index = uint32(byKey.Partition(&kgo.Record{Key: job.Key}, int(count)))
		}
		if bytes += o.bytes(); sent[i].Err == nil {
			byPartition[int32(index)] = append(byPartition[int32(index)], o)
		}
	}
	if bytes > MaxSendBytes {
		return nil, fmt.Errorf("%w: at most %d MiB can be sent at once", kerr.RecordListTooLarge, MaxSendBytes>>20)
	}
	var sends sync.WaitGroup
	for index, jobs := range byPartition {
		sends.Go(func() { e.sendTo(ctx, topic, index, jobs) })
	}
	sends.Wait()
	return sent, nil
}

// sendTo gives a job a batch of its own if it has a token, or the queue may be full.
func (e *Engine) sendTo(ctx context.Context, topic *cluster.Topic, index int32, jobs []outgoing) {
	config := e.configOf(topic)
	room := min(sendBatchBytes, config.MaxMessageBytes-protocol.BatchHeaderBytes)
	batches := new(queuepb.Append)
	var parts [][]outgoing
	var records []protocol.Record
	for rest := jobs; len(rest) > 0; rest = rest[len(records):] {
		records = append(records[:0], rest[0].record)
		batch := new(queuepb.Append_Batch)
		if rest[0].token != (ledger.Token{}) {
			batch.Token = rest[0].token[:]
		}
		for bytes := rest[0].bytes(); len(records) < len(rest) && batch.Token == nil && config.MaxLength == 0; {
			next := &rest[len(records)]
			if bytes += next.bytes(); bytes > room || next.token != (ledger.Token{}) {
				break
			}
			records = append(records, next.record)
		}
		batch.Records = protocol.NewBatch(records)
		if err := e.admit(ctx, topic, batch.Records); err != nil {
			for _, job := range rest[:len(records)] {
				job.sent.Err = err
			}
			continue
		}
		batches.Batches, parts = append(batches.Batches, batch), append(parts, rest[:len(records)])
	}
	reply, err := e.ask(ctx, topic, index, "", &queuepb.Request{Kind: &queuepb.Request_Append{Append: batches}})
	for i, part := range parts {
		for at, job := range part {
			if job.sent.Err = err; err == nil {
				result := reply.Results[i]
				*job.sent = Sent{ID: JobID{index, result.Offset + int64(at)}, Duplicate: result.Duplicate, Err: errorOf(result.Failure)}
			}
		}
	}
}

package queue

import (
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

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
	sent, valid := make([]Sent, len(jobs)), make([]outgoing, 0, len(jobs))
	bytes, now := 0, nowMs()
	for i, job := range jobs {
		o := outgoing{record: protocol.Record{Timestamp: now, Key: job.Key, Value: job.Value, Headers: protocol.EncodeHeaders(job.Headers)}, sent: &sent[i]}
		if _, _, sent[i].Err = ledger.ParseTerms(o.record.Headers); len(job.ID) > MaxIDBytes {
			sent[i].Err = fmt.Errorf("%w: a job's id has at most %d bytes", kerr.InvalidRequest, MaxIDBytes)
		}
		if job.ID != "" {
			o.token = ledger.NewToken(tokenOfID, []byte(job.ID))
		}
		if bytes += o.bytes(); sent[i].Err == nil {
			valid = append(valid, o)
		}
	}
	if bytes > MaxSendBytes {
		return nil, fmt.Errorf("%w: at most %d MiB can be sent at once", kerr.RecordListTooLarge, MaxSendBytes>>20)
	}
	r, byPartition := newRouter(topic, e.turn.Add(1)), map[int32][]outgoing{}
	for _, o := range e.withoutEarlier(ctx, r, valid) {
		index := r.route(&o, r.partitions)
		byPartition[index] = append(byPartition[index], o)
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
	batches := &queuepb.Append{Partitions: int32(len(topic.Partitions))}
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

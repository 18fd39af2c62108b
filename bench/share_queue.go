package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxJobBatchBytes keeps batches under a worker's share, since Kafka hands out whole batches.
const maxJobBatchBytes = 64 << 10

// shareQueue is a topic with a share group of the same name. A job's key is its id.
type shareQueue struct {
	trial    *trial
	name     string
	producer *producer
}

func (t *trial) newShareQueue(ctx context.Context) (q *shareQueue, err error) {
	q = &shareQueue{trial: t}
	if q.name, err = t.newTopic(ctx, t.Partitions); err != nil {
		return nil, err
	}
	batchBytes := min(t.BatchBytes, maxJobBatchBytes+t.RecordBytes)
	if q.producer, err = t.newProducer(q.name, kgo.ProducerBatchMaxBytes(int32(batchBytes)), kgo.ProducerLinger(0)); err != nil {
		return nil, err
	}
	// An offset says where the group starts, and unlike a config it goes with the group.
	var starts kadm.Offsets
	for partition := range int32(t.Partitions) {
		starts.AddOffset(q.name, partition, 0, -1)
	}
	for began := time.Now(); ; {
		altered, err := t.admin.AlterShareGroupOffsets(ctx, q.name, starts)
		if err = errors.Join(err, altered.Error()); err == nil {
			t.groups = append(t.groups, q.name)
			return q, nil
		}
		if !kerr.IsRetriable(err) || time.Since(began) > stallTimeout {
			return nil, fmt.Errorf("make share group %s: %w", q.name, err)
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// hasDelays asks whether the cluster knows splav's group configs, and so its headers.
func (t *trial) hasDelays(ctx context.Context) (bool, error) {
	client, err := t.newClient()
	if err != nil {
		return false, err
	}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.ValidateOnly = true
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: t.prefix,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "splav.retry.backoff", Value: new("1s")}},
	}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return false, err
	}
	if len(response.Resources) == 1 && response.Resources[0].ErrorCode == 0 {
		return true, nil
	}
	t.note("the cluster has no delayed jobs")
	return false, nil
}

func (q *shareQueue) Send(ctx context.Context, id uint64, body []byte) error {
	return q.send(ctx, id, body, nil)
}

func (q *shareQueue) send(ctx context.Context, id uint64, body []byte, headers []kgo.RecordHeader) error {
	record := q.producer.next(q.producer.sent.records % int64(q.trial.Partitions))
	record.Key, record.Value, record.Headers = binary.BigEndian.AppendUint64(record.Key, id), body, headers
	return q.producer.send(ctx, record)
}

func (q *shareQueue) Flush(ctx context.Context) error { return q.producer.flush(ctx) }

func (q *shareQueue) Work(ctx context.Context, visit func(id uint64, body []byte)) error {
	var refusal atomic.Pointer[error]
	client, err := kgo.NewClient(append(q.trial.clientOptions(),
		kgo.ShareGroup(q.name), kgo.ConsumeTopics(q.name), kgo.ShareMaxRecords(JobsPerWorker), kgo.FetchMaxWait(500*time.Millisecond),
		kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) {
			if err := results.Error(); err != nil && ctx.Err() == nil {
				refusal.CompareAndSwap(nil, &err)
			}
		}))...)
	if err != nil {
		return err
	}
	defer client.Close()
	for ctx.Err() == nil {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil && ctx.Err() == nil {
			return fmt.Errorf("fetch jobs: %w", err)
		}
		for record := range fetches.RecordsAll() {
			var key [8]byte
			copy(key[:], record.Key)
			visit(binary.BigEndian.Uint64(key[:]), record.Value)
		}
		client.MarkAcks(kgo.AckAccept)
		if err := refusal.Load(); err != nil {
			return fmt.Errorf("acknowledge jobs: %w", *err)
		}
	}
	return nil
}

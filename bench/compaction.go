package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	compactionTimeout = 30 * time.Minute
	// rollInterval spaces the records that make Kafka start a new segment, without
	// which it never compacts the last one.
	rollInterval = 5 * time.Second
	keyBytes     = 8
)

// compaction writes every key twice, turns compaction on, and waits until the
// first round of writes is gone. The time includes the cleaner's back-off.
func compaction(ctx context.Context, t *trial) error {
	t.Partitions = min(t.Partitions, t.Keys)
	topic, err := t.newTopic(ctx, t.Partitions)
	if err != nil {
		return err
	}
	p, err := t.newProducer(topic)
	if err != nil {
		return err
	}
	for n := range 2 * t.Keys {
		record := p.next(int64(n % t.Keys % t.Partitions))
		record.Key = binary.BigEndian.AppendUint64(record.Key, uint64(n%t.Keys))
		if err := p.send(ctx, record); err != nil {
			return err
		}
	}
	if err := p.flush(ctx); err != nil {
		return err
	}
	spent, err := t.measure(func() error { return t.compact(ctx, topic, p) })
	if err != nil {
		return err
	}
	t.report("until compacted", spent.elapsed.Seconds(), "s", Lower)
	t.reportCount(spent, int64(t.Keys), "keys")
	return t.verifyCompacted(ctx, topic)
}

// keysIn is also the offset at which a partition's second round of writes starts.
func (t *trial) keysIn(partition int32) int64 {
	return int64((t.Keys + t.Partitions - 1 - int(partition)) / t.Partitions)
}

func (t *trial) compact(ctx context.Context, topic string, p *producer) error {
	ctx, cancel := context.WithTimeout(ctx, compactionTimeout)
	defer cancel()
	altered, err := t.admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{
		{Name: "cleanup.policy", Value: new("compact")},
		{Name: "min.cleanable.dirty.ratio", Value: new("0")},
		{Name: "segment.ms", Value: new("1")},
	}, topic)
	for _, reply := range altered {
		err = errors.Join(err, reply.Err)
	}
	if err != nil {
		return fmt.Errorf("turn compaction on: %w", err)
	}
	began := time.Now()
	nextRoll := began.Add(rollInterval / 10)
	for partition := int32(0); int(partition) < t.Partitions; {
		// The key written last is the last to lose its older record.
		probe := t.keysIn(partition) - 1
		found, err := t.firstOffsetFrom(ctx, topic, partition, probe)
		if err != nil {
			return fmt.Errorf("wait for compaction: %w", err)
		}
		if found > probe {
			partition++
			continue
		}
		if time.Now().After(nextRoll) {
			nextRoll = time.Now().Add(rollInterval)
			for each := range int64(t.Partitions) {
				record := p.next(each)
				record.Key = append(record.Key, "roll"...)
				err = errors.Join(err, p.send(ctx, record))
			}
		}
		if err := errors.Join(err, sleep(ctx, 50*time.Millisecond+time.Since(began)/100)); err != nil {
			return fmt.Errorf("wait for compaction: %w", err)
		}
	}
	return p.flush(ctx)
}

func (t *trial) firstOffsetFrom(ctx context.Context, topic string, partition int32, offset int64) (int64, error) {
	client, err := kgo.NewClient(append(t.clientOptions(), kgo.FetchMaxPartitionBytes(1),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(offset)}}))...)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	for {
		fetches := client.PollRecords(ctx, 1)
		for record := range fetches.RecordsAll() {
			return record.Offset, nil
		}
		if err := fetches.Err(); err != nil {
			return 0, err
		}
	}
}

// verifyCompacted wants each key once, at the offset of its second write.
func (t *trial) verifyCompacted(ctx context.Context, topic string) error {
	client, err := t.newClient(kgo.ConsumeTopics(topic))
	if err != nil {
		return err
	}
	for read := 0; read < t.Keys; {
		patient, cancel := context.WithTimeout(ctx, stallTimeout)
		fetches := client.PollFetches(patient)
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read back %d of %d keys: %w", read, t.Keys, err)
		}
		for record := range fetches.RecordsAll() {
			if len(record.Key) != keyBytes {
				continue
			}
			key := int64(binary.BigEndian.Uint64(record.Key))
			if want := t.keysIn(record.Partition) + key/int64(t.Partitions); record.Offset != want {
				return fmt.Errorf("after compaction, key %d is at offset %d of partition %d, and not only at %d", key, record.Offset, record.Partition, want)
			}
			read++
		}
	}
	return nil
}

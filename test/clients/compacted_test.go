package clients

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/test/target"
)

// gappyBatches are the keys of each producer's batches. Compaction leaves gaps at
// the start, middle and end of batches, drops one whole, and empties the last of
// the first producer.
var gappyBatches = [][]string{{"a b", "c d e", "a", "e a"}, {"b f c g", "a e g", "g"}}

// fillWithGaps gives every partition the same compacted log, and returns that of partition 0.
func (f *fixture) fillWithGaps(partitions int32, codec kgo.CompressionCodec) (kept []record) {
	f.t.Helper()
	for _, batches := range gappyBatches {
		client, err := kgo.NewClient(kgo.SeedBrokers(f.brokers...), kgo.DefaultProduceTopic(f.topic), kgo.ManualFlushing(),
			kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(codec), kgo.MetadataMinAge(10*time.Millisecond))
		check(f.t, err)
		defer client.Close()
		for _, keys := range batches {
			stored := kgo.AbortingFirstErrPromise(client)
			for key := range strings.FieldsSeq(keys) {
				r := record{Key: key, Value: strings.Repeat("timber ", 30) + key, Headers: "h=v"}
				if len(kept) > 0 {
					r.Offset = kept[len(kept)-1].Offset + 1
				}
				kept = append(slices.DeleteFunc(kept, func(old record) bool { return old.Key == key }), r)
				for partition := range partitions {
					client.Produce(f.ctx, &kgo.Record{
						Partition: partition, Key: []byte(key), Value: []byte(r.Value), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}},
					}, stored.Promise())
				}
			}
			check(f.t, client.Flush(f.ctx))
			check(f.t, stored.Err())
			time.Sleep(5 * time.Millisecond) // past segment.ms, so that the next batch starts a segment
		}
	}
	return kept
}

// awaitCompaction waits until a reader gets only so many records.
func (f *fixture) awaitCompaction(partitions int32, most int, last int64) {
	f.t.Helper()
	for read := -1; read < 0 || read > most; time.Sleep(100 * time.Millisecond) {
		client, err := kgo.NewClient(kgo.SeedBrokers(f.brokers...), kgo.ConsumeTopics(f.topic), kgo.FetchMaxWait(50*time.Millisecond))
		check(f.t, err)
		read = 0
		for ended := int32(0); ended < partitions; {
			fetches := client.PollFetches(f.ctx)
			check(f.t, fetches.Err())
			for r := range fetches.RecordsAll() {
				if read++; r.Offset == last {
					ended++
				}
			}
		}
		client.Close()
	}
}

// Partition n is read from offset n, so one run of a client starts everywhere.
func TestEveryClientReadsACompactedLogFromEveryOffset(t *testing.T) {
	t.Parallel()
	const offsets = 16
	brokers := target.Start(t, 1, map[string]string{
		"group.initial.rebalance.delay.ms": "0", "log.cleaner.backoff.ms": "100", "offsets.topic.num.partitions": "1",
	}).Brokers()
	log := connect(t, brokers)
	_, err := log.admin.CreateTopic(log.ctx, offsets, 1, map[string]*string{
		"cleanup.policy": new("compact"), "segment.ms": new("1"), "min.cleanable.dirty.ratio": new("0"),
	}, log.topic)
	check(t, err)
	kept := log.fillWithGaps(offsets, kgo.GzipCompression())
	wantEqual(t, "end of the log", kept[len(kept)-1].Offset+1, offsets)
	log.awaitCompaction(offsets, offsets*len(kept), offsets-1)

	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) {
			if !c.short {
				skipIfShort(t)
			}
			f := connect(t, brokers)
			f.topic = log.topic
			var starts kadm.Offsets
			var want []record
			for partition := range int32(offsets) {
				starts.AddOffset(f.topic, partition, int64(partition), -1)
				for _, r := range kept {
					if r.Partition = partition; r.Offset >= int64(partition) {
						want = append(want, r)
					}
				}
			}
			f.settled(func() error { return f.admin.CommitAllOffsets(f.ctx, f.group, starts) })
			f.wantConsumed(c.client, "reading from every offset", want)
		})
	}
}

// The node compresses these batches, in the framing that each client must understand.
func TestEveryClientReadsWhatTheNodeCompressed(t *testing.T) {
	t.Parallel()
	log := newFixture(t, shared.Brokers(t))
	var stored []record
	for _, codec := range allCodecs[1:] {
		altered, err := log.admin.AlterTopicConfigs(log.ctx, []kadm.AlterConfig{{Name: "compression.type", Value: &codec}}, log.topic)
		check(t, err)
		check(t, altered[0].Err)
		if target.IsKafka() {
			time.Sleep(time.Second) // its brokers learn of the change after the reply
		}
		// They are sent uncompressed, with the header that wantStored holds their codec to.
		sent := messages(codec, []string{codec}, 400)
		records := make([]*kgo.Record, len(sent))
		for i, m := range sent {
			records[i] = &kgo.Record{Key: []byte(m.Key), Value: []byte(m.Value), Headers: []kgo.RecordHeader{{Key: codecHeader, Value: []byte(codec)}}}
		}
		client, err := kgo.NewClient(kgo.SeedBrokers(log.brokers...), kgo.DefaultProduceTopic(log.topic), kgo.ProducerBatchCompression(kgo.NoCompression()))
		check(t, err)
		check(t, client.ProduceSync(log.ctx, records...).FirstErr())
		client.Close()
		stored = append(stored, log.wantStored(sent)...)
	}
	for _, c := range clients {
		if len(c.codecs) < len(allCodecs) || testing.Short() && !c.short {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			f := connect(t, log.brokers)
			f.topic = log.topic
			f.wantConsumed(c.client, "reading", stored)
		})
	}
}

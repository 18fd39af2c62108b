package queue

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/partition"
	"splav/protocol"
	"splav/settings"
)

func (b *testbed) beginTransaction(producer int64, value string) (end func(commit bool)) {
	var content kmsg.RecordBatch
	b.must(content.ReadFrom(protocol.NewBatch([]protocol.Record{{Value: []byte(value)}})))
	content.Attributes, content.ProducerID, content.ProducerEpoch, content.FirstSequence = 0x10, producer, 0, 0
	batch := content.AppendTo(nil)
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	_, p := b.leader("q")
	b.must(p.Shard().Append(b.Context(), []partition.Append{{Partition: p, Batch: batch, Consent: partition.Stamp{Serial: 1}}}).Wait(b.Context())[0].Err)
	return func(commit bool) {
		marker := partition.Marker{ProducerID: producer, Commit: commit, Stamp: partition.Stamp{Serial: 2}}
		b.must(p.Shard().Mark(b.Context(), marker, []partition.ID{p.ID()}).Wait(b.Context())[0].Err)
	}
}

func TestOnlyCommittedRecordsAreJobs(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		b.create(Spec{})
		b.drain("uncommitted", "")
		endKept, endUndone := b.beginTransaction(1, "kept"), b.beginTransaction(2, "undone")
		b.send(job("plain"))
		b.drain("q", "")
		b.expectStats(Stats{})
		b.drain("uncommitted", "kept undone plain")
		endKept(true)
		b.drain("q", "kept")
		endUndone(false)
		b.expectStats(Stats{Ready: 1})
		b.drain("q", "plain")
		b.drain("uncommitted", "")
		b.expectLag("q", 0)
		b.expectLag("uncommitted", 0)
	})
}

func TestLagDrainsAcrossCompactionGaps(t *testing.T) {
	withNodes(t, 1, map[string]string{"log.cleaner.backoff.ms": "1000"}, func(b *testbed) {
		b.createTopic(map[string]string{"cleanup.policy": "compact", "segment.ms": "1000"})
		for _, group := range []string{"early", "late"} {
			b.configure(cluster.GroupResource(group), map[string]string{settings.OffsetResetConfig: "earliest"})
		}
		b.produce(1, job("a=a1"), job("b=b1"), job("a=a2"))
		b.produce(3, slices.Repeat([]NewJob{job("a=noise")}, 1000)...)
		b.produce(1, job("a=a3"), job("c=c1"))
		_, err := b.dispatcher("early").stats() // which indexes the records before they go
		b.must(err)
		time.Sleep(30 * time.Second)
		for _, group := range []string{"early", "late"} {
			b.drain(group, "b1 a3 c1")
			b.expectLag(group, 0)
		}
	})
}

func TestRemovedRecordsCountAsSettled(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		b.createTopic(nil)
		b.configure(cluster.GroupResource("g"), map[string]string{settings.OrderingConfig: "key"})
		b.drain("g", "")
		var jobs []NewJob
		var kept []string
		for i := range 1500 {
			if jobs = append(jobs, job(fmt.Sprint("k=", i))); i >= 1490 {
				kept = append(kept, fmt.Sprint(i))
			}
		}
		b.produce(1, jobs...)
		_, err := b.dispatcher("g").stats()
		b.must(err)
		_, p := b.leader("q")
		p.Shard().DeleteRecords(b.Context(), []*partition.Deletion{{Partition: p, Before: 1490}})
		b.expectLag("g", 10)
		b.drain("g", strings.Join(kept, " "))
		b.expectLag("g", 0)
	})
}

func TestOnlyAQueuesSettledRecordsCanBeDeleted(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		deleteBefore := func(topic string, offset int64) error {
			_, p := b.leader(topic)
			deletion := &partition.Deletion{Partition: p, Before: offset}
			p.Shard().DeleteRecords(b.Context(), []*partition.Deletion{deletion})
			return deletion.Err
		}
		b.create(Spec{})
		b.send(job("done"), job("dead"))
		jobs := b.expect("done dead")
		b.accept(jobs[0])
		b.settle(Ack{Outcome: Reject}, jobs[1])
		b.send(job("waiting"))
		b.expectStats(Stats{Ready: 1, Dead: 1})

		b.refused(deleteBefore("q", partition.LogEnd), kerr.PolicyViolation, "offset 2")
		b.refused(deleteBefore("dlq.q", 1), kerr.PolicyViolation, "offset 0")
		b.must(deleteBefore("q", 2))
		b.expectStats(Stats{Ready: 1, Dead: 1})
		b.accept(b.expect("waiting")...)
		b.must(deleteBefore("q", partition.LogEnd))
	})
}

func TestReplacingAQueuesConfigsDoesNotExposeItToRetention(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		replace := func(name, value string) error {
			edits := []settings.Edit{{Name: name, Op: kmsg.IncrementalAlterConfigOpSet, Value: value}}
			return b.door().cluster.AlterConfigs(b.Context(), []cluster.Alteration{{Resource: topicResource("q"), Edits: edits, Replace: true}}, false)[0]
		}
		b.create(Spec{})
		b.send(job("waiting"))
		b.refused(replace("retention.ms", "1"), kerr.InvalidConfig, settings.QueueConfig)
		b.expect("waiting")
		b.must(replace(settings.QueueConfig, "true"))
		b.must(replace(settings.QueueConfig, "false"))
		b.must(replace("retention.ms", "1"))
	})
}

package partition

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/disk"
	"splav/disk/crashfs"
	"splav/protocol"
)

func TestAppendsAreDecidedInOrder(t *testing.T) {
	s := &script{term: 4}
	s.define(1, definition(orders, plain))
	r := newReplica(t, s, 0)
	r.applyAll(t)
	for _, c := range []struct {
		name   string
		target target
		epoch  int32
		offset int64
		err    error
	}{
		{"no producer", target{id: orders, follows: false, batch: batchOf("a=0", "a=1")}, NoEpoch, 0, nil},
		{"a new producer after a refusal", target{id: orders, follows: true, batch: from(7, 1, batchOf("b=2"))}, NoEpoch, -1, kerr.OutOfOrderSequenceNumber},
		{"a new producer at any sequence", target{id: orders, follows: false, batch: from(7, 40, batchOf("b=2"))}, NoEpoch, 2, nil},
		{"its next", target{id: orders, follows: true, batch: from(7, 41, batchOf("b=3"))}, NoEpoch, 3, nil},
		{"a duplicate", target{id: orders, follows: true, batch: from(7, 40, batchOf("b=2"))}, NoEpoch, 2, nil},
		{"a gap", target{id: orders, follows: false, batch: from(7, 43, batchOf("b=x"))}, NoEpoch, -1, kerr.OutOfOrderSequenceNumber},
		{"an old coordinator", target{id: orders, follows: false, batch: batchOf("c=x")}, 3, -1, kerr.FencedLeaderEpoch},
		{"the coordinator", target{id: orders, follows: false, batch: batchOf("c=4")}, 4, 4, nil},
		{"no such partition", target{id: scratch, follows: false, batch: batchOf("d=x")}, NoEpoch, -1, kerr.UnknownTopicOrPartition},
	} {
		s.add(encodeAppends(command{leaderEpoch: c.epoch, appends: []target{c.target}}))
		if got := r.applyAll(t)[0][0]; got.BaseOffset != c.offset || !errors.Is(got.Err, c.err) {
			t.Errorf("%s: got %+v, want offset %d and %v", c.name, got, c.offset, c.err)
		}
	}
	if got, want := contents(t, r.partition(orders)), []string{"0:a=0", "1:a=1", "2:b=2", "3:b=3", "4:c=4"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLogAppendTimeNeverGoesBack(t *testing.T) {
	stamping := plain
	stamping.LogAppendTime = true
	s := new(script)
	s.define(1, definition(orders, stamping))
	r := newReplica(t, s, 0)
	for _, step := range []struct {
		clock, want int64
		sequence    int
	}{{5000, 5000, 0}, {4000, 5000, 1}, {6000, 6000, 2}, {7000, 5000, 0}} {
		s.timeMs = step.clock
		s.append(orders, from(1, step.sequence, batchOf("a=b")))
		results := r.applyAll(t)
		result := results[len(results)-1][0]
		stored, err := r.partition(orders).log.ReadBytes(result.BaseOffset, 1)
		must(t, err)
		batch := protocol.Batch(stored)
		must(t, batch.CheckCRC())
		if result.LogAppendTime != step.want || batch.MaxTimestamp() != step.want || !batch.HasLogAppendTime() {
			t.Errorf("%+v: answered %d, stored %d", step, result.LogAppendTime, batch.MaxTimestamp())
		}
		must(t, r.checkpoint())
		must(t, r.recover())
	}
}

func TestStaleMetadataBringsNothingBack(t *testing.T) {
	s := new(script)
	s.define(1, definition(orders, plain))
	s.delete(2, orders)
	s.delete(3, scratch) // before the shard ever held it
	r := newReplica(t, s, 0)
	r.applyAll(t)
	must(t, r.checkpoint())
	must(t, r.recover())
	s.define(1, definition(orders, plain))
	s.define(2, definition(scratch, plain))
	for _, results := range r.applyAll(t) {
		if len(results) != 1 || !errors.Is(results[0].Err, ErrStaleMetadata) {
			t.Errorf("got %+v", results)
		}
	}
	if held := r.table.Load().sorted; len(held) > 0 {
		t.Errorf("the shard holds %v", held)
	}
}

func TestDeletionFreesTheDiskBeforeTheNextCheckpoint(t *testing.T) {
	for seed := range uint64(20) {
		deleteAndCutThePower(t, seed)
	}
}

func deleteAndCutThePower(t *testing.T, seed uint64) {
	s := new(script)
	s.define(1, definition(scratch, plain))
	s.append(scratch, batchOf("a=1"))
	r := newReplica(t, s, seed)
	r.applyAll(t)
	must(t, r.checkpoint())

	s.append(scratch, batchOf("a=2"))
	s.define(2, definition(scratch, compacted))
	s.delete(3, scratch)
	r.applyAll(t)
	must(t, r.upkeep())
	if got := r.names(t); !slices.Equal(got, []string{markerName(wholeTopic(scratch.Topic))}) {
		t.Fatalf("left on disk: %v", got)
	}

	must(t, r.start(r.disk.Reboot()))
	for r.applied < len(s.entries) {
		if r.partition(scratch) != nil {
			t.Fatalf("the partition is back after %d entries", r.applied)
		}
		_, err := r.applyTo(r.applied + 1)
		must(t, err)
	}
	must(t, r.checkpoint())
	if got := r.names(t); len(got) > 0 {
		t.Fatalf("left after a checkpoint: %v", got)
	}
}

// busyShard has applied and checkpointed a batch in each of many partitions.
func busyShard(t *testing.T, partitions int32) *replica {
	roomy := plain
	roomy.SegmentBytes = 0
	var definitions []Definition
	for i := range partitions {
		definitions = append(definitions, definition(ID{orders.Topic, i}, roomy))
	}
	s := new(script)
	s.define(1, definitions...)
	for _, d := range definitions {
		s.append(d.ID, batchOf("a=1"))
	}
	r := newReplica(t, s, 0)
	r.applyAll(t)
	must(t, r.checkpoint())
	return r
}

func TestDiskWorkFollowsWhatChanged(t *testing.T) {
	r := busyShard(t, 50)
	for i := range int32(100) {
		r.script.append(ID{orders.Topic, i % 2}, batchOf("a=2"))
	}
	counts := map[crashfs.Kind]int{}
	r.disk.Inject(func(op crashfs.Op) error {
		if op.Mutates() {
			counts[op.Kind]++
		}
		return nil
	})
	r.applyAll(t)
	must(t, r.checkpoint())
	if got, want := fmt.Sprint(counts), "map[sync:2 write:2]"; got != want {
		t.Errorf("100 entries for 2 of 50 partitions cost %s, want %s", got, want)
	}
	want := describe(t, r.machine)
	must(t, r.start(r.disk.Reboot()))
	if got := describe(t, r.machine); !slices.Equal(got, want) {
		t.Errorf("recovered %v, want %v", got, want)
	}
}

func TestApplyDoesNotAllocateForEachEntry(t *testing.T) {
	const entries, runs = 1000, 5
	r := busyShard(t, 1)
	for i := range entries * (runs + 1) {
		r.script.append(orders, from(1, i, batchOf("a=2")))
		r.script.entries[len(r.script.entries)-1].Awaited = false
	}
	allocations := testing.AllocsPerRun(runs, func() {
		_, err := r.applyTo(r.applied + entries)
		must(t, err)
	})
	if allocations > entries/5 {
		t.Errorf("%v allocations for %d entries", allocations, entries)
	}
}

func TestAManifestOfALaterReleaseIsRefused(t *testing.T) {
	r := busyShard(t, 1)
	err := r.Recover(appendNumber(r.manifest, 1, manifestVersion+1))
	if !errors.Is(err, disk.ErrVersion) || !strings.HasPrefix(r.names(t)[0], "topic1-0-") {
		t.Fatalf("got %v, and the directory holds %v", err, r.names(t))
	}
}

// Retention decides before its command is applied, and the topic may become a queue in between.
func TestAQueuesStartNeverPassesAnUnsettledJob(t *testing.T) {
	queue := plain
	queue.Queue = true
	s := &script{term: 1}
	s.define(1, definition(orders, plain))
	s.append(orders, batchOf("a=0"))
	s.define(2, definition(orders, queue))
	s.moveStart(orders, 1)
	r := newReplica(t, s, 0)
	r.applyAll(t)
	if got := contents(t, r.partition(orders)); !slices.Equal(got, []string{"0:a=0"}) {
		t.Errorf("the queue holds %v", got)
	}
}

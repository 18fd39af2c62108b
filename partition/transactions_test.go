package partition

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"

	"splav/partition/partitionpb"
	"splav/protocol"
)

func inTransaction(producerID int64, epoch int16, record string) protocol.Batch {
	var records []protocol.Record
	_ = batchOf(record).Records(func(r protocol.Record) error {
		records = append(records, r)
		return nil
	})
	return protocol.NewTransactionalBatch(producerID, epoch, records)
}

func (s *script) send(t target) {
	s.add(encodeAppends(command{timeMs: s.timeMs, leaderEpoch: NoEpoch, appends: []target{t}}))
}

func TestConsentAndMarkersAreDecidedInLogOrder(t *testing.T) {
	batch := func(epoch int16, consent Stamp) target {
		return target{id: orders, stamp: consent, batch: inTransaction(7, epoch, "k=v")}
	}
	marker := func(epoch int16, bumped bool, stamp Stamp) target {
		return Marker{ProducerID: 7, ProducerEpoch: epoch, Bumped: bumped, Stamp: stamp}.target(orders, time.Now())
	}
	s := new(script)
	s.define(1, definition(orders, plain))
	r := newReplica(t, s, 0)
	for _, c := range []struct {
		name           string
		target         target
		offset, stable int64
		err            error
	}{
		{"a batch without consent", batch(0, Stamp{}), -1, 0, kerr.InvalidTxnState},
		{"a marker for a producer that stored nothing", marker(0, false, Stamp{1, 2}), 0, 1, nil},
		{"a batch that this marker overtook", batch(0, Stamp{1, 1}), -1, 1, kerr.InvalidTxnState},
		{"the next transaction", batch(0, Stamp{1, 3}), 1, 1, nil},
		{"its second batch", batch(0, Stamp{}), 2, 1, nil},
		{"a batch outside it", target{id: orders, batch: from(7, 0, batchOf("k=v"))}, -1, 1, kerr.InvalidTxnState},
		{"a late copy of the first marker", marker(0, false, Stamp{1, 2}), -1, 1, nil},
		{"a marker from the next coordinator", marker(0, false, Stamp{2, 1}), 3, 4, nil},
		{"a batch that counted on the open transaction", batch(0, Stamp{}), -1, 4, kerr.InvalidTxnState},
		{"consent from the deposed coordinator", batch(0, Stamp{1, 9}), -1, 4, kerr.InvalidTxnState},
		{"a marker from it", marker(0, false, Stamp{1, 10}), -1, 4, kerr.TransactionCoordinatorFenced},
		{"a marker in a new epoch", marker(1, true, Stamp{2, 2}), 4, 5, nil},
		{"a batch in the old one", batch(0, Stamp{2, 3}), -1, 5, kerr.InvalidProducerEpoch},
		{"a marker in the old one", marker(0, false, Stamp{2, 3}), -1, 5, kerr.InvalidProducerEpoch},
		{"a batch in the new one", batch(1, Stamp{2, 3}), 5, 5, nil},
		{"the last marker again, after a failover", marker(1, true, Stamp{3, 1}), -1, 5, nil},
		{"an operator's marker", marker(1, false, Stamp{CoordinatorEpoch: 99}), 6, 7, nil},
		{"the coordinator's marker after it", marker(2, true, Stamp{3, 2}), 7, 8, nil},
	} {
		s.send(c.target)
		results := r.applyAll(t)
		got := results[len(results)-1][0]
		must(t, r.checkpoint())
		must(t, r.start(r.disk.Reboot()))
		if stable := r.partition(orders).offsets().Stable; got.BaseOffset != c.offset || !errors.Is(got.Err, c.err) || stable != c.stable {
			t.Fatalf("%s: got %+v, and %d is stable", c.name, got, stable)
		}
	}
}

func TestAProducerWithAnOpenTransactionNeverExpires(t *testing.T) {
	s := new(script)
	s.define(1, definition(orders, plain))
	s.send(target{id: orders, stamp: Stamp{1, 1}, batch: inTransaction(7, 0, "k=v")})
	s.append(orders, from(8, 0, batchOf("k=v")))
	s.change(&partitionpb.Change{Kind: &partitionpb.Change_ExpireProducers{ExpireProducers: &partitionpb.ExpireProducers{CutoffMs: 1}}})
	if p := checkpointed(t, s).partition(orders); len(p.producers.byID) != 1 || !p.InTransaction(7, 0) {
		t.Fatalf("left: %v", p.producers.save())
	}
}

// committedContents is contents as a read_committed consumer sees them.
func committedContents(t *testing.T, p *Partition, maxBytes int) (records []string) {
	t.Helper()
	for offset := p.log.Start(); ; {
		read, aborted, err := p.log.ReadCommitted(offset, p.offsets().Stable, maxBytes, true)
		must(t, err)
		var sent bytes.Buffer
		_, err = read.WriteTo(&sent)
		if must(t, errors.Join(err, read.Close())); sent.Len() == 0 {
			return records
		}
		aborting := map[int64]bool{}
		for rest := sent.Bytes(); len(rest) > 0; {
			var batch protocol.Batch
			batch, rest, err = protocol.NextBatch(rest)
			must(t, err)
			offset = batch.LastOffset() + 1
			aborted = slices.DeleteFunc(aborted, func(a Aborted) bool {
				aborting[a.ProducerID] = aborting[a.ProducerID] || a.FirstOffset < offset
				return a.FirstOffset < offset
			})
			if batch.IsControl() {
				delete(aborting, batch.ProducerID())
			} else if !aborting[batch.ProducerID()] {
				must(t, batch.Records(func(r protocol.Record) error {
					records = append(records, fmt.Sprintf("%d:%s=%s", r.Offset, r.Key, r.Value))
					return nil
				}))
			}
		}
	}
}

// transactor writes random transactions to a plain and a compacted partition, and knows their outcome.
type transactor struct {
	script  *script
	records []string // by offset; empty unless committed
	open    [3]map[int]string
	serial  int64
	start   int
}

func (l *transactor) step(random *rand.Rand) {
	id, offset := random.IntN(len(l.open)), len(l.records)
	l.serial++
	l.records = append(l.records, "")
	t := target{stamp: Stamp{1, l.serial}}
	if random.IntN(3) > 0 {
		record := fmt.Sprint("key", random.IntN(6), "=", offset)
		if t.batch = inTransaction(int64(id), 0, record); l.open[id] == nil {
			l.open[id] = map[int]string{}
		}
		l.open[id][offset] = fmt.Sprint(offset, ":", record)
	} else {
		commit := random.IntN(2) == 0
		t = Marker{ProducerID: int64(id), Commit: commit, Stamp: t.stamp}.target(ID{}, time.Now())
		for at, record := range l.open[id] {
			if commit {
				l.records[at] = record
			}
		}
		l.open[id] = nil
	}
	for _, t.id = range []ID{orders, accounts} {
		l.script.send(t)
	}
}

func (l *transactor) visible(from int) []string {
	stable := len(l.records)
	for _, open := range l.open {
		for at := range open {
			stable = min(stable, at)
		}
	}
	return slices.DeleteFunc(slices.Clone(l.records[from:max(from, stable)]), func(record string) bool { return record == "" })
}

func TestEveryReplicaShowsOnlyWhatWasCommitted(t *testing.T) {
	for seed := range uint64(12) {
		random, l := rand.New(rand.NewPCG(seed, 0)), &transactor{script: new(script)}
		l.script.define(1, definition(orders, plain), definition(accounts, compacted))
		replicas := []*replica{newReplica(t, l.script, seed), newReplica(t, l.script, seed)}
		for round := range 40 {
			for range random.IntN(12) {
				l.step(random)
			}
			r, other := replicas[round%5/4], replicas[1-round%5/4]
			switch random.IntN(6) {
			case 0:
				must(t, r.start(r.disk.Reboot()))
			case 1:
				l.start = max(l.start, random.IntN(len(l.records)+1)/2)
				l.script.moveStart(orders, int64(l.start))
			}
			if other.checkpointAt > r.applied && random.IntN(4) > 0 {
				must(t, r.catchUp(other))
			}
			if r.applyAll(t); random.IntN(3) > 0 {
				must(t, r.checkpoint())
				must(t, r.upkeep())
			}

			maxBytes, all := []int{1, 200, 1 << 20}[random.IntN(3)], l.visible(0)
			kept := committedContents(t, r.partition(accounts), maxBytes)
			if diff := cmp.Diff(fmt.Sprint(l.visible(l.start)), fmt.Sprint(committedContents(t, r.partition(orders), maxBytes))) +
				cmp.Diff(latest(all), latest(kept)); diff != "" {
				t.Fatalf("seed %d, round %d: %s", seed, round, diff)
			}
			if at := slices.IndexFunc(kept, func(record string) bool { return !slices.Contains(all, record) }); at >= 0 {
				t.Fatalf("seed %d, round %d: %s is not committed", seed, round, kept[at])
			}
		}
		if p := replicas[0].partition(accounts); len(contents(t, p)) > len(l.records)/2 {
			t.Fatalf("seed %d: %d of %d records and markers are left", seed, len(contents(t, p)), len(l.records))
		}
	}
}

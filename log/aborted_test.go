package log

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"splav/protocol"
	"splav/segment"
)

// abort writes transactions of one record, and aborts each.
func (r *replica) abort(count int) {
	var batches []protocol.Batch
	for i := range int64(count) {
		first := r.End() + 2*i
		batches = append(batches, protocol.NewTransactionalBatch(7, 0, []protocol.Record{{Key: []byte("k"), Value: []byte("aborted")}}),
			protocol.Marker{ProducerID: 7, Headers: AbortHeaders(first, first+2)}.Batch(0))
	}
	r.write(batches...)
}

func (r *replica) indexed() []Aborted {
	index := r.abortedSnapshot()
	return index.between(r.Start(), r.End())
}

func TestCheckpointsStaySmallHoweverManyTransactionsAbort(t *testing.T) {
	const count = 20*abortedPageEntries + 3
	r := newReplica(t, Config{SegmentBytes: 100_000})
	r.abort(count)
	must(t, r.Tidy())
	if state, _ := r.Checkpoint(); len(state.Aborted) > 400 {
		t.Fatalf("the state carries %d bytes for the index", len(state.Aborted))
	}
	r.restart()
	equal(t, "entries", len(r.indexed()), count)

	records, aborted, err := r.ReadCommitted(1000, r.End(), 1, true)
	must(t, err)
	must(t, records.Close())
	if len(aborted) == 0 || len(aborted) > 200 || aborted[0].FirstOffset != 1000 {
		t.Fatalf("a read of one batch lists %d transactions", len(aborted))
	}

	must(t, r.AdvanceStart(r.End()-2))
	equal(t, "pages in memory", len(r.abortedSnapshot().closed), 0)
	must(t, r.AdvanceStart(r.End()))
	must(t, r.Tidy())
	equal(t, "files", len(r.files(abortedSuffix)), 0)
	r.reopen(r.fs.Reboot()) // at the state that named the files
	equal(t, "entries", len(r.indexed()), 0)
}

func TestALostPageIsRebuiltFromTheMarkers(t *testing.T) {
	r := newReplica(t, Config{})
	r.abort(2 * abortedPageEntries)
	must(t, r.Tidy())
	want := r.indexed()
	for _, spoil := range []func(name string){
		func(name string) { cutFile(t, r.fs, name, 20) },
		func(name string) { must(t, r.fs.Remove(name)) },
	} {
		must(t, r.checkpoint())
		spoil(segment.Name(filepath.Clean(r.Dir()), want[abortedPageEntries-1].LastOffset, abortedSuffix))
		r.reopen(r.fs.Kill())
		equal(t, "the same entries", slices.Equal(r.indexed(), want), true)
		must(t, r.Tidy())
	}
}

func TestAMarkerOutlivesItsRecordsByTheRetention(t *testing.T) {
	r, c := newReplica(t, Config{}), Compaction{DeleteRetention: time.Hour}
	r.put("k=kept")
	r.abort(abortedPageEntries + 1)
	r.put("last=1")
	must(t, r.Tidy())
	r.compact(0, c)
	equal(t, "batches", len(r.batches()), abortedPageEntries+3)
	equal(t, "entries", len(r.indexed()), abortedPageEntries+1)

	r.compact(time.Hour, c)
	equal(t, "entries", len(r.indexed()), 0)
	r.reopen(r.fs.Reboot()) // at a state from before the round
	equal(t, "entries after a crash", len(r.indexed()), 0)
	equal(t, "log", r.pairs(), "0:k=kept 515:last=1")
	equal(t, "purged below", r.lost().purgedBelow, 516) // all that was clean: see keepsMarker
	must(t, r.Tidy())
	equal(t, "files", len(r.files(abortedSuffix)), 0)
}

func TestReplacingEntriesLeavesTheOthers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func(from, to int64) (entries []Aborted) {
		for offset := from; offset < to; offset += 1 + random.Int64N(3) {
			entries = append(entries, Aborted{ProducerID: random.Int64(), LastOffset: offset})
		}
		return entries
	}
	const end = 8 * abortedPageEntries
	var index abortedIndex
	var want []Aborted
	for range 300 {
		from := random.Int64N(end)
		to := from + random.Int64N(end-from+1)
		entries, before, snapshot := some(from+random.Int64N(to-from+1), to), want, index
		index.replace(from, to, entries)
		want = slices.Concat(want[:len(want)-len(markersFrom(want, from))], entries, markersFrom(want, to))
		equal(t, "entries", slices.Equal(index.between(0, end), want), true)
		equal(t, "an earlier snapshot", slices.Equal(snapshot.between(0, end), before), true)
	}
}

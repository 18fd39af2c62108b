package log

import (
	"errors"
	"reflect"
	"testing"

	"splav/disk"
	"splav/disk/crashfs"
)

func compactedReplica(t failer) *replica {
	r := newReplica(t, Config{SegmentBytes: 200})
	r.put("a=1", "b=1", "a=", "c=1")
	r.compact(0, Compaction{})
	must(t, r.checkpoint())
	return r
}

func FuzzDecodeState(f *testing.F) {
	f.Add(compactedReplica(f).state.Encode())
	f.Fuzz(func(t *testing.T, encoded []byte) {
		state, err := DecodeState(encoded)
		if err != nil {
			return
		}
		if again, err := DecodeState(state.Encode()); err != nil || !reflect.DeepEqual(again, state) {
			t.Fatalf("%+v came back as %+v, %v", state, again, err)
		}
	})
}

func FuzzDecodeLayout(f *testing.F) {
	f.Add(compactedReplica(f).layout.encode())
	f.Fuzz(func(t *testing.T, encoded []byte) {
		y, err := decodeLayout(encoded)
		if err != nil {
			return
		}
		if again, err := decodeLayout(y.encode()); err != nil || !reflect.DeepEqual(again, y) {
			t.Fatalf("%+v came back as %+v, %v", y, again, err)
		}
	})
}

func FuzzImport(f *testing.F) {
	transfer, err := compactedReplica(f).Export(0, 1000)
	must(f, err)
	f.Add(transfer.Encode())
	f.Fuzz(func(t *testing.T, encoded []byte) {
		r := newReplica(t, Config{})
		transfer, err := DecodeTransfer(encoded)
		if err != nil || r.Import(transfer, 100, epoch) != nil {
			return
		}
		r.restart()
		r.scrub()
		if r.End() == 0 || len(r.Damage()) > 0 {
			t.Fatalf("an accepted transfer left the end at %d, and damage %v", r.End(), r.Damage())
		}
	})
}

func FuzzInspect(f *testing.F) {
	batches, err := compactedReplica(f).ReadBytes(0, 1000)
	must(f, err)
	f.Add(batches)
	f.Fuzz(func(t *testing.T, content []byte) {
		fs := crashfs.New(crashfs.Plan{})
		must(t, fs.MkdirAll(testDir))
		file, err := fs.Open(logFile(0), disk.Create)
		must(t, err)
		_, err = file.WriteAt(content, 0)
		must(t, errors.Join(err, file.Close()))
		report, err := Inspect(fs, testDir, nil, nil)
		must(t, err)
		equal(t, "all bytes are accounted for", report.Bytes == int64(len(content)), len(report.Damage) == 0)
	})
}

func FuzzLoadAborted(f *testing.F) {
	var index abortedIndex
	index.add(Aborted{ProducerID: 7, FirstOffset: 1, LastOffset: 3, stableAfter: 4})
	f.Add(index.encode())
	f.Fuzz(func(t *testing.T, encoded []byte) {
		first, again := newReplica(t, Config{}), newReplica(t, Config{})
		if first.loadAborted(encoded, 0) != nil {
			return
		}
		must(t, again.loadAborted(first.aborted.encode(), 0))
		if got, want := len(again.aborted.open), len(first.aborted.open); got > want {
			t.Fatalf("%d entries came back as %d", want, got)
		}
	})
}

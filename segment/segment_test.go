package segment

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"splav/disk"
	"splav/disk/crashfs"
	"splav/protocol"
)

const base = 1000

var (
	logName   = Name("/", base, LogSuffix)
	indexName = Name("/", base, IndexSuffix)
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// fixture is a segment beside the batches that it should hold.
type fixture struct {
	*Segment
	t       failer
	fs      *crashfs.FS
	batches []protocol.Batch
}

func newFixture(t failer) *fixture {
	fs := crashfs.New(crashfs.Plan{})
	s := New(NewFiles(fs, 0, 2), logName, base, 0)
	must(t, s.Sync()) // creates the file
	return &fixture{Segment: s, t: t, fs: fs}
}

func (f *fixture) append(gap, timestamp int64, valueBytes int) {
	f.t.Helper()
	batch := protocol.NewBatch([]protocol.Record{{Timestamp: timestamp, Value: make([]byte, valueBytes)}})
	header := batch.StampedHeader(f.Info().End+gap, 0, protocol.NoTimestamp)
	copy(batch, header[:])
	entries := []Entry{EntryOf(batch)}
	must(f.t, f.Write(entries))
	f.Publish(entries, 0)
	f.batches = append(f.batches, batch)
}

func (f *fixture) reopen() {
	f.Close()
	f.Segment = Open(NewFiles(f.fs, 0, 2), logName, f.Info())
}

func (f *fixture) checkRead(offset, maxBytes int64) {
	f.t.Helper()
	var want []byte
	for _, batch := range f.batches {
		if batch.LastOffset() < offset {
			continue
		}
		if len(want) > 0 && int64(len(want)+len(batch)) > maxBytes {
			break
		}
		want = append(want, batch...)
	}
	found, err := f.Read(offset, maxBytes, true)
	if want == nil && errors.Is(err, ErrNoBatch) {
		return
	}
	must(f.t, err)
	var got bytes.Buffer
	_, err = found.WriteTo(&got)
	must(f.t, errors.Join(err, found.Close()))
	if !bytes.Equal(got.Bytes(), want) {
		f.t.Fatalf("offset %d, at most %d: got %d bytes, want %d", offset, maxBytes, got.Len(), len(want))
	}
}

func (f *fixture) countReads(name string) *int {
	count := new(int)
	f.fs.Inject(func(op crashfs.Op) error {
		if op.Kind == crashfs.Read && op.Name == name {
			*count++
		}
		return nil
	})
	return count
}

func TestSegmentAgreesWithModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(t)
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				for range rapid.IntRange(1, 8).Draw(t, "batches") {
					size := rapid.SampledFrom([]int{0, 700, 5000, 20_000}).Draw(t, "bytes")
					f.append(rapid.Int64Range(0, 2).Draw(t, "gap"), rapid.Int64Range(0, 500).Draw(t, "time"), size)
				}
			},
			"save":       func(t *rapid.T) { must(t, f.SaveIndex(false)) },
			"trim":       func(*rapid.T) { f.Trim(); f.Trim() },
			"reopen":     func(*rapid.T) { f.reopen() },
			"lose index": func(t *rapid.T) { must(t, f.fs.Remove(indexName)) },
			"read": func(t *rapid.T) {
				f.checkRead(rapid.Int64Range(base, f.Info().End).Draw(t, "offset"), rapid.Int64Range(0, 100_000).Draw(t, "max"))
			},
			"find time": func(t *rapid.T) {
				timestamp, offset := rapid.Int64Range(0, 501).Draw(t, "time"), rapid.Int64Range(base, f.Info().End).Draw(t, "offset")
				want := slices.IndexFunc(f.batches, func(b protocol.Batch) bool { return b.BaseOffset() >= offset && b.MaxTimestamp() >= timestamp })
				match, found, err := f.FindTime(timestamp, offset)
				if err != nil || found != (want >= 0) || found && match.Offset != f.batches[want].BaseOffset() {
					t.Fatalf("got %+v, %v, %v; want batch %d", match, found, err, want)
				}
			},
		})
	})
}

func TestIndexIsUsedOrRebuilt(t *testing.T) {
	for name, c := range map[string]struct {
		spoil   func(*fixture)
		rebuilt bool
	}{
		"sound":   {func(*fixture) {}, false},
		"missing": {func(f *fixture) { must(t, f.fs.Remove(indexName)) }, true},
		"rotten":  {func(f *fixture) { must(t, f.fs.FlipBit(indexName, 100)) }, true},
		"of a later release": {func(f *fixture) {
			must(t, disk.WriteRecord(f.fs, indexName, indexVersion+1, []byte("?")))
		}, true},
		"of an earlier file with this name": {func(f *fixture) {
			marks := slices.Clone(f.marks)
			marks[len(marks)-1].checksum++
			must(t, disk.WriteRecord(f.fs, indexName, indexVersion, encodeMarks(marks)[12:]))
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			for i := range int64(300) {
				f.append(0, i, 5000)
			}
			must(t, f.SaveIndex(false))
			c.spoil(f)
			for _, rebuilt := range []bool{c.rebuilt, false} {
				f.reopen()
				reads := f.countReads(logName)
				f.checkRead(base+150, 1)
				if *reads > 10 != rebuilt {
					t.Fatalf("%d reads of the file; want a rebuild: %v", *reads, rebuilt)
				}
				must(t, f.SaveIndex(false))
			}
		})
	}
}

func TestARangeIsVerifiedOnce(t *testing.T) {
	f := newFixture(t)
	for range 100 {
		f.append(0, 0, 20_000)
	}
	reads := f.countReads(logName)
	locate := func() int {
		*reads = 0
		found, err := f.Read(base, 1<<30, true)
		must(t, err)
		must(t, found.Close())
		return *reads
	}
	own := locate()
	f.reopen()
	if first, second := locate(), locate(); own > 1 || first < 100 || second > 1 {
		t.Fatalf("reads: %d of what we wrote; after a restart %d, then %d", own, first, second)
	}
}

func TestTrimFreesAnUnusedIndex(t *testing.T) {
	f := newFixture(t)
	for range 100 {
		f.append(0, 0, 20_000)
	}
	f.Trim()
	if len(f.marks) != 100 {
		t.Fatalf("%d marks are left of an unsaved index", len(f.marks))
	}
	must(t, f.SaveIndex(false))
	f.Trim()
	f.Trim()
	if len(f.marks) != 1 || f.recent != nil {
		t.Fatalf("%d marks and %v are left", len(f.marks), f.recent)
	}
	f.checkRead(base+3, 50_000)
}

func TestWriteRefusesOffsetsThatGoBack(t *testing.T) {
	f := newFixture(t)
	f.append(0, 0, 1)
	if err := f.Write([]Entry{EntryOf(f.batches[0])}); err == nil || !strings.Contains(err.Error(), "offset 1001") {
		t.Fatalf("write: %v", err)
	}
}

func TestFilesStayUnderTheirLimit(t *testing.T) {
	fs := crashfs.New(crashfs.Plan{})
	files := NewFiles(fs, 0, 3)
	var users sync.WaitGroup
	for i := range 20 {
		users.Go(func() {
			f := &file{files: files, name: fmt.Sprint(i), create: true}
			defer f.close()
			for range 50 {
				err := f.use(func(handle disk.File) error {
					if open := fs.OpenFiles(); open > 3 {
						return fmt.Errorf("%d files are open", open)
					}
					return handle.Sync()
				})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	users.Wait()
	if open := fs.OpenFiles(); open != 0 {
		t.Fatalf("%d files are left open", open)
	}
}

func TestSpansAreASetOfBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var set spans
		var model [20]bool
		for range 10 {
			from := rapid.Int64Range(0, 19).Draw(t, "from")
			to, add := rapid.Int64Range(from+1, 20).Draw(t, "to"), rapid.Bool().Draw(t, "add")
			changed := span{point{position: from}, point{position: to}}
			if got, want := set.contain(from, to), !slices.Contains(model[from:to], false); got != want {
				t.Fatalf("%v contains %v: %v", set, changed, got)
			}
			if add {
				set = set.with(changed)
			} else {
				set = set.without(changed)
			}
			for i := from; i < to; i++ {
				model[i] = add
			}
		}
	})
}

func TestNames(t *testing.T) {
	if logName != "/00000000000000001000.log" {
		t.Errorf("name: %s", logName)
	}
	for name, want := range map[string]bool{
		"00000000000000001000.log": true, "1000.log": false, "+0000000000000001000.log": false, "99999999999999999999.log": false,
	} {
		if offset, suffix, ok := ParseName(name); ok != want || ok && (offset != base || suffix != LogSuffix) {
			t.Errorf("%s: got %d, %q, %v", name, offset, suffix, ok)
		}
	}
}

// Whatever an index file with a valid checksum says, a read gives written bytes or an error.
func FuzzIndexFile(f *testing.F) {
	build := func(t failer) *fixture {
		x := newFixture(t)
		for range 4 {
			x.append(0, 0, 17_000)
		}
		return x
	}
	f.Add(encodeMarks(build(f).marks)[12:])
	f.Fuzz(func(t *testing.T, body []byte) {
		x := build(t)
		must(t, disk.WriteRecord(x.fs, indexName, indexVersion, body))
		x.reopen()
		next := 0
		err := x.Scan(base, func(batch protocol.Batch) error {
			if next++; !bytes.Equal(batch, x.batches[next-1]) {
				t.Fatalf("batch %d differs", next-1)
			}
			return nil
		})
		if !errors.Is(err, disk.ErrDamaged) && (err != nil || next != len(x.batches)) {
			t.Fatalf("%d batches, then %v", next, err)
		}
	})
}

// Whatever overwrites a part of the file, a scan gives written bytes or reports damage.
func FuzzOverwrittenFile(f *testing.F) {
	f.Add(uint16(8), []byte{0x7f, 0xff})
	f.Fuzz(func(t *testing.T, position uint16, junk []byte) {
		x := newFixture(t)
		for range 8 {
			x.append(1, 0, 5000)
		}
		must(t, x.file.use(func(file disk.File) error { return file.WritePartsAt([][]byte{junk}, int64(position)) }))
		x.reopen()
		next := 0
		err := x.Scan(base, func(batch protocol.Batch) error {
			if next++; !bytes.Equal(batch, x.batches[next-1]) {
				t.Fatalf("batch %d differs", next-1)
			}
			return nil
		})
		if !errors.Is(err, disk.ErrDamaged) && (err != nil || next != len(x.batches)) {
			t.Fatalf("%d batches, then %v", next, err)
		}
	})
}

package log

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"splav/disk"
	"splav/protocol"
)

// borrower writes reservations as a write-ahead log does, and remembers what it wrote.
type borrower struct {
	*replica
	waiting []awaited
	issued  uint64
	loans   []loan
}

type awaited struct {
	origin Origin
	batch  protocol.Batch
	value  string
}

type loan struct {
	name     string
	position int64
	bytes    []byte
}

func (b *borrower) expect(valueBytes int) (reserved bool) {
	b.issued++
	value := strings.Repeat(string(rune('a'+b.issued%26)), valueBytes)
	batch := batchOf(0, record{timestamp: 1, value: value})
	b.waiting = append(b.waiting, awaited{Origin{Index: b.issued, Term: 1}, batch, value})
	var expected []Expected
	for _, a := range b.waiting {
		expected = append(expected, Expected{a.origin, len(a.batch)})
	}
	r := b.Reserve(expected)
	if r == nil {
		return false
	}
	l := loan{fmt.Sprint("/loan", b.issued), r.Position + int64(r.From), batch[r.From:r.To]}
	must(b.t, r.Segment.Link(l.name))
	file, err := b.fs.Open(l.name, disk.Direct)
	must(b.t, err)
	defer file.Close()
	must(b.t, file.WritePartsAt([][]byte{l.bytes}, l.position))
	must(b.t, file.Sync())
	must(b.t, b.fs.SyncDir("/"))
	r.Written.Store(true)
	b.loans = append(b.loans, l)
	return true
}

func (b *borrower) appendNext() record {
	next := b.waiting[0]
	b.waiting = b.waiting[1:]
	offset := b.AppendFrom(next.origin, next.batch, 0, protocol.NoTimestamp, epoch)
	must(b.t, b.Flush())
	return record{offset: offset, timestamp: 1, value: next.value}
}

func (b *borrower) checkLoans() {
	for _, l := range b.loans {
		file, err := b.fs.Open(l.name, disk.ReadOnly)
		must(b.t, err)
		found := make([]byte, len(l.bytes))
		_, err = file.ReadAt(found, l.position)
		must(b.t, err)
		must(b.t, file.Close())
		equal(b.t, "the bytes behind "+l.name+" are as written", bytes.Equal(found, l.bytes), true)
	}
}

func TestWrongGuessesHarmNeitherTheLogNorWhatWasWrittenAhead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := &borrower{replica: newReplica(t, Config{SegmentBytes: 200 << 10})}
		var want []record
		t.Repeat(map[string]func(*rapid.T){
			"expect": func(t *rapid.T) { b.expect(rapid.SampledFrom([]int{1, 3000, 9000, 9000, 30_000}).Draw(t, "bytes")) },
			"append": func(*rapid.T) {
				if len(b.waiting) == 0 {
					b.expect(9000)
				}
				want = append(want, b.appendNext())
			},
			"refuse":     func(*rapid.T) { b.waiting = b.waiting[min(1, len(b.waiting)):] },
			"checkpoint": func(t *rapid.T) { must(t, b.checkpoint()); must(t, b.Tidy()) },
			"crash": func(*rapid.T) {
				b.reopen(b.fs.Reboot())
				want = want[:b.End()]
			},
			"": func(*rapid.T) { b.checkLoans() },
		})
		var got []record
		if len(want) > 0 {
			batches, err := b.ReadBytes(0, math.MaxInt)
			must(t, err)
			got, _ = decode(t, batches)
		}
		equal(t, "the records are those appended", fmt.Sprint(got) == fmt.Sprint(want), true)

		for _, l := range b.loans {
			must(t, b.fs.Remove(l.name))
		}
		b.restart()
		if must(t, b.Tidy()); len(want) > 0 {
			report, err := Inspect(b.fs, testDir, nil, nil)
			must(t, err)
			equal(t, "faults in the files once the links are gone", fmt.Sprint(report.Damage, report.Records), fmt.Sprint([]error{}, len(want)))
		}
	})
}

func TestWhatWasWrittenAheadIsNotWrittenAgain(t *testing.T) {
	b := &borrower{replica: newReplica(t, Config{})}
	equal(t, "reserved in a log with no segment", b.expect(10), false)
	b.appendNext()
	for range 3 {
		equal(t, "reserved", b.expect(100_000), true)
	}
	// Were the log to write those blocks, it would mend this.
	must(t, b.fs.FlipBit(b.loans[1].name, b.loans[1].position))
	for range 3 {
		b.appendNext()
	}
	equal(t, "segments", len(b.snapshot()), 1)
	b.restart()
	report, err := Inspect(b.fs, testDir, nil, nil)
	must(t, err)
	equal(t, "sound and damaged batches", fmt.Sprint(report.Batches, len(report.Damage)), "3 1")
}

// A batch's last bytes are written when it is appended, which may be after the next reservation's.
func TestNothingIsReservedOverTheTailOfAnExpectedBatch(t *testing.T) {
	b := &borrower{replica: newReplica(t, Config{})}
	b.expect(10)
	b.appendNext()
	equal(t, "reserved", b.expect(9000), true)
	first := b.waiting[0]

	// Another leader's entries take its place, and later it returns.
	b.waiting = nil
	b.expect(6000)
	b.expect(9000)
	b.waiting = []awaited{first}
	b.appendNext()
	b.checkLoans()
}

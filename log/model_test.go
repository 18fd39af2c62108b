package log

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"splav/disk/crashfs"
	"splav/protocol"
)

// world drives a log as a shard does: commands are remembered, and those after the
// last checkpoint are applied again after a crash. history is the model.
type world struct {
	*replica
	commands     []func() error
	checkpointed int
	earlier      []savedCheckpoint
	history      []record
	start        int64
	compacts     bool
	now          time.Time
}

type savedCheckpoint struct {
	state    State
	commands int
}

func newWorld(t failer, config Config, seed uint64) *world {
	w := &world{replica: &replica{t: t, config: config}, now: epoch}
	w.reopen(crashfs.New(crashfs.Plan{Seed: seed}))
	return w
}

func (w *world) do(command func() error) error {
	w.commands = append(w.commands, command)
	return command()
}

func (w *world) append(codec int, groups ...[]record) error {
	var batches []protocol.Batch
	base := int64(len(w.history))
	for _, records := range groups {
		batches = append(batches, batchOf(codec, records...))
		for _, r := range records {
			r.offset = int64(len(w.history))
			w.history = append(w.history, r)
		}
	}
	return w.do(func() error {
		equal(w.t, "next offset", w.Next(), base)
		for _, batch := range batches {
			w.Append(batch, 1, protocol.NoTimestamp, w.now)
		}
		return w.Flush()
	})
}

func (w *world) advance(start int64) error {
	w.start = max(w.start, start)
	return w.do(func() error { return w.AdvanceStart(start) })
}

func (w *world) checkpoint() error {
	previous := savedCheckpoint{w.state, w.checkpointed}
	err := w.replica.checkpoint()
	if err == nil {
		w.earlier, w.checkpointed = append(w.earlier, previous), len(w.commands)
	}
	return err
}

func (w *world) compact(maxKeys int) error {
	w.compacts = true
	_, err := w.Compact(context.Background(), Compaction{Below: w.state.End, Now: w.now, DeleteRetention: time.Minute, MaxKeys: maxKeys})
	return err
}

func (w *world) recover(fs *crashfs.FS) {
	w.t.Helper()
	w.reopen(fs)
	w.earlier = nil // what is written again may be cut into other segments
	equal(w.t, "end after opening", w.End(), w.state.End)
	w.scrub()
	if damage := w.Damage(); len(damage) > 0 {
		w.t.Fatalf("a crash looks like damage: %v", damage)
	}
	for _, command := range w.commands[w.checkpointed:] {
		must(w.t, command())
	}
}

func (w *world) check(maxBytes int) []record {
	w.t.Helper()
	equal(w.t, "start", w.Start(), w.start)
	equal(w.t, "end", w.End(), int64(len(w.history)))
	got, want := w.records(w.start, maxBytes), w.history[w.start:]
	if !w.compacts {
		sameRecords(w.t, got, want)
		return got
	}
	for i, r := range got {
		if r != w.history[r.offset] || i > 0 && r.offset <= got[i-1].offset {
			w.t.Fatalf("record %.20v was never written there", r)
		}
	}
	if got, want := latestValues(got), latestValues(want); got != want {
		w.t.Fatalf("latest values:\n got %s\nwant %s", got, want)
	}
	return got
}

func latestValues(records []record) string {
	latest := map[string]int64{}
	for _, r := range records {
		if latest[r.key] = r.offset; r.value == "" {
			delete(latest, r.key)
		}
	}
	return fmt.Sprint(latest)
}

func (w *world) checkTimes(present []record, timestamp int64) {
	w.t.Helper()
	want := slices.IndexFunc(present, func(r record) bool { return r.timestamp >= timestamp })
	match, found, err := w.OffsetForTime(timestamp)
	must(w.t, err)
	equal(w.t, "found by time", found, want >= 0)
	if found {
		equal(w.t, "match by time", match, Match{Offset: present[want].offset, Timestamp: present[want].timestamp, LeaderEpoch: 1})
	}
	match, found, err = w.OffsetOfMaxTime()
	must(w.t, err)
	equal(w.t, "found a largest time", found, len(present) > 0)
	if found {
		latest := slices.MaxFunc(present, func(a, b record) int { return int(a.timestamp - b.timestamp) })
		equal(w.t, "offset of the largest time", match.Offset, latest.offset)
	}
}

func randomRecords(random *rand.Rand, count int) (records []record) {
	for range count {
		valueBytes := []int{0, 1, 30, 900, 6000}[random.IntN(5)]
		records = append(records, record{
			timestamp: random.Int64N(1000), key: fmt.Sprint("key", random.IntN(8)), value: strings.Repeat("v", valueBytes),
		})
	}
	return records
}

func TestLogAgreesWithModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := Config{SegmentBytes: rapid.SampledFrom([]int64{200, 10_000, 100_000}).Draw(t, "segment bytes"), SegmentAge: 90 * time.Second}
		seed, compacts := rapid.Uint64().Draw(t, "seed"), rapid.Bool().Draw(t, "compacts")
		w, random := newWorld(t, config, seed), rand.New(rand.NewPCG(seed, 0))
		appendSome := func(t *rapid.T) {
			groups := make([][]record, rapid.IntRange(1, 5).Draw(t, "batches"))
			for i := range groups {
				groups[i] = randomRecords(random, 1+random.IntN(4))
			}
			must(t, w.append(rapid.SampledFrom([]int{0, 0, 0, 0, 2}).Draw(t, "codec"), groups...))
		}
		t.Repeat(map[string]func(*rapid.T){
			"append":       appendSome,
			"append again": appendSome,
			"checkpoint":   func(t *rapid.T) { must(t, w.checkpoint()) },
			"advance": func(t *rapid.T) {
				must(t, w.advance(min(w.End(), w.start+rapid.Int64Range(0, 12).Draw(t, "by"))))
			},
			"tidy": func(t *rapid.T) { must(t, w.Tidy()) },
			"compact": func(t *rapid.T) {
				w.now = w.now.Add(time.Minute)
				if compacts {
					must(t, w.compact(rapid.SampledFrom([]int{0, 3}).Draw(t, "keys")))
				}
			},
			"crash": func(t *rapid.T) {
				if back := rapid.IntRange(0, min(2, len(w.earlier))).Draw(t, "checkpoints back"); back > 0 {
					older := w.earlier[len(w.earlier)-back]
					w.state, w.checkpointed = older.state, older.commands
				}
				if rapid.Bool().Draw(t, "power cut") {
					w.recover(w.fs.Reboot())
				} else {
					w.recover(w.fs.Kill())
				}
			},
			"read": func(t *rapid.T) {
				present := w.check(rapid.SampledFrom([]int{1, 3000, 40_000}).Draw(t, "max bytes"))
				w.checkTimes(present, rapid.Int64Range(0, 1001).Draw(t, "timestamp"))
				offset := rapid.Int64Range(w.start, w.End()).Draw(t, "offset")
				sameRecords(t, w.records(offset, 9000), slices.DeleteFunc(present, func(r record) bool { return r.offset < offset }))
			},
		})
		w.check(1 << 20)
	})
}

// live appends, checkpoints, compacts and expires until the first error.
func (w *world) live(seed uint64, rounds int) error {
	random := rand.New(rand.NewPCG(seed, 0))
	for round := range rounds {
		w.now = w.now.Add(time.Minute)
		steps := []func() error{
			func() error { return w.append(0, randomRecords(random, 2), randomRecords(random, 3)) },
			w.checkpoint,
			func() error { return w.append(0, randomRecords(random, 3), randomRecords(random, 1)) },
			func() error { return w.compact(0) },
			func() error { return w.advance(int64(round * round * 2)) },
			w.Tidy,
		}
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
	}
	return nil
}

func TestEveryStepCanBeTheLast(t *testing.T) {
	for seed := range uint64(3) {
		for step := 1; ; step++ {
			w := newWorld(stepFailer{t, seed, step}, Config{SegmentBytes: 9000}, seed)
			w.fs.CrashAfter(step)
			err := w.live(seed, 4)
			if !w.fs.Crashed() {
				must(t, err)
				if step < 50 {
					t.Fatalf("only %d steps", step)
				}
				break
			}
			if step%2 == 0 {
				// The process dies, and the power fails while the next one recovers.
				next := w.fs.Kill()
				next.CrashAfter(1 + step/2%6)
				_, _ = NewStore(next, 0, nil).Open(testDir, w.state, w.config)
				w.fs = next
			}
			w.recover(w.fs.Reboot())
			w.check(5000)
			must(w.t, w.live(seed+1, 1))
			w.recover(w.fs.Reboot())
			w.check(5000)
		}
	}
}

func TestEveryStepCanFail(t *testing.T) {
	for step := 1; ; step++ {
		w, count := newWorld(stepFailer{t, 0, step}, Config{SegmentBytes: 9000}, uint64(step)), 0
		w.fs.Inject(func(op crashfs.Op) error {
			if !op.Mutates() {
				return nil
			}
			if count++; count == step {
				return syscall.ENOSPC
			}
			return nil
		})
		err := w.live(0, 4)
		if count < step {
			must(t, err)
			return
		}
		if w.Flush() == nil { // upkeep failed, which must leave the log as good as it was
			must(w.t, w.AdvanceStart(w.start))
			w.check(5000)
			w.now = w.now.Add(time.Hour)
			must(w.t, errors.Join(w.compact(0), w.Tidy()))
			w.check(5000)
		}
		w.recover(w.fs.Reboot())
		w.check(5000)
	}
}

type stepFailer struct {
	*testing.T
	seed uint64
	step int
}

func (f stepFailer) Fatalf(format string, args ...any) {
	f.Helper()
	f.T.Fatalf("seed %d, step %d: %s", f.seed, f.step, fmt.Sprintf(format, args...))
}

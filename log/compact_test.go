package log

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"splav/disk/crashfs"
	"splav/protocol"
)

func (r *replica) batches() (found []protocol.Batch) {
	rest, err := r.ReadBytes(r.Start(), 1<<20)
	must(r.t, err)
	for len(rest) > 0 {
		var batch protocol.Batch
		batch, rest, err = protocol.NextBatch(rest)
		must(r.t, err)
		found = append(found, batch)
	}
	return found
}

func TestCompactionKeepsLatestValuesInEveryCodec(t *testing.T) {
	for codec := range codecs {
		r := newReplica(t, Config{})
		r.write(
			batchOf(codec, record{key: "a", value: "1"}, record{key: "b", value: "1"}, record{value: "no key"}),
			batchOf(codec, record{key: "c", value: "1"}, record{key: "a", value: "2"}, record{key: "c", value: "2"}))
		equal(t, "compacted", r.compact(0, Compaction{}), true)
		r.restart()
		equal(t, "log", r.pairs(), "1:b=1 4:a=2 5:c=2")
		equal(t, "codec", r.batches()[0].Codec(), protocol.Codec(codec))
	}
}

func TestTombstonesStayForTheirRetentionAcrossRestarts(t *testing.T) {
	r := newReplica(t, Config{})
	c := Compaction{DeleteRetention: time.Hour}
	r.put("a=1", "b=1", "a=")
	r.compact(24*time.Hour, c) // the record's own age does not count
	r.restart()
	equal(t, "compacted early", r.compact(25*time.Hour-time.Second, c), false)
	equal(t, "log", r.pairs(), "1:b=1 2:a=")
	equal(t, "compacted when due", r.compact(25*time.Hour, c), true)
	equal(t, "log", r.pairs(), "1:b=1")
	equal(t, "compacted again", r.compact(99*time.Hour, c), false)
}

func TestNamedAndLastBatchesStayWhenEmpty(t *testing.T) {
	r := newReplica(t, Config{})
	shape := func() (words []string) {
		for _, batch := range r.batches() {
			words = append(words, fmt.Sprintf("%d:%d", batch.BaseOffset(), batch.RecordCount()))
		}
		return words
	}
	c := Compaction{Keep: func(batch protocol.Batch) bool { return batch.BaseOffset() == 1 }}
	r.put("a=1", "a=2", "a=3", "a=")
	r.compact(0, c)
	r.compact(0, c)
	equal(t, "batches", fmt.Sprint(shape()), "[1:0 3:0]")
	for offset := range r.End() {
		equal(t, "records", len(r.records(offset, 1)), 0)
	}
	r.put("b=1")
	r.compact(0, Compaction{})
	equal(t, "batches", fmt.Sprint(shape()), "[4:1]")
}

func TestWhenARoundIsDue(t *testing.T) {
	for name, c := range map[string]struct {
		config     Config
		compaction Compaction
		want       string
	}{
		"ratio not reached":       {Config{SegmentBytes: 1}, Compaction{Below: 7, DirtyRatio: 0.5}, "4:a=1 5:a=2 6:a=3"},
		"ratio reached":           {Config{SegmentBytes: 1}, Compaction{Below: 7, DirtyRatio: 0.3}, "5:a=2 6:a=3"},
		"beyond the checkpoint":   {Config{SegmentBytes: 1}, Compaction{Below: 5}, "4:a=1 5:a=2 6:a=3"},
		"too young":               {Config{SegmentBytes: 1}, Compaction{Below: 7, MinLag: 2 * time.Hour}, "4:a=1 5:a=2 6:a=3"},
		"old enough":              {Config{SegmentBytes: 1}, Compaction{Below: 7, MinLag: time.Minute}, "5:a=2 6:a=3"},
		"active segment":          {Config{}, Compaction{Below: 7}, "4:a=1 5:a=2 6:a=3"},
		"aged active segment":     {Config{SegmentAge: time.Minute}, Compaction{Below: 7}, "6:a=3"},
		"maximum lag beats ratio": {Config{}, Compaction{Below: 7, DirtyRatio: 0.9, MaxLag: time.Minute}, "6:a=3"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newReplica(t, c.config)
			r.put("w=1", "x=1", "y=1", "z=1")
			r.compact(0, Compaction{})
			r.put("a=1", "a=2", "a=3")
			c.compaction.Now = epoch.Add(time.Hour)
			_, err := r.Compact(t.Context(), c.compaction)
			must(t, err)
			equal(t, "log", r.pairs(), "0:w=1 1:x=1 2:y=1 3:z=1 "+c.want)
		})
	}
}

func TestCommittedOffsetsStaySmall(t *testing.T) {
	r := newReplica(t, Config{SegmentBytes: 4000})
	for commit := range 3000 {
		r.put(fmt.Sprint("partition", commit%10, "=", commit))
		if commit%100 == 99 {
			must(t, r.checkpoint())
			_, err := r.Compact(t.Context(), Compaction{Below: r.state.End, Now: epoch, DirtyRatio: 0.5})
			must(t, errors.Join(err, r.Tidy()))
			if files := r.files(""); r.Bytes() > 8000 || len(files) > 7 {
				t.Fatalf("after %d commits: %d bytes in %v", commit, r.Bytes(), files)
			}
		}
	}
}

func TestMoreKeysThanFitTakeMoreRounds(t *testing.T) {
	r := newReplica(t, Config{})
	var records []record
	for i := range 40 {
		records = append(records, record{key: fmt.Sprint(i % 10), value: "v"})
	}
	r.write(batchOf(0, records...))
	rounds := 0
	for rounds < 99 && r.compact(0, Compaction{MaxKeys: 4}) {
		rounds++
	}
	equal(t, "rounds", rounds, 10)
	equal(t, "records", len(r.all()), 10)
	equal(t, "first offset", r.all()[0].offset, 30)
}

func TestManyRoundsNeverShortenATombstonesLife(t *testing.T) {
	r := newReplica(t, Config{})
	c := Compaction{DeleteRetention: 1000 * time.Second}
	const rounds = maxRounds + 20
	for i := range rounds {
		r.put(fmt.Sprint(i, "="))
		r.compact(time.Duration(i)*time.Second, c)
	}
	equal(t, "the rounds are bounded", len(r.layout.rounds) <= maxRounds, true)
	r.compact(1101*time.Second, c)
	if first := r.all()[0].offset; first < 100 || first > 102 {
		t.Fatalf("the tombstones up to 101 are due, and the first left is %d", first)
	}
}

func TestCancelledCompactionLeavesNoTrace(t *testing.T) {
	r := newReplica(t, Config{SegmentAge: time.Second})
	value := strings.Repeat("v", rewriteBufferBytes)
	r.put("a="+value, "b="+value, "c=1", "c=2")
	ctx, cancel := context.WithCancel(t.Context())
	r.fs.Inject(func(op crashfs.Op) error {
		if op.Kind == crashfs.Write {
			cancel()
		}
		return nil
	})
	if _, err := r.Compact(ctx, Compaction{Below: 4, Now: epoch.Add(time.Hour)}); !errors.Is(err, context.Canceled) {
		t.Fatalf("compact: %v", err)
	}
	equal(t, "files", fmt.Sprint(r.files("")), "[00000000000000000000.log]")
	equal(t, "records", len(r.all()), 4)
}

func TestDamagedLayoutIsNotNeededAfterACheckpoint(t *testing.T) {
	r := newReplica(t, Config{})
	r.put("a=1", "a=2")
	r.compact(0, Compaction{})
	must(t, r.fs.FlipBit(testDir+"/layout", 20))
	r.restart()
	r.put("b=1")
	equal(t, "log", r.pairs(), "1:a=2 2:b=1")
}

func TestCompactionSurvivesAPowerCutDuringRecovery(t *testing.T) {
	for seed := range uint64(60) {
		for step, crashed := 1, true; crashed; step++ {
			r := &replica{t: stepFailer{t, seed, step}, config: Config{SegmentBytes: 150}}
			r.reopen(crashfs.New(crashfs.Plan{Seed: seed}))
			r.put("a=0", "a=1", "a=2", "a=3", "b=4", "a=5", "c=6")
			must(t, errors.Join(r.checkpoint(), r.AdvanceStart(2)))
			r.Configure(Config{})
			r.fs.CrashAfter(step)
			_, _ = r.Compact(t.Context(), Compaction{Below: 7, Now: epoch})
			crashed = r.fs.Crashed()

			next := r.fs.Kill()
			next.CrashAfter(int(seed % 3)) // zero lets the recovery finish
			_, _ = NewStore(next, 0, nil).Open(testDir, r.state, r.config)
			r.reopen(next.Reboot())
			equal(r.t, "damage", fmt.Sprint(r.Damage()), "[]")
			equal(r.t, "latest values", latestValues(r.all()), "map[a:5 b:4 c:6]")
		}
	}
}

package backup_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"splav/backup"
	"splav/console"
	"splav/disk"
	"splav/disk/crashfs"
)

const (
	writers, partitions = 6, 3
	abortEvery          = 4
)

// transact writes each number to every partition in a transaction of its own.
func transact(ctx context.Context, client *kgo.Client, writer int, stop *atomic.Bool, committed *atomic.Int64) error {
	for n := int64(1); !stop.Load(); n++ {
		var records []*kgo.Record
		for index := range int32(partitions) {
			records = append(records, &kgo.Record{Topic: "ledger", Partition: index, Key: fmt.Append(nil, writer), Value: fmt.Append(nil, n)})
		}
		commit := n%abortEvery != 0
		if err := errors.Join(client.BeginTransaction(), client.ProduceSync(ctx, records...).FirstErr(), client.EndTransaction(ctx, kgo.TransactionEndTry(commit))); err != nil {
			return err
		}
		if commit {
			committed.Store(n)
		}
	}
	return nil
}

// consume commits the offset after each record that it has just written.
func consume(ctx context.Context, client *kgo.Client, stop *atomic.Bool, committed *atomic.Int64) error {
	for !stop.Load() {
		record, err := client.ProduceSync(ctx, &kgo.Record{Topic: "input"}).First()
		if err != nil {
			return err
		}
		var offsets kadm.Offsets
		offsets.AddOffset("input", 0, record.Offset+1, -1)
		if err := kadm.NewClient(client).CommitAllOffsets(ctx, "group", offsets); err != nil {
			return err
		}
		committed.Store(record.Offset + 1)
	}
	return nil
}

func TestBackupUnderTransactionalLoadIsOnePointInTime(t *testing.T) {
	source := startCluster(t, 3)
	source.create("ledger", partitions, nil)
	source.create("input", 1, nil)
	var stop atomic.Bool
	var progress [writers + 1]atomic.Int64
	load, ctx := errgroup.WithContext(source.ctx)
	for writer := range writers {
		client := source.client(kgo.TransactionalID(fmt.Sprint("writer", writer)))
		load.Go(func() error { return transact(ctx, client, writer, &stop, &progress[writer]) })
	}
	consumer := source.client()
	load.Go(func() error { return consume(ctx, consumer, &stop, &progress[writers]) })

	type taken struct {
		bytes  []byte
		before [writers + 1]int64
	}
	var backups []taken
	var last taken
	for len(backups) < 6 && ctx.Err() == nil {
		var next taken
		for i := range progress {
			for next.before[i] <= last.before[i] && ctx.Err() == nil {
				time.Sleep(time.Millisecond)
				next.before[i] = progress[i].Load()
			}
		}
		next.bytes = source.backup()
		backups, last = append(backups, next), next
	}
	stop.Store(true)
	check(t, load.Wait())

	for i, b := range backups {
		t.Run(fmt.Sprint("backup ", i), func(t *testing.T) {
			restored := startCluster(t, int32(1+2*min(i%3, 1)))
			check(t, restored.restore(b.bytes))
			wantWholeTransactions(t, restored.committed("ledger"), b.before[:writers])
			offsets, err := restored.admin.FetchOffsets(restored.ctx, "group")
			check(t, err)
			if at, records := offsets["input"][0].At, int64(len(restored.committed("input"))); at < b.before[writers] || at > records {
				t.Errorf("the group is at %d of %d records, and was at %d before the backup", at, records, b.before[writers])
			}
		})
	}
}

func wantWholeTransactions(t *testing.T, records []*kgo.Record, before []int64) {
	var seen [writers][partitions][]int64
	for _, record := range records {
		writer, _ := strconv.Atoi(string(record.Key))
		n, _ := strconv.ParseInt(string(record.Value), 10, 64)
		seen[writer][record.Partition] = append(seen[writer][record.Partition], n)
	}
	for writer, got := range seen {
		var want []int64
		for n := int64(1); n <= before[writer] || len(want) < len(got[0]); n++ {
			if n%abortEvery != 0 {
				want = append(want, n)
			}
		}
		if slices.ContainsFunc(got[:], func(numbers []int64) bool { return !slices.Equal(numbers, want) }) {
			t.Errorf("writer %d had committed %d before the backup, and the partitions have %v", writer, before[writer], got)
		}
	}
}

func TestRestoreAbortsOpenTransactionsAndStartsANewIncarnation(t *testing.T) {
	source, restored := startCluster(t, 1), startCluster(t, 1)
	source.create("t", 1, nil)
	open := source.client(kgo.TransactionalID("open"))
	check(t, errors.Join(open.BeginTransaction(), open.ProduceSync(source.ctx, &kgo.Record{Topic: "t", Value: []byte("undecided")}).FirstErr()))
	old, err := source.client().ProduceSync(source.ctx, &kgo.Record{Topic: "t", Value: []byte("old")}).First()
	check(t, err)

	// This client gets an id that a producer in the backup has too.
	var early *kgo.Client
	for id := int64(-1); id < old.ProducerID; {
		early = restored.client()
		id, _, err = early.ProducerID(restored.ctx)
		check(t, err)
	}
	check(t, restored.restore(source.backup()))
	check(t, early.ProduceSync(restored.ctx, &kgo.Record{Topic: "t", Value: []byte("early")}).FirstErr())
	again := restored.client(kgo.TransactionalID("open"))
	check(t, errors.Join(again.BeginTransaction(), again.ProduceSync(restored.ctx, &kgo.Record{Topic: "t", Value: []byte("new")}).FirstErr(), again.EndTransaction(restored.ctx, kgo.TryCommit)))

	records := restored.committed("t")
	if len(records) != 3 || string(records[0].Value) != "old" || records[0].Offset != old.Offset || string(records[1].Value) != "early" {
		t.Fatalf("read %+v", records)
	}
	if last := records[2]; last.ProducerID < 1<<40 || last.LeaderEpoch < records[0].LeaderEpoch+1<<16 {
		t.Errorf("a new record has producer %d and leader epoch %d", last.ProducerID, last.LeaderEpoch)
	}
}

func TestASlowBackupKeepsWhatItPinned(t *testing.T) {
	source, restored := startCluster(t, 1), startCluster(t, 1)
	source.create("prices", 1, map[string]*string{"cleanup.policy": new("compact"), "segment.ms": new("1"), "min.cleanable.dirty.ratio": new("0")})
	source.create("scratch", 1, nil)
	const keys = 40 // together more than the sockets hold
	writer := source.client()
	write := func(value []byte) {
		for key := range keys {
			check(t, writer.ProduceSync(source.ctx, &kgo.Record{Topic: "prices", Key: fmt.Append(nil, key), Value: value}).FirstErr())
		}
	}
	pinned := bytes.Repeat([]byte("x"), 512<<10)
	write(pinned)
	response := source.post(console.BackupPath, nil)
	write([]byte("later"))
	_, err := source.admin.DeleteTopic(source.ctx, "scratch")
	check(t, err)
	time.Sleep(300 * time.Millisecond) // several rounds of compaction, if it ran
	taken, err := readAll(response)
	check(t, err)

	check(t, restored.restore(taken))
	if records := restored.committed("prices"); len(records) != keys || !bytes.Equal(records[keys-1].Value, pinned) {
		t.Fatalf("restored %d of %d keys", len(records), keys)
	}
}

func TestABackupThatFailsHalfwayBreaksItsReply(t *testing.T) {
	source := startCluster(t, 1)
	source.create("prices", 1, nil)
	writer := source.client()
	for range 40 { // together more than the sockets hold
		check(t, writer.ProduceSync(source.ctx, &kgo.Record{Topic: "prices", Value: bytes.Repeat([]byte(rand.Text()), 20_000)}).FirstErr())
	}
	response := source.post(console.BackupPath, nil)
	source.disks[0].Inject(func(op crashfs.Op) error {
		if op.Kind == crashfs.Read && strings.HasSuffix(op.Name, ".log") {
			return syscall.EIO
		}
		return nil
	})
	if _, err := readAll(response); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("reading the reply: %v", err)
	}
}

func TestOnlyAWholeBackupIsRestoredAndOnlyIntoANewCluster(t *testing.T) {
	source, restored := startCluster(t, 1), startCluster(t, 1)
	source.create("t", 2, nil)
	check(t, source.client().ProduceSync(source.ctx, &kgo.Record{Topic: "t", Value: []byte("kept")}).FirstErr())
	taken := source.backup()
	for at := range taken {
		flipped := slices.Clone(taken)
		flipped[at] ^= 0x10
		for _, bad := range [][]byte{taken[:at], flipped, append(slices.Clone(taken), 0)} {
			if _, err := backup.Verify(bytes.NewReader(bad)); !errors.Is(err, disk.ErrDamaged) && !errors.Is(err, disk.ErrVersion) {
				t.Fatalf("spoilt at byte %d: %v", at, err)
			}
		}
	}
	wantRefusal := func(c *testCluster, bytes []byte, want string) {
		t.Helper()
		if err := c.restore(bytes); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want an error with %q", err, want)
		}
	}
	wantRefusal(restored, taken[:len(taken)-1], "cut short")
	if topics, err := restored.admin.ListTopics(restored.ctx); err != nil || len(topics) > 0 {
		t.Fatalf("a failed restore left %v (%v)", topics.Names(), err)
	}
	check(t, restored.restore(taken))
	if records := restored.committed("t"); len(records) != 1 {
		t.Fatalf("read %v", records)
	}
	wantRefusal(restored, taken, `has the topic \"t\"`)
	for _, c := range []*testCluster{source, restored} {
		_, err := c.admin.DeleteTopic(c.ctx, "t")
		check(t, err)
		wantRefusal(c, taken, "needs a new cluster")
	}
}

func FuzzVerify(f *testing.F) {
	f.Add([]byte("splavbak\x00\x00\x00\x01\x00\x00\x00\x02\x00\x00\x00\x00\x0a\x00"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if summary, err := backup.Verify(bytes.NewReader(stream)); err == nil && summary.Bytes != int64(len(stream)) || errors.Is(err, io.EOF) {
			t.Fatalf("%+v, %v", summary, err)
		}
	})
}

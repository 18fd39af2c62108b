package log

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"splav/disk"
	"splav/disk/crashfs"
	"splav/protocol"
)

const testDir = "/topic-0"

var (
	epoch  = time.UnixMilli(1_700_000_000_000)
	codecs = []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
)

// failer is what *testing.T and *rapid.T share.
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

func equal[T comparable](t failer, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// record is comparable. An empty value stands for a tombstone, an empty key for none.
type record struct {
	offset, timestamp int64
	key, value        string
}

func orNull(text string) []byte {
	if text == "" {
		return nil
	}
	return []byte(text)
}

func batchOf(codec int, records ...record) protocol.Batch {
	var plain []protocol.Record
	for _, r := range records {
		plain = append(plain, protocol.Record{Timestamp: r.timestamp, Key: orNull(r.key), Value: orNull(r.value)})
	}
	batch := protocol.NewBatch(plain)
	if codec == 0 {
		return batch
	}
	body, used := compressors()[codec].Compress(new(bytes.Buffer), batch[protocol.BatchHeaderBytes:])
	batch = slices.Concat(batch[:protocol.BatchHeaderBytes], body)
	binary.BigEndian.PutUint32(batch[8:], uint32(len(batch)-12))
	binary.BigEndian.PutUint16(batch[21:], uint16(used))
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}

var compressors = sync.OnceValue(func() (all []kgo.Compressor) {
	for _, codec := range codecs {
		compressor, err := kgo.DefaultCompressor(codec)
		if err != nil {
			panic(err)
		}
		all = append(all, compressor)
	}
	return all
})

func decode(t failer, batches []byte) (records []record, next int64) {
	t.Helper()
	for len(batches) > 0 {
		batch, rest, err := protocol.NextBatch(batches)
		must(t, err)
		must(t, batch.CheckCRC())
		must(t, batch.Records(func(r protocol.Record) error {
			records = append(records, record{r.Offset, r.Timestamp, string(r.Key), string(r.Value)})
			return nil
		}))
		batches, next = rest, batch.LastOffset()+1
	}
	return records, next
}

func drain(t failer, records protocol.Records) []byte {
	t.Helper()
	var sent bytes.Buffer
	_, err := records.WriteTo(&sent)
	must(t, errors.Join(err, records.Close()))
	equal(t, "bytes sent", sent.Len(), records.Len())
	return sent.Bytes()
}

// replica is a log with the disk under it and its last checkpoint.
type replica struct {
	*Log
	t      failer
	fs     *crashfs.FS
	config Config
	state  State
}

func newReplica(t failer, config Config) *replica {
	r := &replica{t: t, config: config}
	r.reopen(crashfs.New(crashfs.Plan{}))
	return r
}

func (r *replica) reopen(fs *crashfs.FS) {
	r.t.Helper()
	state, err := DecodeState(r.state.Encode())
	must(r.t, err)
	r.fs = fs
	r.Log, err = NewStore(fs, 4, nil).Open(testDir, state, r.config)
	must(r.t, err)
}

func (r *replica) checkpoint() error {
	state, dirty := r.Checkpoint()
	if err := r.fs.SyncAll(dirty); err != nil {
		return err
	}
	r.Synced(state)
	r.state = state
	return nil
}

// restart is an orderly one: afterwards nothing counts as verified, and no index is loaded.
func (r *replica) restart() {
	r.t.Helper()
	must(r.t, r.checkpoint())
	r.Close()
	r.reopen(r.fs.Kill())
}

func (r *replica) write(batches ...protocol.Batch) {
	r.t.Helper()
	for _, batch := range batches {
		r.Append(batch, 1, protocol.NoTimestamp, epoch)
	}
	must(r.t, r.Flush())
}

// put writes a batch for each "key=value".
func (r *replica) put(pairs ...string) {
	r.t.Helper()
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		r.write(batchOf(0, record{timestamp: epoch.UnixMilli(), key: key, value: value}))
	}
}

// fill writes batches of one record, all of one size, which it returns.
func (r *replica) fill(count, valueBytes int) (batchBytes int64) {
	r.t.Helper()
	for range count {
		batch := batchOf(0, record{timestamp: epoch.UnixMilli() + r.Next(), value: fmt.Sprintf("%0*d", valueBytes, r.Next())})
		r.write(batch)
		batchBytes = int64(len(batch))
	}
	return batchBytes
}

// records reads like a consumer, which must get to the end.
func (r *replica) records(offset int64, maxBytes int) (all []record) {
	r.t.Helper()
	for offset < r.End() {
		found, err := r.Read(offset, maxBytes, true)
		must(r.t, err)
		records, next := decode(r.t, drain(r.t, found))
		if next <= offset {
			r.t.Fatalf("a reader is stuck at offset %d of %d", offset, r.End())
		}
		all = append(all, slices.DeleteFunc(records, func(r record) bool { return r.offset < offset })...)
		offset = next
	}
	return all
}

func (r *replica) all() []record {
	r.t.Helper()
	return r.records(r.Start(), 1<<20)
}

// pairs renders the log as "offset:key=value ...".
func (r *replica) pairs() string {
	r.t.Helper()
	var words []string
	for _, record := range r.all() {
		words = append(words, fmt.Sprintf("%d:%s=%s", record.offset, record.key, record.value))
	}
	return strings.Join(words, " ")
}

func (r *replica) files(suffix string) (names []string) {
	r.t.Helper()
	all, err := r.fs.List(testDir)
	must(r.t, err)
	return slices.DeleteFunc(all, func(name string) bool { return !strings.HasSuffix(name, suffix) })
}

// compact seals the last segment and runs a round at a time after epoch.
func (r *replica) compact(after time.Duration, c Compaction) bool {
	r.t.Helper()
	must(r.t, r.checkpoint())
	if segments := r.snapshot(); len(segments) > 0 {
		r.seal(segments[len(segments)-1])
	}
	c.Below, c.Now = r.state.End, epoch.Add(after)
	compacted, err := r.Compact(context.Background(), c)
	must(r.t, err)
	return compacted
}

func (r *replica) scrub() {
	r.t.Helper()
	for offset := int64(0); offset < r.End(); {
		next, _, err := r.Verify(offset, 20_000)
		must(r.t, err)
		if next <= offset {
			r.t.Fatalf("the scrub is stuck at offset %d", offset)
		}
		offset = next
	}
}

func (r *replica) source(maxBytes int) Source {
	return func(_ context.Context, offset int64) (Transfer, error) {
		transfer, err := r.Export(offset, maxBytes)
		if err != nil {
			return Transfer{}, err
		}
		return DecodeTransfer(transfer.Encode())
	}
}

func pull(into *Log, source Source, target int64) error {
	for into.End() < target {
		transfer, err := source(context.Background(), into.End())
		if err == nil {
			err = into.Import(transfer, target, epoch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func sameRecords(t failer, got, want []record) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("records differ:\n got %.20v\nwant %.20v", got, want)
	}
}

func cutFile(t failer, fs disk.FS, name string, size int64) {
	t.Helper()
	must(t, truncate(fs, name, size))
}

package partition

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"log/slog"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"splav/disk/crashfs"
	"splav/partition/partitionpb"
	"splav/protocol"
	"splav/replication"
	"splav/settings"
)

const shardDir = "/data/shard"

var (
	orders   = ID{Topic: [16]byte{1}}
	accounts = ID{Topic: [16]byte{2}}
	scratch  = ID{Topic: [16]byte{3}}

	// Segments hold about three small batches.
	plain     = Config{Delete: true, Retention: -1, RetentionBytes: -1, SegmentBytes: 256}
	compacted = Config{Compact: true, SegmentBytes: 256, MaxCompactionLag: settings.Forever}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func definition(id ID, config Config) Definition {
	return Definition{ID: id, TopicName: fmt.Sprint("topic", id.Topic[0]), Config: config}
}

// batchOf takes records as "key=value", or "key" for a tombstone.
func batchOf(records ...string) protocol.Batch {
	var all []protocol.Record
	for _, text := range records {
		key, value, hasValue := strings.Cut(text, "=")
		record := protocol.Record{Key: []byte(key), Timestamp: time.Now().UnixMilli()}
		if hasValue {
			record.Value = []byte(value)
		}
		all = append(all, record)
	}
	return protocol.NewBatch(all)
}

// from makes a batch an idempotent producer's.
func from(producerID int64, sequence int, batch protocol.Batch) protocol.Batch {
	binary.BigEndian.PutUint64(batch[43:], uint64(producerID))
	binary.BigEndian.PutUint16(batch[51:], 0)
	binary.BigEndian.PutUint32(batch[53:], uint32(sequence))
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}

// contents lists a replica's records as "offset:key=value", whether or not it leads.
func contents(t testing.TB, p *Partition) (records []string) {
	t.Helper()
	for offset := p.log.Start(); offset < p.log.End(); {
		batches, err := p.log.ReadBytes(offset, 1)
		must(t, err)
		if len(batches) == 0 {
			break
		}
		batch := protocol.Batch(batches)
		must(t, batch.Records(func(r protocol.Record) error {
			text := fmt.Sprintf("%d:%s", r.Offset, r.Key)
			if r.Value != nil {
				text += "=" + string(r.Value)
			}
			records = append(records, text)
			return nil
		}))
		offset = batch.LastOffset() + 1
	}
	return records
}

// latest is what a consumer of a compacted partition ends up with.
func latest(records []string) map[string]string {
	values := map[string]string{}
	for _, text := range records {
		_, text, _ = strings.Cut(text, ":")
		if key, value, hasValue := strings.Cut(text, "="); hasValue {
			values[key] = value
		} else {
			delete(values, key)
		}
	}
	return values
}

func encodeAppends(c command) []byte {
	entry := c.appendHeader(nil)
	for _, t := range c.appends {
		entry = append(entry, t.batch...)
	}
	return entry
}

// script is a shard's log, written by hand.
type script struct {
	entries []replication.Entry
	term    uint64
	timeMs  int64
}

func (s *script) add(command []byte) {
	s.entries = append(s.entries, replication.Entry{Index: uint64(len(s.entries) + 1), Term: s.term, Command: command, Awaited: true})
}

func (s *script) append(id ID, batch protocol.Batch) {
	s.add(encodeAppends(command{timeMs: s.timeMs, leaderEpoch: NoEpoch, appends: []target{{id: id, batch: batch}}}))
}

func (s *script) change(change *partitionpb.Change) {
	entry, err := encodeChange(NoEpoch, change)
	if err != nil {
		panic(err)
	}
	s.add(entry)
}

func (s *script) define(version uint64, definitions ...Definition) {
	s.change(&partitionpb.Change{Kind: &partitionpb.Change_Reconcile{Reconcile: &partitionpb.Reconcile{
		MetadataVersion: version, Define: newTable().differing(definitions),
	}}})
}

func (s *script) delete(version uint64, id ID) {
	s.change(&partitionpb.Change{Kind: &partitionpb.Change_Reconcile{Reconcile: &partitionpb.Reconcile{
		MetadataVersion: version, DeletedTopicIds: [][]byte{id.Topic[:]},
	}}})
}

func (s *script) moveStart(id ID, start int64) {
	s.change(&partitionpb.Change{Kind: &partitionpb.Change_MoveStarts{MoveStarts: &partitionpb.MoveStarts{
		Moves: []*partitionpb.MoveStarts_Move{{Id: saveID(id), Start: start}},
	}}})
}

// replica drives a state machine as replication would, with no Raft.
type replica struct {
	*machine
	disk    *crashfs.FS
	script  *script
	applied int

	manifest     []byte // the durable one,
	checkpointAt int    // and how much of the script it covers

	source *replica
	// beforePull may change the source, or fail the call.
	beforePull  func(pulls int) error
	pulls       int
	pulledBytes int
}

func newReplica(t testing.TB, s *script, seed uint64) *replica {
	r := &replica{script: s}
	must(t, r.start(crashfs.New(crashfs.Plan{Seed: seed})))
	return r
}

// start is a new process on the given disk.
func (r *replica) start(files *crashfs.FS) error {
	r.disk = files
	r.machine = newMachine(newEnvironment(files, slog.New(slog.DiscardHandler), r.callSource), &Shard{}, shardDir)
	return r.recover()
}

func (r *replica) recover() error {
	r.applied = r.checkpointAt
	return r.Recover(r.manifest)
}

func (r *replica) callSource(_ context.Context, _ int32, _ string, encoded []byte) ([]byte, error) {
	r.pulls++
	if r.beforePull != nil {
		if err := r.beforePull(r.pulls); err != nil {
			return nil, err
		}
	}
	var request partitionpb.PullRequest
	if err := proto.Unmarshal(encoded, &request); err != nil {
		return nil, err
	}
	reply, err := r.source.answerPull(&request)
	r.pulledBytes += len(reply)
	return reply, err
}

func (r *replica) applyTo(end int) ([][]Result, error) {
	entries := r.script.entries[r.applied:end]
	results := make([][]Result, len(entries))
	r.applied = end
	return results, r.Apply(entries, results)
}

func (r *replica) applyAll(t testing.TB) [][]Result {
	t.Helper()
	results, err := r.applyTo(len(r.script.entries))
	must(t, err)
	return results
}

func (r *replica) checkpoint() error {
	manifest, err := r.Checkpoint()()
	if err == nil {
		r.manifest, r.checkpointAt = manifest, r.applied
		r.Checkpointed()
	}
	return err
}

// catchUp goes to the checkpoint that source has now. Like replication, it recovers either way.
func (r *replica) catchUp(source *replica) error {
	r.source = source
	at := source.checkpointAt
	own, err := r.CatchUp(context.Background(), 0, source.manifest)
	if err == nil {
		r.manifest, r.checkpointAt = own, at
	}
	if failed := r.recover(); failed != nil {
		return failed
	}
	return err
}

// upkeep compacts twice, because a tombstone outlives the round that first sees it.
func (r *replica) upkeep() error {
	if err := r.trash.empty(); err != nil {
		return err
	}
	for _, p := range r.table.Load().sorted {
		for round := 0; round < 2 && p.Config().Compact; round++ {
			if _, err := p.compact(context.Background(), time.Now(), nil); err != nil {
				return err
			}
		}
		if err := p.log.Tidy(); err != nil {
			return err
		}
	}
	return nil
}

func (r *replica) partition(id ID) *Partition { return r.table.Load().byID[id] }

func (r *replica) names(t testing.TB) []string {
	t.Helper()
	names, err := r.disk.List(shardDir)
	must(t, err)
	return names
}

// describe is all that replicas must agree on.
func describe(t testing.TB, m *machine) (lines []string) {
	t.Helper()
	held := m.table.Load()
	lines = append(lines, fmt.Sprint("commands ", m.commands, " reconciles ", held.reconciles, " version ", held.metadataVersion))
	for _, p := range held.sorted {
		if damage := p.log.Damage(); len(damage) > 0 {
			t.Fatalf("%s: %v", p, damage)
		}
		lines = append(lines, fmt.Sprint(p, p.offsets(), p.end, p.clockMs, p.epochs, p.Config(), p.producers.save()))
		if records := contents(t, p); p.Config().Compact {
			lines = append(lines, fmt.Sprint(latest(records)))
		} else {
			lines = append(lines, records...)
		}
	}
	return lines
}

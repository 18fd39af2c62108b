package replication

import (
	"io"

	"github.com/hashicorp/raft"

	pb "splav/replication/replicationpb"
	"splav/replication/wal"
)

// maxApplyBytes is about how much one Apply is given.
const maxApplyBytes = 4 << 20

// applier is Raft's FSM. It takes from Raft only how far the log is committed.
type applier struct {
	*instance
	// busy is held, as a lock, while the state machine runs. It guards the fields below it.
	busy         chan struct{}
	broken       bool
	position     wal.Position
	servers      []*pb.Server
	serversIndex uint64

	entries   []Entry
	proposals []*proposal
	bundles   []*bundle
}

var _ raft.BatchingFSM = (*applier)(nil)

func newApplier(in *instance, checkpoint *pb.Checkpoint) *applier {
	return &applier{
		instance: in, busy: make(chan struct{}, 1),
		position: decodePosition(checkpoint.Position), servers: checkpoint.Servers, serversIndex: checkpoint.ServersIndex,
	}
}

func (a *applier) ApplyBatch(logs []*raft.Log) []any {
	for committed := logs[len(logs)-1].Index; a.applied.Load() < committed && a.ctx.Err() == nil; {
		a.checkpoints.holdBack()
		if err := a.applyNext(committed); err != nil {
			a.stop(err)
		}
	}
	return make([]any, len(logs))
}

func (a *applier) applyNext(committed uint64) error {
	a.busy <- struct{}{}
	defer func() { <-a.busy }()
	read, err := a.log.Read(a.position.Index+1, committed, maxApplyBytes)
	if err != nil {
		return err
	}
	defer read.Release()
	reign := a.reign.Load()
	if err = a.apply(read.Entries, reign); err != nil {
		// Part of it may be applied, so no checkpoint may describe this state.
		a.broken = true
		a.settle(reign, ErrUnknownOutcome)
		return err
	}
	a.position = read.Entries[len(read.Entries)-1].Position
	a.applied.Store(a.position.Index)
	a.settle(reign, nil)
	a.advanced.notify()
	a.evict()
	a.checkpoints.considerSize()
	return nil
}

func (a *applier) apply(entries []wal.Entry, reign *reign) error {
	for _, entry := range entries {
		switch raft.LogType(entry.Type) {
		case raft.LogConfiguration:
			a.servers, a.serversIndex = encodeServers(raft.DecodeConfiguration(entry.Data)), entry.Index
			a.stirred.wake()
		case raft.LogCommand:
			if err := a.unbundle(entry, reign); err != nil {
				return err
			}
		}
	}
	if len(a.entries) == 0 {
		return nil
	}
	return a.machine.applyFor(a.entries, a.proposals)
}

// unbundle lists an entry's commands, each beside its proposal if it was made here.
func (a *applier) unbundle(entry wal.Entry, reign *reign) error {
	var local []*proposal
	if reign != nil && reign.term == entry.Term {
		if b := reign.queue.take(entry.Index); b != nil {
			a.bundles, local = append(a.bundles, b), b.proposals
		}
	}
	for data := entry.Data; len(data) > 0; {
		command, rest, err := nextCommand(data)
		if err != nil {
			return err
		}
		var p *proposal
		for ; p == nil && len(local) > 0; local = local[1:] {
			if local[0].command != nil {
				p = local[0]
			}
		}
		a.entries = append(a.entries, Entry{Index: entry.Index, Term: entry.Term, At: len(entry.Data) - len(rest) - len(command), Command: command, Awaited: p != nil})
		a.proposals, data = append(a.proposals, p), rest
	}
	return nil
}

func (a *applier) settle(reign *reign, err error) {
	for _, b := range a.bundles {
		reign.queue.settle(b, err)
	}
	clear(a.entries)
	clear(a.proposals)
	clear(a.bundles)
	a.entries, a.proposals, a.bundles = a.entries[:0], a.proposals[:0], a.bundles[:0]
}

// evict frees the entries that neither the state machine nor a follower is about to read.
func (in *instance) evict() { in.log.Evict(in.unneededThrough(in.applied.Load())) }

// unneededThrough lowers index to what every live follower has.
func (in *instance) unneededThrough(index uint64) uint64 {
	if reign := in.reign.Load(); reign != nil {
		return reign.followers.slowest(index)
	}
	return index
}

func (a *applier) Apply(entry *raft.Log) any         { return a.ApplyBatch([]*raft.Log{entry})[0] }
func (*applier) Snapshot() (raft.FSMSnapshot, error) { return nil, errOwnSnapshots }
func (*applier) Restore(io.ReadCloser) error         { return errOwnSnapshots }

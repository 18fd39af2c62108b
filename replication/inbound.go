package replication

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"splav/disk"
	pb "splav/replication/replicationpb"
	"splav/replication/wal"
)

// A busy follower applies this often. It then writes to each of its files once, not once per entry.
const bulkInterval = 50 * time.Millisecond

// bulk is what a follower has stored since it last heeded the commit index.
type bulk struct {
	mu    sync.Mutex
	since time.Time
	bytes int
}

// putsOff leaves the log most of its room, since only what is applied can be checkpointed.
func (b *bulk) putsOff(bytes int, roomBytes int64, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bytes += max(bytes, disk.BlockBytes); int64(b.bytes) < min(maxApplyBytes, roomBytes/4) && now.Sub(b.since) < bulkInterval {
		return true
	}
	b.since, b.bytes = now, 0
	return false
}

var errUnknownRequest = errors.New("unknown kind of request")

// handle answers a request that another node addressed to this replica.
func (in *instance) handle(request *pb.Request, payload []byte) (*pb.Response, error) {
	switch kind := request.Kind.(type) {
	case *pb.Request_Append:
		return in.handleAppend(request, kind.Append, payload)
	case *pb.Request_Vote:
		return in.handleVote(request, kind.Vote)
	case *pb.Request_Install:
		return in.install(request, kind.Install)
	case *pb.Request_Signal:
		return in.handleSignal(request, kind.Signal)
	}
	return nil, errUnknownRequest
}

func (in *instance) handleAppend(request *pb.Request, message *pb.Append, payload []byte) (*pb.Response, error) {
	previous := decodePosition(message.Previous)
	entries, err := wal.DecodeEntries(previous.Index+1, payload)
	if err != nil {
		return nil, err
	}
	// Raft would commit up to its own last entry, which may be one that the leader lacks.
	commitIndex := min(message.CommitIndex, previous.Index+uint64(len(entries)))
	if len(entries) > 0 && in.spec.AppliesInBulk && in.awaited.Load() == 0 && in.bulk.putsOff(len(payload), in.checkpoints.roomBytes.Load(), time.Now()) {
		commitIndex = 0
	}
	// What we recycled is committed, so it matches; Raft would reject it for ever.
	if base := in.log.Base(); previous.Index > 0 && previous.Index < base.Index {
		entries, previous = entries[min(base.Index-previous.Index, uint64(len(entries))):], base
	}
	logs := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		logs[i] = &raft.Log{Index: entry.Index, Term: entry.Term, Type: raft.LogType(entry.Type), Data: entry.Data}
	}
	result, err := deliver[raft.AppendEntriesResponse](in.ctx, in, &raft.AppendEntriesRequest{
		RPCHeader: rpcHeader(request.Sender), Term: request.Term,
		PrevLogEntry: previous.Index, PrevLogTerm: previous.Term, Entries: logs, LeaderCommitIndex: commitIndex,
	})
	if err != nil {
		return nil, err
	}
	return &pb.Response{Term: result.Term, Accepted: result.Success, LastIndex: result.LastLog, RetryAtOnce: result.NoRetryBackoff}, nil
}

func (in *instance) handleVote(request *pb.Request, vote *pb.Vote) (*pb.Response, error) {
	header, last := rpcHeader(request.Sender), decodePosition(vote.Last)
	if vote.PreVote {
		result, err := deliver[raft.RequestPreVoteResponse](in.ctx, in, &raft.RequestPreVoteRequest{
			RPCHeader: header, Term: request.Term, LastLogIndex: last.Index, LastLogTerm: last.Term,
		})
		if err != nil {
			return nil, err
		}
		return &pb.Response{Term: result.Term, Accepted: result.Granted}, nil
	}
	// Given the id, Raft refuses a candidate whose promotion it has yet to hear of,
	// even when nobody else could be elected to tell it.
	header.ID = nil
	result, err := deliver[raft.RequestVoteResponse](in.ctx, in, &raft.RequestVoteRequest{
		RPCHeader: header, Term: request.Term, LastLogIndex: last.Index, LastLogTerm: last.Term, LeadershipTransfer: vote.Transfer,
	})
	if err != nil {
		return nil, err
	}
	return &pb.Response{Term: result.Term, Accepted: result.Granted}, nil
}

func (in *instance) handleSignal(request *pb.Request, signal pb.Signal) (*pb.Response, error) {
	switch signal {
	case pb.Signal_SIGNAL_CANVASS:
		return &pb.Response{Term: in.raft.CurrentTerm(), Stance: in.stance()}, nil
	case pb.Signal_SIGNAL_TAKE_OVER:
		// Raft checks no term here, so a late request would depose a later leader.
		if request.Term != in.raft.CurrentTerm() || in.host.leaving.Load() {
			return nil, errors.New("the replica does not take over")
		}
		return &pb.Response{}, in.campaign()
	case pb.Signal_SIGNAL_PROD:
		if reign := in.serving.Load(); reign != nil {
			reign.queue.barrier()
		}
		return &pb.Response{}, nil
	}
	return nil, errUnknownRequest
}

func rpcHeader(sender string) raft.RPCHeader {
	id := []byte(sender)
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: id, Addr: id}
}

// deliver runs a request on Raft's main goroutine. ctx must end with the instance.
func deliver[Result any](ctx context.Context, in *instance, request raft.WithRPCHeader) (*Result, error) {
	answered := make(chan raft.RPCResponse, 1)
	select {
	case in.inbox <- raft.RPC{Command: request, RespChan: answered}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	// Raft answers whatever it has taken, and uses the request's memory until then.
	answer := <-answered
	if answer.Error != nil {
		return nil, answer.Error
	}
	// The answer of a stopped instance may rest on a write that failed.
	if in.ctx.Err() != nil {
		return nil, context.Cause(in.ctx)
	}
	return answer.Response.(*Result), nil
}

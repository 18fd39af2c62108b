package replication

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	pb "splav/replication/replicationpb"
	"splav/replication/wal"
)

const (
	// maxAppendBytes is about how much one append carries.
	maxAppendBytes = 4 << 20

	minResendDelay = 2 * time.Millisecond
	maxResendDelay = 100 * time.Millisecond
)

var errNotFollower = errors.New("that replica is no longer ours to replicate to")

// transport sends Raft's messages.
type transport struct{ *instance }

// Without this, Raft would silently do without pre-votes.
var _ raft.WithPreVote = transport{}

func (t transport) Consumer() <-chan raft.RPC     { return t.inbox }
func (t transport) LocalAddr() raft.ServerAddress { return raft.ServerAddress(t.id) }

func (transport) EncodePeer(_ raft.ServerID, address raft.ServerAddress) []byte {
	return []byte(address)
}

func (transport) DecodePeer(encoded []byte) raft.ServerAddress { return raft.ServerAddress(encoded) }

// SetHeartbeatHandler declines the fast path. It raises the term behind the main
// goroutine's back, which can then store its own entry under the new leader's term.
func (transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntriesPipeline declines: Raft's pipeline sends one batch per trigger, so a backlog would crawl.
func (transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func (t transport) AppendEntries(id raft.ServerID, _ raft.ServerAddress, request *raft.AppendEntriesRequest, result *raft.AppendEntriesResponse) error {
	follower := string(id)
	response, err := t.persevere(follower, request.Term, func() (*pb.Response, error) { return t.sendAppend(follower, request) })
	if errors.Is(err, wal.ErrNotFound) {
		// Recycled meanwhile. A rejection makes Raft look again at once, and send the checkpoint.
		response, err = &pb.Response{Term: request.Term, LastIndex: request.PrevLogEntry, RetryAtOnce: true}, nil
	}
	if err == nil && response.Accepted {
		err = t.log.AwaitSynced(request.PrevLogEntry + uint64(len(request.Entries)))
	}
	if err != nil {
		return err
	}
	*result = raft.AppendEntriesResponse{
		Term: response.Term, LastLog: response.LastIndex, Success: response.Accepted, NoRetryBackoff: response.RetryAtOnce,
	}
	// A heartbeat succeeds whatever the follower's log holds, and so says nothing of it.
	if response.Accepted && request.PrevLogEntry > 0 {
		t.noteProgress(follower, request.Term, request.PrevLogEntry+uint64(len(request.Entries)))
	}
	return nil
}

// sendAppend may shorten request.Entries; Raft goes by what is left in it.
func (t transport) sendAppend(follower string, request *raft.AppendEntriesRequest) (*pb.Response, error) {
	var read wal.Range
	defer func() { read.Release() }()
	if count := len(request.Entries); count > 0 {
		var err error
		if read, err = t.log.Read(request.Entries[0].Index, request.Entries[count-1].Index, maxAppendBytes); err != nil {
			if !errors.Is(err, wal.ErrNotFound) {
				t.stop(err)
			}
			return nil, err
		}
		request.Entries = request.Entries[:len(read.Entries)]
	}
	// Raft reads the log for an append without checking that it still leads. If it
	// did all along, no newer leader has replaced what was read.
	if !t.leadsIn(request.Term) {
		return nil, errNotFollower
	}
	message := t.request(follower, request.Term)
	message.Kind = &pb.Request_Append{Append: &pb.Append{
		Previous: &pb.Position{Index: request.PrevLogEntry, Term: request.PrevLogTerm}, CommitIndex: request.LeaderCommitIndex,
	}}
	return t.host.send(t.ctx, nodeOf(follower), message, read.Encoded...)
}

// persevere sends until follower answers. Given the error, Raft would back off
// for up to ten seconds, and be that late when the follower returns.
func (t transport) persevere(follower string, term uint64, send func() (*pb.Response, error)) (*pb.Response, error) {
	<-t.started
	for delay := minResendDelay; ; delay = min(2*delay, maxResendDelay) {
		view, pause := t.host.board.view(), tick
		if view.isRunning(t.spec.ID, follower) {
			response, err := send()
			if err == nil || errors.Is(err, wal.ErrNotFound) {
				return response, err
			}
			pause = delay
		}
		isMember := slices.ContainsFunc(t.servers(), func(s raft.Server) bool { return string(s.ID) == follower })
		if t.ctx.Err() != nil || !t.leadsIn(term) || !isMember {
			return nil, errNotFollower
		}
		sleep(t.ctx, view.outdated, pause)
	}
}

func (t transport) InstallSnapshot(id raft.ServerID, _ raft.ServerAddress, request *raft.InstallSnapshotRequest, result *raft.InstallSnapshotResponse, _ io.Reader) error {
	follower := string(id)
	var checkpoint *pb.Checkpoint
	response, err := t.persevere(follower, request.Term, func() (*pb.Response, error) {
		// It may be newer than the one Raft asked for, whose log may be gone by now.
		checkpoint = t.checkpoints.latest.Load()
		if reign := t.reignOf(request.Term); reign != nil {
			reign.followers.pin(follower, checkpoint.Position.Index)
		}
		message := t.request(follower, request.Term)
		message.Kind = &pb.Request_Install{Install: checkpoint}
		return t.host.send(t.ctx, nodeOf(follower), message)
	})
	if err != nil {
		return err
	}
	*result = raft.InstallSnapshotResponse{Term: response.Term, Success: response.Accepted}
	if response.Accepted {
		t.noteProgress(follower, request.Term, checkpoint.Position.Index)
	}
	return nil
}

func (t transport) RequestVote(id raft.ServerID, _ raft.ServerAddress, request *raft.RequestVoteRequest, result *raft.RequestVoteResponse) error {
	last := &pb.Position{Index: request.LastLogIndex, Term: request.LastLogTerm}
	response, err := t.askVote(id, request.Term, &pb.Vote{Last: last, Transfer: request.LeadershipTransfer})
	result.Term, result.Granted = response.GetTerm(), response.GetAccepted()
	return err
}

func (t transport) RequestPreVote(id raft.ServerID, _ raft.ServerAddress, request *raft.RequestPreVoteRequest, result *raft.RequestPreVoteResponse) error {
	last := &pb.Position{Index: request.LastLogIndex, Term: request.LastLogTerm}
	response, err := t.askVote(id, request.Term, &pb.Vote{Last: last, PreVote: true})
	result.Term, result.Granted = response.GetTerm(), response.GetAccepted()
	return err
}

func (t transport) askVote(voter raft.ServerID, term uint64, vote *pb.Vote) (*pb.Response, error) {
	if t.host.leaving.Load() && vote.PreVote {
		return nil, errStopping
	}
	ctx, cancel := context.WithTimeout(t.ctx, raftTimeout)
	defer cancel()
	message := t.request(string(voter), term)
	message.Kind = &pb.Request_Vote{Vote: vote}
	return t.host.send(ctx, nodeOf(voter), message)
}

// TimeoutNow is only for Raft's own leadership transfer, which wedges on a hung
// peer. A reign hands over by itself.
func (transport) TimeoutNow(raft.ServerID, raft.ServerAddress, *raft.TimeoutNowRequest, *raft.TimeoutNowResponse) error {
	return errors.ErrUnsupported
}

func (in *instance) request(to string, term uint64) *pb.Request {
	return &pb.Request{Group: uint32(in.spec.ID), Replica: to, Sender: in.id, Term: term}
}

func signalRequest(group GroupID, to string, signal pb.Signal) *pb.Request {
	return &pb.Request{Group: uint32(group), Replica: to, Kind: &pb.Request_Signal{Signal: signal}}
}

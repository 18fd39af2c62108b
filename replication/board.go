package replication

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	pb "splav/replication/replicationpb"
)

// NoLeader is the Node of a group that has none.
const NoLeader int32 = -1

// Leadership is what a group's leader last announced.
type Leadership struct {
	Node int32
	// Term never goes back, also while there is no leader.
	Term uint64
	// InSync must not be changed.
	InSync []int32
}

// board gathers what the nodes announce, this one included. They announce
// directly, so that leaders are known without the metadata group.
type board struct {
	self    int32
	mu      sync.Mutex
	current atomic.Pointer[view]
	ended   map[GroupID]bool
}

// view is the board at one moment. It never changes.
type view struct {
	reports map[int32]*pb.Report // of the reachable nodes
	heardOf map[int32]bool       // other nodes that were tried at least once
	leaders map[GroupID]Leadership
	// claimed has the groups with a live leader, even one that does not serve yet.
	claimed  map[GroupID]bool
	outdated chan struct{}
}

func newBoard(self int32, run uint64) *board {
	b := &board{self: self, ended: map[GroupID]bool{}}
	b.current.Store(&view{
		reports: map[int32]*pb.Report{self: {Run: run}}, heardOf: map[int32]bool{}, outdated: make(chan struct{}),
	})
	return b
}

func (b *board) view() *view { return b.current.Load() }

func (v *view) leadership(group GroupID) Leadership {
	if leadership, known := v.leaders[group]; known {
		return leadership
	}
	return Leadership{Node: NoLeader}
}

// isLive says whether a replica's node is reachable, and still has that replica.
func (v *view) isLive(group GroupID, replica string) bool {
	return v.replicaOn(nodeOf(replica), group) == replica
}

// isRunning says whether a replica is live, and takes Raft's messages.
func (v *view) isRunning(group GroupID, replica string) bool {
	return v.isLive(group, replica) && !v.reports[nodeOf(replica)].Replicas[uint32(group)].Stopped
}

func (v *view) replicaOn(node int32, group GroupID) string {
	return v.reports[node].GetReplicas()[uint32(group)].GetId()
}

// post records another node's report; nil says that it is unreachable. A link
// whose ctx has ended has no say.
func (b *board) post(ctx context.Context, node int32, report *pb.Report) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if old := b.view(); ctx.Err() == nil && (report != nil || old.reports[node] != nil || !old.heardOf[node]) {
		b.replace(node, report)
	}
}

func (b *board) announceDisk(disk uuid.UUID) {
	b.announce(func(own *pb.Report) { own.Disk = disk[:] })
}

func (b *board) announceReady(ready bool) {
	b.announce(func(own *pb.Report) { own.Ready = ready })
}

func (b *board) announceReplica(group GroupID, report *pb.ReplicaReport) {
	if proto.Equal(b.view().reports[b.self].Replicas[uint32(group)], report) {
		return
	}
	b.announce(func(own *pb.Report) { own.Replicas[uint32(group)] = report })
}

// forget withdraws this node's replica of a group that has ended, and its last leader.
func (b *board) forget(group GroupID) {
	b.announce(func(own *pb.Report) {
		delete(own.Replicas, uint32(group))
		b.ended[group] = true
	})
}

func (b *board) announce(change func(own *pb.Report)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	old := b.view().reports[b.self]
	own := &pb.Report{
		Run: old.Run, Version: old.Version + 1, Ready: old.Ready, Disk: old.Disk, Roster: old.Roster,
		Replicas: map[uint32]*pb.ReplicaReport{},
	}
	maps.Copy(own.Replicas, old.Replicas)
	change(own)
	b.replace(b.self, own)
}

func (b *board) replace(node int32, report *pb.Report) {
	old := b.view()
	next := &view{
		reports: maps.Clone(old.reports), heardOf: maps.Clone(old.heardOf),
		leaders: map[GroupID]Leadership{}, claimed: map[GroupID]bool{}, outdated: make(chan struct{}),
	}
	if next.reports[node] = report; report == nil {
		delete(next.reports, node)
	}
	if node != b.self {
		next.heardOf[node] = true
	}
	for group, last := range old.leaders {
		inSync := slices.DeleteFunc(slices.Clone(last.InSync), func(node int32) bool { return next.reports[node] == nil })
		next.leaders[group] = Leadership{Node: NoLeader, Term: last.Term, InSync: inSync}
	}
	for node, report := range next.reports {
		for group, replica := range report.Replicas {
			next.weighClaim(node, GroupID(group), replica)
		}
	}
	maps.DeleteFunc(next.leaders, func(group GroupID, _ Leadership) bool { return b.ended[group] })
	b.current.Store(next)
	close(old.outdated)
}

// weighClaim lets the highest term win.
func (v *view) weighClaim(node int32, group GroupID, claim *pb.ReplicaReport) {
	if claim.LeadingTerm == 0 || claim.LeadingTerm < v.leaders[group].Term {
		return
	}
	v.claimed[group] = true
	if claim.Serving {
		v.leaders[group] = Leadership{Node: node, Term: claim.LeadingTerm, InSync: claim.InSync}
	}
}

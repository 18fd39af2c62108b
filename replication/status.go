package replication

import (
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/raft"
)

// Disk is the data directory that a reachable node runs on now.
func (h *Host) Disk(node int32) (disk uuid.UUID, reachable bool) {
	disk, err := uuid.FromBytes(h.board.view().reports[node].GetDisk())
	return disk, err == nil
}

// HandBack has this node, if it leads the group, give way to the preferred leader
// without the usual delay. Nothing happens unless that one is in sync and ready.
func (h *Host) HandBack(group GroupID) {
	h.mu.RLock()
	r := h.replicas[group]
	h.mu.RUnlock()
	if r == nil {
		return
	}
	if reign := r.serving.Load(); reign != nil {
		reign.handBackAsked.Store(true)
		reign.stirred.wake()
	}
}

// ReplicaStatus is how far one replica has got, as its leader knows.
type ReplicaStatus struct {
	Node  int32
	Votes bool
	// Synced is the last entry that it is known to have.
	Synced uint64
	// The times are zero if it has not answered, or caught up, in this term.
	HeardAt, CaughtUpAt time.Time
}

// Replicas lists the members of a group that this node leads.
func (g *Group[R]) Replicas() ([]ReplicaStatus, error) {
	reign := g.replica.serving.Load()
	if reign == nil {
		return nil, ErrNotLeader
	}
	var replicas []ReplicaStatus
	for _, server := range reign.servers() {
		p := reign.followers.snapshot(string(server.ID))
		if string(server.ID) == reign.id {
			now := time.Now()
			p = progress{match: reign.log.Last().Index, heardAt: now, caughtUpAt: now}
		}
		replicas = append(replicas, ReplicaStatus{
			Node: nodeOf(server.ID), Votes: server.Suffrage == raft.Voter, Synced: p.match, HeardAt: p.heardAt, CaughtUpAt: p.caughtUpAt,
		})
	}
	return replicas, nil
}

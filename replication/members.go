package replication

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// configurationWait is how long Raft gets to take a change of members.
	configurationWait = 10 * time.Millisecond
	// voterPatience is how long a voter may be silent before another node gets its vote.
	voterPatience = time.Minute
)

// nodes are where the group has its replicas, the preferred leader first.
func (r *replica) nodes() []int32 {
	var staying, leaving []int32
	if !r.spec.Everywhere {
		for _, founder := range r.spec.Founders {
			staying = append(staying, founder.Node)
		}
		return staying
	}
	for _, p := range r.host.Roster().Peers {
		if p.Leaving {
			leaving = append(leaving, p.Member.GetNode())
		} else {
			staying = append(staying, p.Member.GetNode())
		}
	}
	return append(staying, leaving...)
}

// mendMembers takes one step towards one replica on each of the group's nodes, and
// says whether there was one to take. A node that lost its replica announces a new
// one, which joins without a vote, displaces the old, and votes once it keeps up.
// The futures are ignored: they may never resolve, and the next round sees the result.
func (r *reign) mendMembers(view *view, keepingUp map[string]bool) bool {
	servers, nodes := r.servers(), r.nodes()
	for _, node := range nodes {
		id := raft.ServerID(view.replicaOn(node, r.spec.ID))
		at := slices.IndexFunc(servers, func(s raft.Server) bool { return s.ID == id })
		lost := slices.IndexFunc(servers, func(s raft.Server) bool { return s.ID != id && nodeOf(s.ID) == node })
		switch {
		case id == "":
			continue
		case at < 0:
			r.raft.AddNonvoter(id, raft.ServerAddress(id), 0, configurationWait)
		case lost >= 0:
			r.raft.RemoveServer(servers[lost].ID, 0, configurationWait)
		case !r.spec.Everywhere && servers[at].Suffrage != raft.Voter && keepingUp[string(id)]:
			r.raft.AddVoter(id, raft.ServerAddress(id), 0, configurationWait)
		default:
			continue
		}
		return true
	}
	for _, server := range servers {
		if server.Suffrage != raft.Voter && !slices.Contains(nodes, nodeOf(server.ID)) {
			r.raft.RemoveServer(server.ID, 0, configurationWait)
			return true
		}
	}
	return false
}

// mendVoters is mendMembers for the votes of a group that is everywhere.
func (r *reign) mendVoters(view *view, keepingUp map[string]bool, now time.Time) bool {
	var seats []seat
	for _, server := range r.servers() {
		id, node := string(server.ID), nodeOf(server.ID)
		s := seat{
			id: server.ID, node: node, rack: FindPeer(r.host.Roster(), node).GetRack(),
			leads: id == r.id, votes: server.Suffrage == raft.Voter, leaving: !r.host.isStaying(node),
		}
		s.live = s.leads || keepingUp[id] && (s.votes || view.reports[node].GetReady())
		if l := r.host.links()[node]; l != nil {
			s.gone = l.silentFor(now) > voterPatience
		}
		seats = append(seats, s)
	}
	next, found := nextVoteChange(seats)
	switch {
	case !found:
	case next.votes:
		r.raft.DemoteVoter(next.id, 0, configurationWait)
	default:
		r.raft.AddVoter(next.id, raft.ServerAddress(next.id), 0, configurationWait)
	}
	return found
}

// seat is one replica, as its leader weighs it for a vote.
type seat struct {
	id           raft.ServerID
	node         int32
	rack         string
	leads, votes bool
	// live says that it keeps up, and gone that it has been silent for long.
	live, gone, leaving bool
}

// nextVoteChange finds the replica that should gain or lose its vote next. Votes
// are added first, and only to live replicas, so no step costs the live majority.
// A leader keeps its own, and hands over if it is leaving.
func nextVoteChange(seats []seat) (next seat, found bool) {
	wanted := chooseVoters(seats)
	if at := slices.IndexFunc(wanted, func(s seat) bool { return !s.votes }); at >= 0 {
		return wanted[at], true
	}
	voters, live := 0, 0
	for _, s := range seats {
		if !s.votes {
			continue
		}
		if voters++; s.live {
			live++
		}
		if !s.leads && !slices.Contains(wanted, s) && (!found || next.live && !s.live) {
			next, found = s, true
		}
	}
	if next.live {
		live--
	}
	return next, found && live > (voters-1)/2
}

// chooseVoters picks five replicas, or three, from as many racks as it can, and
// otherwise changes as little as it can.
func chooseVoters(seats []seat) (chosen []seat) {
	usable := slices.DeleteFunc(slices.Clone(seats), func(s seat) bool { return s.leaving || s.gone || !s.votes && !s.live })
	size := 3
	if len(usable) >= 5 {
		size = 5
	}
	if len(usable) < size {
		// A second voter would only be a second way to lose the majority, unless the first is leaving.
		replacing := slices.ContainsFunc(seats, func(s seat) bool { return s.votes && s.leaving })
		return slices.DeleteFunc(slices.Clone(seats), func(s seat) bool {
			return s.leaving || !s.votes && (!replacing || !s.live)
		})
	}
	inRack := map[string]int{}
	for range size {
		best := slices.MinFunc(usable, func(a, b seat) int {
			return cmp.Or(inRack[a.rack]-inRack[b.rack], trueFirst(a.leads, b.leads), trueFirst(a.votes, b.votes), trueFirst(a.live, b.live), cmp.Compare(a.node, b.node))
		})
		inRack[best.rack]++
		chosen, usable = append(chosen, best), slices.DeleteFunc(usable, func(s seat) bool { return s == best })
	}
	return chosen
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

package replication

import (
	"errors"
	"fmt"
	"slices"

	pb "splav/replication/replicationpb"
)

// ErrRemoved is why a node stops that the cluster has decommissioned.
var ErrRemoved = errors.New("has been removed from the cluster")

// Roster is the newest that this node has heard of. It must not be changed. The
// layer above decides it, and nodes pass it on, so that it also reaches one that
// slept through a change.
func (h *Host) Roster() *pb.Roster { return h.book.current.Load().Roster }

// FoundingRoster is the roster before the first that SetRoster was given.
func (h *Host) FoundingRoster() *pb.Roster { return foundingRoster(h.identity.cluster().GetFounders()) }

// Address is where the other nodes dial this one, or empty.
func (h *Host) Address() string { return h.options.Address }

// Nodes are the cluster's members by id, up or down, each with the disk that it
// was last known to have.
func (h *Host) Nodes() []Member {
	var nodes []Member
	for _, p := range h.Roster().GetPeers() {
		nodes = append(nodes, decodeMember(p.Member))
	}
	return nodes
}

// SetRoster takes a committed roster, unless a newer one is known.
func (h *Host) SetRoster(roster *pb.Roster) {
	// A replay passes through the time before this node joined.
	if FindPeer(roster, h.options.Node) != nil || wasRemoved(roster, h.Self()) {
		h.hearRoster(roster)
	}
}

func (h *Host) hearRoster(roster *pb.Roster) {
	if roster.GetVersion() <= h.Roster().GetVersion() {
		return
	}
	h.reviseBook(func(book *pb.AddressBook) {
		if roster.Version > book.Roster.GetVersion() {
			setRoster(book, roster)
		}
	})
	if err := h.checkMember(); err != nil {
		h.fail(err)
	}
}

func (h *Host) checkMember() error {
	if roster := h.Roster(); FindPeer(roster, h.options.Node) != nil && !wasRemoved(roster, h.Self()) {
		return nil
	}
	return fmt.Errorf("node %d %w %s by `splav cluster decommission`, so its data is of no use: to add it again, empty %s and start it with --join",
		h.options.Node, ErrRemoved, h.ClusterID(), h.options.Dir)
}

func (h *Host) isStaying(node int32) bool {
	p := FindPeer(h.Roster(), node)
	return p != nil && !p.Leaving
}

// FindPeer is nil for a node that is not in the roster.
func FindPeer(roster *pb.Roster, node int32) *pb.Peer {
	if at := slices.IndexFunc(roster.GetPeers(), func(p *pb.Peer) bool { return p.Member.GetNode() == node }); at >= 0 {
		return roster.Peers[at]
	}
	return nil
}

func wasRemoved(roster *pb.Roster, member Member) bool {
	return slices.ContainsFunc(roster.GetRemoved(), func(m *pb.Member) bool { return decodeMember(m) == member })
}

func foundingRoster(founders []*pb.Member) *pb.Roster {
	roster := &pb.Roster{}
	for _, founder := range founders {
		roster.Peers = append(roster.Peers, &pb.Peer{Member: founder})
	}
	return roster
}

// rosterOf is nil for a node that has no cluster.
func rosterOf(stored *pb.Identity) *pb.Roster {
	if stored.Cluster != nil && stored.Book.GetRoster() == nil {
		return foundingRoster(stored.Cluster.Founders)
	}
	return stored.Book.GetRoster()
}

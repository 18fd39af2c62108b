package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"google.golang.org/protobuf/proto"

	"splav/cluster/clusterpb"
	"splav/replication"
	"splav/replication/replicationpb"
)

const (
	// MaxNodes bounds a cluster, in which every node watches every other.
	MaxNodes = 100
	// maxPeerAddressBytes holds the longest host name and a port.
	maxPeerAddressBytes = 260
)

func (i *Image) roster() *replicationpb.Roster { return i.membership.GetRoster() }

// adoptMembership also forgets the nodes that have left.
func (d *draft) adoptMembership(membership *clusterpb.Membership) {
	d.membership = cmp.Or(membership, d.membership)
	if roster := d.roster(); roster != nil {
		d.nodes = slices.DeleteFunc(d.nodes, func(n Node) bool { return replication.FindPeer(roster, n.ID) == nil })
	}
}

// startMembership begins the work that needs no current Image.
func (c *Cluster) startMembership() {
	c.host.AdmitWith(c.admit)
	c.tasks.Go(c.relayRoster)
	c.tasks.Go(c.operate)
}

func (c *Cluster) relayRoster() {
	var relayed *replicationpb.Roster
	for c.await(c.running, func() bool { return c.Image().roster() != relayed }) {
		relayed = c.Image().roster()
		c.host.SetRoster(relayed)
	}
}

func (c *Cluster) announcement() *clusterpb.MembershipRequest {
	return &clusterpb.MembershipRequest{Announce: &replicationpb.Peer{Member: &replicationpb.Member{Node: c.self.ID}, Address: c.host.Address()}}
}

// needsRegistering is false for a node that has been removed, which is about to stop.
func (c *Cluster) needsRegistering() bool {
	image := c.Image()
	node, _ := image.Node(c.self.ID)
	peer := replication.FindPeer(image.roster(), c.self.ID)
	return peer != nil && (!node.registeredAs(c.self) || peer.Address != c.host.Address())
}

func (c *Cluster) admit(ctx context.Context, joiner *replicationpb.Peer) (refusal string, err error) {
	if _, _, err := net.SplitHostPort(joiner.Address); err != nil || len(joiner.Address) > maxPeerAddressBytes {
		return "its peer address is not HOST:PORT", nil
	}
	if joiner.Member.GetNode() < 0 || len(joiner.Member.GetDisk()) != len(c.self.Disk) {
		return "it has no valid id", nil
	}
	reply, err := c.ask(ctx, &clusterpb.Request{Membership: &clusterpb.MembershipRequest{Join: joiner}})
	if err != nil {
		return "", err
	}
	c.host.SetRoster(c.Image().roster())
	return reply.Outcomes[0].ErrorMessage, nil
}

// members are the nodes as of an image, each with the disk that it last registered.
func (c *Cluster) members(image *Image) []*replicationpb.Peer {
	return cmp.Or(image.roster(), c.host.FoundingRoster()).Peers
}

// planMembership comes last, since the roster repeats what the change says of nodes.
func (p *planner) planMembership() {
	request := p.request.Membership
	if request == nil && (p.image.membership == nil || len(p.change.Nodes) == 0) {
		return
	}
	next := proto.CloneOf(p.image.membership)
	if next == nil {
		next = &clusterpb.Membership{Roster: &replicationpb.Roster{}}
		for _, founder := range p.placer.candidates {
			next.Roster.Peers = append(next.Roster.Peers, &replicationpb.Peer{Member: &replicationpb.Member{Node: founder.Node, Disk: founder.Disk[:]}})
		}
	}
	switch {
	case request.GetAnnounce() != nil:
		if peer := replication.FindPeer(next.Roster, request.Announce.Member.GetNode()); peer != nil {
			peer.Moved = peer.Moved || peer.Address != "" && peer.Address != request.Announce.Address
			peer.Address = request.Announce.Address
		}
	case request.GetJoin() != nil:
		p.answer([16]byte{}, p.join(next.Roster, request.Join))
	case request.GetStart() != nil:
		p.answer([16]byte{}, p.startOperation(next, request.Start))
	case request.GetCancel():
		p.answer([16]byte{}, p.cancelOperation(next))
	case request.GetStep() != nil:
		p.answer([16]byte{}, p.stepOperation(next, request.Step))
	}
	for _, node := range p.change.Nodes {
		if peer := replication.FindPeer(next.Roster, node.Id); peer != nil {
			// A node may be decommissioned before it first registers.
			node.Draining = node.Draining || request.GetAnnounce() != nil && peer.Leaving
			peer.Member.Disk, peer.Rack, peer.Leaving = node.Disk, node.Rack, node.Draining
		}
	}
	if !proto.Equal(next.Roster, p.image.roster()) {
		next.Roster.Version = p.nextVersion()
	}
	if !proto.Equal(next, p.image.membership) {
		p.change.Membership = next
	}
}

// join also readmits a member that has lost its disk. It must be at its old
// address, so that a mistyped id does not displace a node that is only down.
func (p *planner) join(roster *replicationpb.Roster, joiner *replicationpb.Peer) error {
	node := joiner.Member.Node
	if member := replication.FindPeer(roster, node); member != nil {
		switch now, _ := p.placer.candidate(node); {
		case now.Disk == idFrom(joiner.Member.Disk), !now.up && member.Address == joiner.Address:
			return nil
		case now.up:
			return fmt.Errorf("%w: the id is taken by the node that runs at %s; choose another --node-id", kerr.DuplicateBrokerRegistration, member.Address)
		}
		return fmt.Errorf("%w: the id is taken by the node at %s, which is down; choose another --node-id, or decommission that node first",
			kerr.DuplicateBrokerRegistration, member.Address)
	}
	if at := slices.IndexFunc(roster.Peers, func(other *replicationpb.Peer) bool { return other.Address == joiner.Address }); at >= 0 {
		return fmt.Errorf("%w: %s is the peer address of node %d; take that id to replace its disk, or decommission it first",
			kerr.DuplicateBrokerRegistration, joiner.Address, roster.Peers[at].Member.Node)
	}
	if len(roster.Peers) >= MaxNodes {
		return fmt.Errorf("%w: a cluster has at most %d nodes", kerr.PolicyViolation, MaxNodes)
	}
	// Those who were founded with an earlier holder of the id still have its address.
	joiner.Moved = slices.ContainsFunc(roster.Removed, func(m *replicationpb.Member) bool { return m.Node == node })
	roster.Peers = append(roster.Peers, joiner)
	slices.SortFunc(roster.Peers, func(a, b *replicationpb.Peer) int { return cmp.Compare(a.Member.Node, b.Member.Node) })
	return nil
}

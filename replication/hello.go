package replication

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	pb "splav/replication/replicationpb"
)

const (
	// A release that changes what peers say raises protocolVersion. It raises
	// oldestProtocolVersion only once no rolling upgrade from that one is offered.
	protocolVersion       = 1
	oldestProtocolVersion = 1

	// idTakenLimit outlasts a peer's belief in an earlier process of ours that hung.
	idTakenLimit = 3 * silenceLimit
)

var (
	errIDTaken   = errors.New("its id is in use by another running process")
	errNoCluster = errors.New("it has no cluster yet")
	errForeign   = errors.New("it belongs to another cluster")
)

func (h *Host) hello() *pb.Hello {
	cluster := h.identity.cluster() // The roster is set first, so it is read last.
	return &pb.Hello{
		ProtocolVersion: protocolVersion, OldestProtocolVersion: oldestProtocolVersion,
		Member: encodeMember(h.Self()), Run: h.run, Cluster: cluster, Roster: h.Roster(), Address: h.options.Address,
	}
}

// greet answers a node that calls. One that is not admitted reads the reason from the answer.
func (h *Host) greet(hello *pb.Hello) (answer *pb.Hello, admitted bool) {
	if checkProtocol(hello) != nil {
		return h.hello(), false
	}
	if hello.Join {
		return h.greetJoiner(hello), false
	}
	answer = h.hello()
	node := hello.Member.GetNode()
	if report := h.board.view().reports[node]; report != nil && report.Run != hello.Run {
		answer.IdTaken = true
		return answer, false
	}
	if answer.Cluster == nil && hello.Cluster != nil && FindPeer(hello.Roster, h.options.Node) != nil {
		h.invitation.Store(hello)
	}
	if !sameCluster(hello.Cluster, answer.Cluster) {
		return answer, false
	}
	h.hearRoster(hello.Roster)
	l := h.links()[node]
	if l == nil || wasRemoved(h.Roster(), decodeMember(hello.Member)) {
		return answer, false
	}
	h.hearAddress(node, hello.Address)
	l.greeted.wake()
	return answer, true
}

func sameCluster(a, b *pb.Cluster) bool {
	return a != nil && b != nil && a.Id == b.Id && a.Incarnation == b.Incarnation && a.Recovery == b.Recovery
}

func checkProtocol(theirs *pb.Hello) error {
	oldest := cmp.Or(theirs.OldestProtocolVersion, theirs.ProtocolVersion)
	if theirs.ProtocolVersion >= oldestProtocolVersion && oldest <= protocolVersion {
		return nil
	}
	advice := "upgrade this node"
	if theirs.ProtocolVersion < oldestProtocolVersion {
		advice = "upgrade that node first"
	}
	return fmt.Errorf("node %d speaks versions %d to %d of the peer protocol, and this release of splav %d to %d: %s",
		theirs.Member.GetNode(), oldest, theirs.ProtocolVersion, oldestProtocolVersion, protocolVersion, advice)
}

// checkNode judges an answer, whatever cluster it is from.
func (l *link) checkNode(answer *pb.Hello) error {
	if err := checkProtocol(answer); err != nil {
		return err
	}
	if node := answer.Member.GetNode(); node != l.node {
		return fmt.Errorf("%s is given as node %d, but node %d answers there", l.address(), l.node, node)
	}
	if !answer.IdTaken {
		l.takenSince.Store(nil)
		return nil
	}
	now := time.Now()
	l.takenSince.CompareAndSwap(nil, &now)
	if since := l.takenSince.Load(); since != nil && now.Sub(*since) > idTakenLimit {
		l.host.fail(fmt.Errorf("node %d refuses node %d: %w", l.node, l.host.options.Node, errIDTaken))
	}
	return errIDTaken
}

func (l *link) check(answer *pb.Hello) error {
	if err := checkProtocol(answer); err != nil {
		l.foreign.Store(true)
		l.host.failIfOutnumbered(err)
		return err
	}
	ours, theirs := l.host.identity.cluster(), answer.Cluster
	isRival := theirs.GetId() == ours.Id && theirs.Incarnation == ours.Incarnation && theirs.Recovery != ours.Recovery
	l.foreign.Store(isRival || theirs != nil && theirs.Id != ours.Id)
	switch {
	case theirs == nil:
		return errNoCluster
	case theirs.Id != ours.Id:
		l.host.failIfOutnumbered(fmt.Errorf("data directory %s belongs to cluster %s, but the peers are another cluster, %s",
			l.host.options.Dir, ours.Id, theirs.Id))
		return fmt.Errorf("%w, %s", errForeign, theirs.Id)
	case isRival:
		l.host.failIfOutnumbered(fmt.Errorf("this node and its peers were recovered separately: move %s away and start again", l.host.options.Dir))
		return errors.New("it and this node were recovered separately, so one of them must start again with an empty directory")
	case theirs.Incarnation > ours.Incarnation:
		err := fmt.Errorf("the cluster was recovered without this node, whose data is now out of date: "+
			"move %s away and start again", l.host.options.Dir)
		l.host.fail(err)
		return err
	case theirs.Incarnation < ours.Incarnation:
		return errors.New("its data is from before the cluster's recovery")
	}
	l.host.hearRoster(answer.Roster)
	if wasRemoved(l.host.Roster(), decodeMember(answer.Member)) {
		return errors.New("a node that was removed answers at its address")
	}
	return l.checkNode(answer)
}

// failIfOutnumbered decides who is in the wrong: the node that most others disagree with.
func (h *Host) failIfOutnumbered(cause error) {
	links, foreign := h.links(), 0
	for _, l := range links {
		if l.foreign.Load() {
			foreign++
		}
	}
	if foreign > len(links)/2 {
		h.fail(cause)
	}
}

package differential

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type classicMember struct {
	conn
	id       string
	instance *string
}

// classicGroup has at most two members. With more, Kafka picks a successor to the leader by chance.
type classicGroup struct {
	group
	members           []*classicMember
	generation, joins int32
}

func classicGroupScript(s *side) {
	g := &classicGroup{group: s.newGroup()}
	s.steps(60, g.admit, g.admit, g.rejoin, g.restartStatic, g.badJoin, g.sync, g.sync, g.sync, g.heartbeat, g.heartbeat, g.leave,
		g.commitAsMember, g.commitAsMember, g.commitFromOutside, g.fetchOffsets, g.fetchOffsets, g.deleteOffset, g.delete, g.describe, g.describe, g.list)
}

// joinRequest has a subscription unlike any before, which forces a rebalance.
func (g *classicGroup) joinRequest(m *classicMember) *kmsg.JoinGroupRequest {
	g.joins++
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{g.topic.name}, UserData: fmt.Append(nil, g.joins)}
	within := from(0)
	if m.instance != nil {
		within = from(5)
	}
	return &kmsg.JoinGroupRequest{
		Version: g.version(kmsg.JoinGroup, within), Group: g.id, MemberID: m.id, InstanceID: m.instance,
		SessionTimeoutMillis: 300_000, RebalanceTimeoutMillis: 300_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
}

func (g *classicGroup) admit() {
	if len(g.members) == 2 {
		return
	}
	m := &classicMember{instance: pick(g.side, nil, new(fmt.Sprint("instance", g.joins)))}
	req := g.joinRequest(m)
	if req.Version >= 4 && m.instance == nil {
		req.MemberID = start(g.side, &m.conn, "for an id", req)().MemberID
	}
	g.members = append(g.members, m)
	g.rebalance(m, req)
}

func (g *classicGroup) rejoin() {
	if len(g.members) > 0 {
		m := pick(g.side, g.members...)
		g.rebalance(m, g.joinRequest(m))
	}
}

func (g *classicGroup) restartStatic() {
	if len(g.members) == 1 && g.members[0].instance != nil {
		g.members[0].id = ""
		g.rebalance(g.members[0], g.joinRequest(g.members[0]))
	}
}

func (g *classicGroup) rebalance(first *classicMember, req *kmsg.JoinGroupRequest) {
	replies := map[*classicMember]func() *kmsg.JoinGroupResponse{first: start(g.side, &first.conn, "first", req)}
	for _, m := range g.members {
		if m != first {
			g.await("the rebalance to begin", func() bool {
				described := peek(g.side, &kmsg.DescribeGroupsRequest{Groups: []string{g.id}}).Groups[0]
				return described.State == "PreparingRebalance" && len(described.Members) == len(g.members)
			})
			g.heartbeat()
			replies[m] = start(g.side, &m.conn, "second", g.joinRequest(m))
		}
	}
	for _, m := range g.members {
		reply := replies[m]()
		g.check(kerr.ErrorForCode(reply.ErrorCode))
		m.id, g.generation = reply.MemberID, reply.Generation
	}
}

func (g *classicGroup) badJoin() {
	req := g.joinRequest(&classicMember{})
	note := pick(g.side, "short session", "long session", "unknown member", "no group", "no protocols", "other protocol", "other type")
	switch {
	case note == "short session":
		req.SessionTimeoutMillis = 1
	case note == "long session":
		req.SessionTimeoutMillis = 1 << 30
	case note == "unknown member":
		req.MemberID = "stranger"
	case note == "no group":
		req.Group = ""
	case note == "no protocols" && g.exists():
		req.Protocols = nil
	case len(g.members) == 0:
		return // an empty group takes any protocol
	case note == "other protocol":
		req.Protocols[0].Name = "other"
	default:
		req.ProtocolType = "connect"
	}
	start(g.side, g.main, note, req)()
}

// claim is who a request says it is from: mostly a member, in the present generation.
func (g *classicGroup) claim() (note, id string, instance *string, generation int32) {
	if len(g.members) == 0 || g.oneIn(10) {
		return "from a stranger", "stranger", pick(g.side, nil, new("stranger")), g.generation
	}
	switch m := pick(g.side, g.members...); g.IntN(8) {
	case 0:
		return "in another generation", m.id, m.instance, g.generation + pick[int32](g.side, -1, 1)
	case 1:
		return "under another id", "stranger", m.instance, g.generation
	default:
		return "from a member", m.id, m.instance, g.generation
	}
}

func (g *classicGroup) sync() {
	note, id, instance, generation := g.claim()
	waiting := peek(g.side, &kmsg.DescribeGroupsRequest{Groups: []string{g.id}}).Groups[0].State == "CompletingRebalance"
	if waiting && note == "from a member" {
		id, instance = g.members[0].id, g.members[0].instance // any other would wait for the leader
	}
	req := &kmsg.SyncGroupRequest{
		Group: g.id, MemberID: id, InstanceID: instance, Generation: generation,
		ProtocolType: new("consumer"), Protocol: new(pick(g.side, "range", "range", "range", "other")),
	}
	for i, m := range g.members[:g.IntN(len(g.members)+1)] {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.id, MemberAssignment: []byte{byte(i)}})
	}
	ask(g.side, note, req)
}

func (g *classicGroup) heartbeat() {
	note, id, instance, generation := g.claim()
	ask(g.side, note, &kmsg.HeartbeatRequest{Group: g.anyID(), MemberID: id, InstanceID: instance, Generation: generation})
}

func (g *classicGroup) commitAsMember() { g.commit(g.claim()) }

func (g *classicGroup) leave() {
	note, id, instance, _ := g.claim()
	ask(g.side, note, &kmsg.LeaveGroupRequest{Group: g.id, MemberID: id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: id, InstanceID: instance}}})
	g.members = slices.DeleteFunc(g.members, func(m *classicMember) bool { return m.id == id })
}

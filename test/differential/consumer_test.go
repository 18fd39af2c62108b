package differential

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type consumerMember struct {
	id       string
	instance *string
	epoch    int32
	owned    []kmsg.ConsumerGroupHeartbeatRequestTopic
}

type consumerGroup struct {
	group
	other    topic
	assignor *string
	members  []*consumerMember
	joins    int
}

func consumerGroupScript(s *side) {
	g := &consumerGroup{group: s.newGroup(), other: s.newTopic("u", 3), assignor: pick(s, nil, new("range"), new("range"), new("range"))}
	s.steps(60, g.join, g.join, g.beat, g.beat, g.beat, g.beat, g.beat, g.resubscribe, g.badBeat, g.badBeat, g.leave,
		g.commitAsMember, g.commitAsMember, g.commitFromOutside, g.fetchAsMember, g.fetchOffsets, g.deleteOffset, g.delete, g.describe, g.describe, g.list)
}

func (g *consumerGroup) request(m *consumerMember) *kmsg.ConsumerGroupHeartbeatRequest {
	req := &kmsg.ConsumerGroupHeartbeatRequest{Group: g.id, MemberID: m.id, MemberEpoch: m.epoch, InstanceID: m.instance, RebalanceTimeoutMillis: -1}
	if m.epoch == 0 {
		req.RebalanceTimeoutMillis, req.ServerAssignor, req.SubscribedTopicNames = 300_000, g.assignor, g.subscription()
	}
	if m.epoch == 0 || !g.oneIn(4) {
		req.Topics = append([]kmsg.ConsumerGroupHeartbeatRequestTopic{}, m.owned...)
	}
	return req
}

func (g *consumerGroup) subscription() []string {
	both := []string{g.topic.name, g.other.name}
	return pick(g.side, both, both, both[:1], []string{g.other.name, g.unknownTopic().name})
}

// send has the member act on the reply as a client would.
func (g *consumerGroup) send(note string, m *consumerMember, req *kmsg.ConsumerGroupHeartbeatRequest) {
	reply := ask(g.side, note, req)
	if reply.ErrorCode != 0 {
		return
	}
	if m.epoch = reply.MemberEpoch; reply.Assignment != nil {
		m.owned = nil
		for _, assigned := range reply.Assignment.Topics {
			m.owned = append(m.owned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: assigned.TopicID, Partitions: assigned.Partitions})
		}
	}
}

func (g *consumerGroup) withMember(do func(*consumerMember)) {
	if len(g.members) > 0 {
		do(pick(g.side, g.members...))
	}
}

// join keeps a group under the uniform assignor to one member: it may share partitions out in many ways.
func (g *consumerGroup) join() {
	if len(g.members) == 3 || g.assignor == nil && len(g.members) == 1 {
		return
	}
	g.joins++
	m := &consumerMember{id: fmt.Sprintf("member%03d", g.joins), instance: pick(g.side, nil, nil, new(fmt.Sprintf("instance%03d", g.joins)))}
	g.members = append(g.members, m)
	g.send("joining", m, g.request(m))
}

func (g *consumerGroup) beat() {
	g.withMember(func(m *consumerMember) { g.send("", m, g.request(m)) })
}

func (g *consumerGroup) resubscribe() {
	g.withMember(func(m *consumerMember) {
		req := g.request(m)
		req.SubscribedTopicNames = g.subscription()
		g.send("resubscribing", m, req)
	})
}

func (g *consumerGroup) badBeat() {
	m := &consumerMember{id: "stranger"}
	req := g.request(m)
	note := pick(g.side, "unknown member", "no group", "unknown assignor", "no subscription", "no time-out", "epoch ahead", "epoch behind", "instance in use")
	switch note {
	case "unknown member":
		req.MemberEpoch = 1
	case "no group":
		req.Group = ""
	case "unknown assignor":
		req.ServerAssignor = new("unknown")
	case "no subscription":
		req.SubscribedTopicNames = nil
	case "no time-out":
		req.RebalanceTimeoutMillis = -1
	default:
		if len(g.members) == 0 {
			return
		}
		member := pick(g.side, g.members...)
		if note == "instance in use" && member.instance != nil {
			req.InstanceID = member.instance
		} else if m, req = member, g.request(member); note == "epoch behind" && m.epoch > 1 {
			req.MemberEpoch--
		} else {
			req.MemberEpoch++
		}
	}
	g.send(note, m, req)
}

func (g *consumerGroup) leave() {
	g.withMember(func(m *consumerMember) {
		req := g.request(m)
		if req.MemberEpoch = -1; m.instance == nil || g.oneIn(2) {
			g.send("leaving", m, req)
			g.members = slices.DeleteFunc(g.members, func(other *consumerMember) bool { return other == m })
			return
		}
		req.MemberEpoch = -2
		g.send("leaving for a while", m, req)
		g.describe()
		*m = consumerMember{id: m.id + "b", instance: m.instance}
		g.send("returning", m, g.request(m))
	})
}

func (g *consumerGroup) commitAsMember() {
	g.withMember(func(m *consumerMember) {
		step := pick[int32](g.side, 0, 0, 0, -1, 1)
		g.commit(fmt.Sprintf("at epoch %+d", step), m.id, m.instance, m.epoch+step)
	})
}

func (g *consumerGroup) fetchAsMember() {
	g.withMember(func(m *consumerMember) {
		g.fetchOffsetsAs(new(pick(g.side, m.id, m.id, "stranger")), m.epoch+pick[int32](g.side, 0, 0, -1, 1))
	})
}

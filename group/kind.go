package group

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/group/classic"
	"splav/group/consumer"
	"splav/group/share"
)

// membership is what every kind of group does, which includes answering members of
// the classic protocol.
type membership interface {
	Join(step *coordinator.Step, request *classic.JoinRequest, room int, reply *coordinator.Reply[classic.JoinResult])
	Sync(step *coordinator.Step, request *classic.SyncRequest, room int, reply *coordinator.Reply[classic.SyncResult])
	Heartbeat(now time.Time, caller classic.Caller) error
	Leave(step *coordinator.Step, departures []classic.Departure)

	Resume(step *coordinator.Step)
	Deadline() time.Time
	Advance(step *coordinator.Step)

	Idle() bool
	Since() time.Time
	Bytes() int
	MayRead(topic string) bool
	AdmitOffsetDelete() error
}

func (g *group) members() membership {
	if g.share != nil {
		return shareMembership{g.share}
	}
	if g.consumer != nil {
		return g.consumer
	}
	return g.classic
}

// empty is weaker than Idle: a classic group may still expect members.
func (g *group) empty() bool {
	if g.share != nil {
		return g.share.Idle()
	}
	if g.consumer != nil {
		return g.consumer.Idle()
	}
	return g.classic.State() == classic.Empty
}

// needs tells whether the members read a topic, or cannot be said not to.
func (g *group) needs(topic string) bool {
	if g.consumer != nil {
		return g.consumer.MayRead(topic)
	}
	return !g.empty() && (g.classic.State() != classic.Stable || g.classic.MayRead(topic))
}

func (g *group) listing() Listing {
	if g.share != nil {
		return Listing{g.id, "share", share.ProtocolType, string(g.share.State())}
	}
	if g.consumer != nil {
		return Listing{g.id, "consumer", consumer.ProtocolType, string(g.consumer.State())}
	}
	return Listing{g.id, "classic", g.classic.ProtocolType(), string(g.classic.State())}
}

// admitCommit lets a classic member's commit count as a heartbeat.
func (g *group) admitCommit(now time.Time, request *CommitRequest) error {
	if g.share != nil {
		return fmt.Errorf("%w: group %q is a share group", kerr.GroupIDNotFound, g.id)
	}
	if g.consumer == nil {
		return g.classic.AdmitCommit(now, request.Caller)
	}
	return g.consumer.AdmitCommit(request.Caller, !request.PredatesEpochs, func(yield func(consumer.Partition) bool) {
		for _, o := range request.Offsets {
			if o.Err == nil && !yield(consumer.Partition{Topic: o.TopicID, Index: o.Partition}) {
				return
			}
		}
	})
}

func (t *table) admitFetch(query *Query) error {
	if g := t.groups[query.Group]; g != nil && g.consumer != nil && query.Member != nil {
		return g.consumer.AdmitFetch(query.Member.MemberID, query.Member.Generation)
	}
	return nil
}

// eraseMembership yields the tombstones of a group without members.
func (g *group) eraseMembership(step *coordinator.Step) {
	switch {
	case g.share != nil:
		g.share.Erase(step)
	case g.consumer != nil:
		g.consumer.Erase(step)
	default:
		step.Write(classic.Key(g.id), nil)
	}
}

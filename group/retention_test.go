package group

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/group/classic"
)

func (p *pair) stayFor(duration time.Duration, member classic.Caller) {
	p.t.Helper()
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(20 * time.Minute) {
		p.is(p.Heartbeat(p.t.Context(), "g", member), nil)
	}
}

func TestLiveGroupKeepsOffsetsOfSubscribedTopicsUntilAWeekAfterItEmpties(t *testing.T) {
	onPair(t, func(p *pair) {
		member := p.form("g", 1)[0]
		p.is(p.commit("g", member, orders(1), other(2)), nil)
		p.stayFor(week-time.Hour, member)
		equal(p, p.fetch("g", "other").Offset, 2)
		p.stayFor(2*time.Hour, member)
		equal(p, p.fetch("g", "other").Offset, NoOffset)

		p.is(p.Leave(p.t.Context(), "g", []classic.Departure{{MemberID: member.MemberID}}), nil)
		time.Sleep(week - time.Hour)
		p.failOver()
		equal(p, p.fetch("g", "orders").Offset, 1)
		time.Sleep(time.Hour)
		equal(p, p.groups(), 0)
		p.failOver()
		equal(p, p.fetch("g", "orders").Offset, NoOffset)
	})
}

func TestOffsetsWithoutMembersExpireFromTheirLastCommit(t *testing.T) {
	onPair(t, func(p *pair) {
		p.is(p.commit("g", outsider, orders(1), other(1)), nil)
		time.Sleep(week / 2)
		p.is(p.commit("g", outsider, orders(2)), nil)
		time.Sleep(week / 2)
		equal(p, p.fetch("g", "other").Offset, NoOffset)
		equal(p, p.fetch("g", "orders").Offset, 2)
		time.Sleep(week / 2)
		equal(p, p.groups(), 0)
	})
}

func TestRetentionChosenByTheClientSurvivesFailover(t *testing.T) {
	onPair(t, func(p *pair) {
		p.is(p.Commit(p.t.Context(), "g", &CommitRequest{Caller: outsider, ExpiresAfter: new(time.Hour), Offsets: []Offset{orders(1)}}), nil)
		p.failOver()
		time.Sleep(time.Hour - time.Second)
		equal(p, p.fetch("g", "orders").Offset, 1)
		time.Sleep(time.Second)
		equal(p, p.groups(), 0)
	})
}

func TestEmptyGroupWithoutOffsetsIsRemoved(t *testing.T) {
	onPair(t, func(p *pair) {
		p.form("g", 1)
		time.Sleep(30 * time.Minute)
		equal(p, p.groups(), 1)
		time.Sleep(p.config.sweepInterval)
		equal(p, p.groups(), 0)
	})
}

func TestRecreatedTopicInheritsNoOffsets(t *testing.T) {
	onPair(t, func(p *pair) {
		p.is(p.commit("g", outsider, orders(1), other(2)), nil)
		p.deleted.Store(ordersID, true)
		equal(p, p.fetch("g", "orders").Offset, NoOffset)
		p.is(p.commit("g", outsider, orders(3)), kerr.UnknownTopicOrPartition)

		// The tombstone outlasts the knowledge of the deletion.
		p.log.Announce()
		equal(p, p.fetch("g", "other").Offset, 2)
		p.deleted.Delete(ordersID)
		p.failOver()
		equal(p, p.fetch("g", "orders").Offset, NoOffset)

		p.is(p.commit("g", outsider, Offset{Topic: "orders", TopicID: [16]byte{3}, Offset: 4}), nil)
		equal(p, p.fetch("g", "orders").Offset, 4)
	})
}

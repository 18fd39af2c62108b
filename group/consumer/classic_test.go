package consumer

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/coordinator"
	"splav/group/classic"
)

// formClassic is a stable classic group in which the client has these partitions.
func (c *client) formClassic(partitions ...int32) *classic.Group {
	w, joined := c.w, coordinator.NewReply[classic.JoinResult]()
	old := classic.New("g", &classic.Config{MaxSize: plenty, UniqueID: w.newID})
	step := &coordinator.Step{Now: w.step.Now}
	old.Join(step, c.joinRequest(), plenty, joined)
	step.Now = step.Now.Add(time.Second)
	old.Advance(step)
	result, _ := joined.Sent()
	c.id, c.epoch, c.classic = result.MemberID, result.Generation, true
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "orders", Partitions: partitions}}}
	request := &classic.SyncRequest{Caller: c.caller(), Assignments: []classic.Assignment{{MemberID: c.id, Data: assignment.AppendTo(nil)}}}
	old.Sync(step, request, plenty, coordinator.NewReply[classic.SyncResult]())
	equal(w, "classic state", old.State(), classic.Stable)
	return old
}

func TestUpgradeWaitsForACooperativeRevocationUnderWay(t *testing.T) {
	w := newWorld(t, 2)
	old, modern := w.client(), w.client()
	orders := w.topics["orders"].ID
	old.owned = []Partition{{Topic: orders, Index: 0}, {Topic: orders, Index: 1}}
	var err error
	w.Group, err = Upgrade(&w.step, "g", w.config, old.formClassic(0, 99))
	w.is(err, nil)
	w.failOver()
	w.is(modern.beat(), nil)
	equal(w, "partitions taken early", len(modern.owned), 0)
	w.is(old.commit(old.owned...), nil)
	w.converge(old, modern)
	equal(w, "the old member's partition", old.owned[0].Index, 0)
	equal(w, "the new member's partition", modern.owned[0].Index, 1)
}

func TestMigrationCanBeForbidden(t *testing.T) {
	w := newWorld(t, 2)
	w.config.Migration = false
	_, err := Upgrade(&w.step, "g", w.config, w.client().formClassic(0))
	w.is(err, kerr.GroupIDNotFound)
	equal(w, "records", len(w.step.Records), 0)
	w.converge(w.client())
	w.is(w.client().rejoin(), kerr.InconsistentGroupProtocol)
}

func TestAClassicMemberThatDoesNotRejoinIsEvicted(t *testing.T) {
	w := newWorld(t, 2)
	stuck, modern := w.client(), w.client()
	stuck.classic = true
	w.converge(stuck)
	w.is(modern.beat(), nil)
	for range 2 {
		w.is(w.Heartbeat(w.step.Now, stuck.caller()), kerr.RebalanceInProgress)
		w.wait(rebalanceTimeout / 2)
	}
	w.is(w.Heartbeat(w.step.Now, stuck.caller()), kerr.UnknownMemberID)
	w.converge(modern)
	equal(w, "partitions", len(modern.owned), 2)
}

func TestAStaticMemberChangesProtocolWithoutARebalance(t *testing.T) {
	w := newWorld(t, 2)
	old, other, next := w.client(), w.client(), w.client()
	old.classic, old.instance, next.instance = true, new("static"), new("static")
	w.converge(old, other)
	w.is(next.beat(), nil)
	equal(w, "epoch", next.epoch, old.epoch)
	equal(w, "partition", next.owned[0], old.owned[0])
	w.is(old.beat(), kerr.FencedInstanceID)
}

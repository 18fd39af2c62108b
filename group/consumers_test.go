package group

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/group/classic"
	"splav/group/consumer"
	"splav/group/consumer/assignor"
	"splav/settings"
)

// testConsumerConfig has sessions that outlast the retention of offsets.
func testConsumerConfig(defaults *settings.Broker) consumer.Config {
	catalog := consumer.NewCatalog([]assignor.Topic{{ID: ordersID, Name: "orders", Partitions: 1}, {ID: otherID, Name: "other", Partitions: 1}})
	return consumerConfig(defaults.ConsumerGroups,
		func() *consumer.Catalog { return catalog },
		func(string) settings.Group { return settings.Group{SessionTimeout: 4 * week} })
}

// beat is from the member "modern" of group "g", which reads orders.
func (p *pair) beat(epoch int32) (classic.Caller, error) {
	result, err := p.ConsumerHeartbeat(p.t.Context(), "g", &consumer.HeartbeatRequest{
		MemberID: "modern", Epoch: epoch, Regex: new("ord.*"), Owned: []consumer.TopicPartitions{},
	})
	return classic.Caller{MemberID: result.MemberID, Generation: result.Epoch}, err
}

func (p *pair) mustBeat(epoch int32) classic.Caller {
	p.t.Helper()
	caller, err := p.beat(epoch)
	p.is(err, nil)
	return caller
}

func (p *pair) listsOnly(want Listing) {
	p.t.Helper()
	listings, err := p.List(p.t.Context())
	p.is(err, nil)
	equal(p, len(listings), 1)
	equal(p, listings[0], want)
}

func TestAConsumerGroupsOffsetsOutliveItsLastMember(t *testing.T) {
	onPair(t, func(p *pair) {
		p.is(p.commit("g", p.mustBeat(consumer.JoinEpoch), orders(1), other(2)), nil)
		time.Sleep(2 * week)
		equal(p, p.fetch("g", "orders").Offset, 1)
		equal(p, p.fetch("g", "other").Offset, NoOffset)

		p.mustBeat(consumer.LeaveEpoch)
		time.Sleep(week / 2)
		p.failOver()
		time.Sleep(week/2 - time.Hour)
		equal(p, p.fetch("g", "orders").Offset, 1)
		time.Sleep(2 * time.Hour)
		equal(p, p.fetch("g", "orders").Offset, NoOffset)
		p.failOver()
		equal(p, p.groups(), 0)
		equal(p, p.config.memory.used.Load(), 0)
	})
}

func TestEachChangeOfTypeSurvivesAFailover(t *testing.T) {
	onPair(t, func(p *pair) {
		p.is(p.commit("g", p.mustBeat(consumer.JoinEpoch), orders(1)), nil)
		p.mustBeat(consumer.LeaveEpoch)
		p.is(p.Join(p.t.Context(), "g", &classic.JoinRequest{SessionTimeout: time.Minute}).Err, kerr.InconsistentGroupProtocol)
		p.failOver()
		p.listsOnly(Listing{"g", "consumer", "consumer", "Empty"})

		joined := p.Join(p.t.Context(), "g", joinFor("orders"))
		old := classic.Caller{MemberID: joined.MemberID, Generation: joined.Generation}
		p.is(p.Sync(p.t.Context(), "g", &classic.SyncRequest{Caller: old}).Err, nil)
		p.failOver()
		p.listsOnly(Listing{"g", "classic", "consumer", "Stable"})

		p.mustBeat(consumer.JoinEpoch)
		p.failOver()
		p.listsOnly(Listing{"g", "consumer", "consumer", "Reconciling"})
		p.is(p.Heartbeat(p.t.Context(), "g", old), kerr.RebalanceInProgress)
		equal(p, p.fetch("g", "orders").Offset, 1)
	})
}

func TestARefusedUpgradeWritesNothing(t *testing.T) {
	onPair(t, func(p *pair) {
		joined := p.Join(p.t.Context(), "g", joinFor("orders"))
		written := len(p.log.Batches())
		p.config.consumer.MaxSize = 1
		_, err := p.beat(consumer.JoinEpoch)
		p.is(err, kerr.GroupMaxSizeReached)
		equal(p, len(p.log.Batches()), written)
		p.is(p.Heartbeat(p.t.Context(), "g", classic.Caller{MemberID: joined.MemberID, Generation: joined.Generation}), nil)
	})
}

func TestAnUpgradeAnswersTheJoinsThatWait(t *testing.T) {
	onPair(t, func(p *pair) {
		joined := make(chan classic.JoinResult)
		go func() { joined <- p.Join(p.t.Context(), "g", joinFor("orders")) }()
		time.Sleep(time.Second)
		p.mustBeat(consumer.JoinEpoch)
		p.is((<-joined).Err, kerr.RebalanceInProgress)
		p.is(p.Join(p.t.Context(), "g", joinFor("orders")).Err, nil)
	})
}

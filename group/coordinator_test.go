package group

import (
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/coordinator/coordinatortest"
	"splav/group/classic"
	"splav/settings"
)

const week = 7 * 24 * time.Hour

var (
	ordersID = [16]byte{1}
	otherID  = [16]byte{2}
	outsider = classic.Caller{Generation: -1}
)

// pair is two nodes, of which the one in Coordinator leads.
type pair struct {
	*Coordinator
	t       *testing.T
	log     *coordinatortest.Partition
	nodes   [2]*Coordinator
	deleted sync.Map
}

func onPair(t *testing.T, test func(*pair)) {
	synctest.Test(t, func(t *testing.T) {
		defaults, err := settings.NewBroker(nil)
		if err != nil {
			t.Fatal(err)
		}
		p := &pair{t: t, log: coordinatortest.New()}
		for i := range p.nodes {
			config := newConfig(defaults, func(id [16]byte) bool { _, deleted := p.deleted.Load(id); return deleted })
			config.consumer = testConsumerConfig(defaults)
			p.nodes[i] = newCoordinator(p.log.On(int32(i+1)), config, slog.New(slog.DiscardHandler))
			defer p.nodes[i].Close()
		}
		p.Coordinator = p.nodes[0]
		test(p)
	})
}

func (p *pair) failOver() {
	next := 0
	if p.Coordinator == p.nodes[0] {
		next = 1
	}
	p.Coordinator = p.nodes[next]
	p.log.Elect(int32(next + 1))
	synctest.Wait()
}

func (p *pair) is(got, want error) {
	p.t.Helper()
	if !errors.Is(got, want) {
		p.t.Fatalf("got error %v, want %v", got, want)
	}
}

func equal[T comparable](p *pair, got, want T) {
	p.t.Helper()
	if got != want {
		p.t.Fatalf("got %+v, want %+v", got, want)
	}
}

func joinFor(topic string) *classic.JoinRequest {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{topic}}
	return &classic.JoinRequest{
		SessionTimeout: 30 * time.Minute, RebalanceTimeout: time.Minute, ProtocolType: "consumer",
		Protocols: []classic.Protocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
}

// form makes a stable group whose members read orders and are assigned their own ids.
func (p *pair) form(id string, size int) []classic.Caller {
	callers := make([]classic.Caller, size)
	var members sync.WaitGroup
	for i := range callers {
		members.Go(func() {
			joined := p.Join(p.t.Context(), id, joinFor("orders"))
			callers[i] = classic.Caller{MemberID: joined.MemberID, Generation: joined.Generation}
			request := classic.SyncRequest{Caller: callers[i]}
			for _, member := range joined.Members {
				request.Assignments = append(request.Assignments, classic.Assignment{MemberID: member.MemberID, Data: []byte(member.MemberID)})
			}
			if synced := p.Sync(p.t.Context(), id, &request); synced.Err != nil || string(synced.Assignment) != joined.MemberID {
				p.t.Errorf("member %q: joined with %v, synced with %+v", joined.MemberID, joined.Err, synced)
			}
		})
	}
	members.Wait()
	return callers
}

func orders(position int64) Offset {
	return Offset{Topic: "orders", TopicID: ordersID, Offset: position}
}
func other(position int64) Offset { return Offset{Topic: "other", TopicID: otherID, Offset: position} }

// commit returns the request's error, or else its first offset's.
func (p *pair) commit(id string, caller classic.Caller, offsets ...Offset) error {
	if err := p.Commit(p.t.Context(), id, &CommitRequest{Caller: caller, Offsets: offsets}); err != nil {
		return err
	}
	return offsets[0].Err
}

func (p *pair) fetch(id, topic string) Offset {
	p.t.Helper()
	synctest.Wait()
	queries := []Query{{Group: id, Offsets: []Offset{{Topic: topic}}}}
	p.Fetch(p.t.Context(), queries)
	p.is(queries[0].Err, nil)
	return queries[0].Offsets[0]
}

func (p *pair) groups() int {
	p.t.Helper()
	synctest.Wait()
	listings, err := p.List(p.t.Context())
	p.is(err, nil)
	return len(listings)
}

func TestGroupAndOffsetsSurviveFailoverWithoutARebalance(t *testing.T) {
	onPair(t, func(p *pair) {
		members := p.form("g", 1000)
		committed := Offset{Topic: "orders", TopicID: ordersID, Offset: 7, LeaderEpoch: 3, Metadata: "note"}
		p.is(p.commit("g", members[0], committed), nil)
		p.failOver()
		equal(p, p.nodes[0].config.memory.used.Load(), 0)
		p.is(p.nodes[0].Heartbeat(p.t.Context(), "g", members[0]), kerr.NotCoordinator)
		for _, member := range members {
			p.is(p.Heartbeat(p.t.Context(), "g", member), nil)
		}
		committed.TopicID = [16]byte{} // the query named the topic
		equal(p, p.fetch("g", "orders"), committed)
		p.is(p.commit("g", members[1], orders(8)), nil)
	})
}

func TestDeposedCoordinatorServesNoOffsets(t *testing.T) {
	onPair(t, func(p *pair) {
		p.is(p.commit("g", outsider, orders(1)), nil)
		p.log.Usurp(2)
		queries := []Query{{Group: "g", All: true}}
		p.Fetch(p.t.Context(), queries)
		p.is(queries[0].Err, kerr.NotCoordinator)
		p.is(p.commit("g", outsider, orders(2)), kerr.NotCoordinator)
		p.failOver()
		equal(p, p.fetch("g", "orders").Offset, 1)
	})
}

func TestAssignmentIsNotHandedOutUnlessStored(t *testing.T) {
	onPair(t, func(p *pair) {
		joined := p.Join(p.t.Context(), "g", joinFor("orders"))
		caller := classic.Caller{MemberID: joined.MemberID, Generation: joined.Generation}
		p.log.RefuseNext(kerr.NotLeaderForPartition)
		p.is(p.Sync(p.t.Context(), "g", &classic.SyncRequest{Caller: caller}).Err, kerr.NotCoordinator)
		p.is(p.Heartbeat(p.t.Context(), "g", caller), kerr.UnknownMemberID)
	})
}

func TestRefusedRequestsCreateNoGroup(t *testing.T) {
	onPair(t, func(p *pair) {
		tooLong := orders(1)
		tooLong.Metadata = strings.Repeat("x", 4097)
		p.is(p.commit("g", outsider, tooLong), kerr.OffsetMetadataTooLarge)
		p.is(p.commit("g", classic.Caller{Generation: 1}, orders(1)), kerr.GroupIDNotFound)
		longest := strings.Repeat("x", classic.MaxNameBytes)
		p.is(p.commit(longest+"x", outsider, orders(1)), kerr.InvalidGroupID)
		p.is(p.commit(longest, outsider, make([]Offset, 10_000)...), kerr.InvalidCommitOffsetSize)
		p.is(p.Join(p.t.Context(), "", joinFor("orders")).Err, kerr.InvalidGroupID)
		p.is(p.Join(p.t.Context(), "g", &classic.JoinRequest{SessionTimeout: time.Minute}).Err, kerr.InconsistentGroupProtocol)
		equal(p, p.fetch("g", "orders"), Offset{Topic: "orders", Offset: NoOffset, LeaderEpoch: NoOffset})
		equal(p, p.groups(), 0)
		equal(p, len(p.log.Batches()), 0)
	})
}

func TestFullNodeRefusesOnlyWhatIsNew(t *testing.T) {
	onPair(t, func(p *pair) {
		p.config.memory.limit = 64 << 10
		count := 0
		for ; count < 1000 && p.commit(strconv.Itoa(count), outsider, orders(1)) == nil; count++ {
		}
		p.is(p.commit("new", outsider, orders(1)), kerr.InvalidCommitOffsetSize)
		equal(p, p.groups(), count)
		p.is(p.commit("0", outsider, orders(2)), nil)
		large := joinFor(strings.Repeat("x", 2000))
		p.is(p.Join(p.t.Context(), "new", large).Err, kerr.GroupMaxSizeReached)
		p.is(errors.Join(p.Delete(p.t.Context(), []string{"0", "1", "2"})...), nil)
		p.is(p.Join(p.t.Context(), "new", large).Err, nil)
	})
}

func TestDeletes(t *testing.T) {
	onPair(t, func(p *pair) {
		member := p.form("g", 1)[0]
		p.is(p.commit("g", member, orders(1), other(2)), nil)
		errs := p.Delete(p.t.Context(), []string{"g", "missing"})
		p.is(errs[0], kerr.NonEmptyGroup)
		p.is(errs[1], kerr.GroupIDNotFound)

		offsets := []Offset{orders(0), other(0)}
		p.is(p.DeleteOffsets(p.t.Context(), "g", offsets), nil)
		p.is(offsets[0].Err, kerr.GroupSubscribedToTopic)
		p.is(offsets[1].Err, nil)
		p.failOver()
		equal(p, p.fetch("g", "orders").Offset, 1)
		equal(p, p.fetch("g", "other").Offset, NoOffset)

		p.is(p.Leave(p.t.Context(), "g", []classic.Departure{{MemberID: member.MemberID}}), nil)
		p.is(p.Delete(p.t.Context(), []string{"g"})[0], nil)
		p.failOver()
		equal(p, p.groups(), 0)

		worker := joinFor("orders")
		worker.ProtocolType = "connect"
		p.is(p.Join(p.t.Context(), "workers", worker).Err, nil)
		p.is(p.DeleteOffsets(p.t.Context(), "workers", nil), kerr.NonEmptyGroup)
	})
}

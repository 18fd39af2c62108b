package consumer

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAHeartbeatWithNothingNewWritesAndAllocatesNothing(t *testing.T) {
	w := newWorld(t, 100)
	a, b := w.client(), w.client()
	w.converge(a, b)
	written, request := len(w.step.Records), a.quiet(a.epoch)
	allocations := testing.AllocsPerRun(10, func() {
		result, err := w.ConsumerHeartbeat(&w.step, request, 0)
		if err != nil || result.Assignment != nil {
			t.Fatalf("got %+v, %v", result, err)
		}
	})
	equal(w, "allocations", allocations, 0)
	w.setTopic("unrelated", 1)
	w.converge(a, b)
	equal(w, "records", len(w.step.Records), written)
}

func TestALargeGroupWritesInProportionToWhatMoves(t *testing.T) {
	const members, partitions = 1000, 10_000
	w := newWorld(t, partitions)
	w.timing.AssignmentInterval = time.Second
	var clients []*client
	for range members {
		clients = append(clients, w.client())
		w.is(clients[len(clients)-1].beat(), nil)
		w.wait(3 * time.Millisecond)
	}
	equal(w, "a waiting member's interval", clients[members-1].interval, waitingInterval)
	w.converge(clients...)
	equal(w, "a settled member's interval", clients[members-1].interval, w.timing.HeartbeatInterval)
	bytes := 0
	for _, record := range w.step.Records {
		bytes += len(record.Key) + len(record.Value)
	}
	if len(w.step.Records) > 10*members || bytes > 1<<20 || len(w.step.Notes) > 5 {
		t.Fatalf("forming took %d records, %d bytes and %d assignments", len(w.step.Records), bytes, len(w.step.Notes))
	}

	written := len(w.step.Records)
	w.converge(append(clients, w.client())...)
	if written = len(w.step.Records) - written; written > 50 {
		t.Fatalf("one more member took %d records", written)
	}
}

func TestEpochsThatWereNotStoredSurviveAFailover(t *testing.T) {
	w := newWorld(t, 1)
	owner, second, third := w.client(), w.client(), w.client()
	w.converge(owner)
	w.converge(owner, second)
	w.is(third.beat(), nil)
	w.failOver()
	written := len(w.step.Records)
	w.is(owner.commit(owner.owned...), nil)
	w.is(w.AdmitFetch(owner.id, owner.epoch), nil)
	_, err := w.send(owner.quiet(third.epoch + 1))
	w.is(err, kerr.FencedMemberEpoch)
	w.converge(owner, second, third)
	equal(w, "epoch", owner.epoch, third.epoch)
	equal(w, "records", len(w.step.Records), written)
	_, err = w.send(owner.quiet(owner.epoch - 2))
	w.is(err, kerr.FencedMemberEpoch)
}

func TestASilentMemberIsEvicted(t *testing.T) {
	w := newWorld(t, 2)
	a, silent := w.client(), w.client()
	w.converge(a, silent)
	w.wait(sessionTimeout - 1)
	w.converge(a)
	equal(w, "partitions", len(a.owned), 1)
	w.wait(1)
	w.converge(a)
	equal(w, "partitions", len(a.owned), 2)
	w.is(silent.beat(), kerr.UnknownMemberID)
	w.wait(sessionTimeout)
	equal(w, "state", w.State(), Empty)
	equal(w, "bytes", w.Bytes(), 0)
	equal(w, "empty since", w.load(0).Since().UnixMilli(), w.step.Now.UnixMilli())
}

func TestHeartbeatsDoNotExtendTheTimeToRevoke(t *testing.T) {
	w := newWorld(t, 2)
	stuck, b := w.client(), w.client()
	w.converge(stuck)
	w.is(b.beat(), nil)
	w.is(stuck.beat(), nil)
	w.failOver()
	w.wait(rebalanceTimeout - 1)
	_, err := w.send(stuck.quiet(stuck.epoch))
	w.is(err, nil)
	w.is(b.beat(), nil)
	equal(w, "partitions before the time-out", len(b.owned), 0)
	w.wait(1)
	w.converge(b)
	equal(w, "partitions", len(b.owned), 2)
	w.is(stuck.commit(), kerr.UnknownMemberID)
}

func TestAPausedStaticMemberKeepsItsPartitionsForOneSession(t *testing.T) {
	w := newWorld(t, 2)
	static, other := w.client(), w.client()
	static.instance = new("static")
	w.converge(static, other)
	_, err := w.send(static.quiet(PauseEpoch))
	w.is(err, nil)
	w.failOver()
	w.is(static.beat(), kerr.FencedMemberEpoch)
	w.wait(sessionTimeout - 1)
	w.is(other.beat(), nil)
	equal(w, "partitions", len(other.owned), 1)
	w.wait(1)
	w.converge(other)
	equal(w, "partitions", len(other.owned), 2)
}

func TestAnUnsubscribedTopicIsRevokedBeforeTheNextAssignment(t *testing.T) {
	w := newWorld(t, 2)
	w.timing.AssignmentInterval = time.Second
	a, b := w.client(), w.client()
	w.converge(a, b)
	w.is(w.client().beat(), nil)
	a.topics = nil
	w.is(a.beat(), nil)
	equal(w, "state", w.State(), Assigning)
	equal(w, "partitions", len(a.owned), 0)
}

func TestTopicsThatChangedDuringAFailoverAreNoticed(t *testing.T) {
	w := newWorld(t, 1)
	a := w.client()
	a.topics, a.regex = nil, `ord\Qers`
	w.converge(a)
	w.setTopic("orders", 0)
	w.setTopic("orders", 3)
	w.setTopic("reorders", 1)
	w.failOver()
	equal(w, "reads orders", w.MayRead("orders"), true)
	equal(w, "reads reorders", w.MayRead("reorders"), false)
	w.converge(a)
	equal(w, "partitions", len(a.owned), 3)
	equal(w, "topic", a.owned[0].Topic, w.topics["orders"].ID)
}

func TestLimitsRefuseWithoutAChange(t *testing.T) {
	w := newWorld(t, 2)
	a := w.client()
	w.converge(a)
	written, long := len(w.step.Records), strings.Repeat("x", MaxNameBytes+1)
	for want, spoil := range map[error][]func(*client){
		kerr.InvalidRequest:           {func(c *client) { c.id = long }, func(c *client) { c.topics = []string{long} }},
		kerr.InvalidRegularExpression: {func(c *client) { c.regex = long }, func(c *client) { c.regex = strings.Repeat("a{999}", 9) }},
	} {
		for _, spoil := range spoil {
			c := w.client()
			spoil(c)
			w.is(c.beat(), want)
		}
	}
	_, err := w.ConsumerHeartbeat(&w.step, w.client().request(), 100)
	w.is(err, kerr.GroupMaxSizeReached)
	w.memberBytes += MaxMemberBytes
	w.is(w.client().beat(), kerr.GroupMaxSizeReached)
	w.memberBytes -= MaxMemberBytes
	w.config.MaxSize = 1
	w.is(w.client().beat(), kerr.GroupMaxSizeReached)
	_, err = w.ConsumerHeartbeat(&w.step, a.request(), -1)
	w.is(err, nil)
	equal(w, "records", len(w.step.Records), written)
}

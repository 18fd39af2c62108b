package classic

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
)

func TestSilentMemberIsEvictedAtItsSessionTimeout(t *testing.T) {
	s := newScene(t)
	a, b := s.client("a"), s.client("b")
	s.stable(a, b)
	s.passAlive(sessionTimeout-1, b)
	s.is(b.heartbeat(), nil)
	s.pass(1)
	s.is(b.heartbeat(), kerr.RebalanceInProgress)
	s.is(a.commit(), kerr.UnknownMemberID)
	equal(s, strings.Contains(s.reasons()[1], "session time-out"), true)
	s.finish(b.join())
}

func TestCommitsKeepASessionAlive(t *testing.T) {
	s := newScene(t)
	a := s.client("a")
	s.stable(a)
	for range 3 {
		s.pass(sessionTimeout - 1)
		s.is(a.commit(), nil)
	}
}

func TestMemberThatHeartbeatsButDoesNotRejoinIsEvictedAndFenced(t *testing.T) {
	s := newScene(t)
	slow, b := s.client("slow"), s.client("b")
	s.stable(slow, b)
	stale := b.caller()
	c := s.client("c").join()
	b.join()
	s.passAlive(pollInterval-1, slow)
	equal(s, b.waiting(), true) // far beyond its session time-out
	s.pass(1)
	s.finish(b, c)
	s.is(slow.commit(), kerr.UnknownMemberID)
	s.is(s.group.AdmitCommit(s.step.Now, stale), kerr.IllegalGeneration)
	s.is(s.group.AdmitCommit(s.step.Now, Caller{Generation: -1}), kerr.UnknownMemberID)
}

func TestMemberThatDoesNotSyncIsEvicted(t *testing.T) {
	for _, idler := range []int{0, 1} {
		s := newScene(t)
		clients := []*client{s.client("leader").join(), s.client("follower").join()}
		s.pass(2 * initialDelay)
		for _, c := range clients {
			c.joined()
		}
		other := clients[1-idler].sync()
		s.passAlive(pollInterval-1, clients...)
		s.is(clients[idler].heartbeat(), nil)
		s.pass(1)
		s.is(clients[idler].commit(), kerr.UnknownMemberID)
		s.is(other.heartbeat(), kerr.RebalanceInProgress)
		s.finish(other.join())
	}
}

func TestNewMemberWaitsAtMostFiveMinutes(t *testing.T) {
	s := newScene(t)
	a := s.client("a")
	a.request.RebalanceTimeout = time.Hour
	s.stable(a)
	b := s.client("b").join()
	s.passAlive(newMemberTimeout, a)
	s.is(b.joined().Err, kerr.UnknownMemberID)
}

func TestSyncRefusals(t *testing.T) {
	s := newScene(t)
	a := s.client("a").join()
	s.pass(initialDelay)
	a.joined()

	reply := coordinator.NewReply[SyncResult]()
	s.group.Sync(s.step, &SyncRequest{Caller: a.caller(), Protocol: new("other")}, 0, reply)
	result, _ := reply.Sent()
	s.is(result.Err, kerr.InconsistentGroupProtocol)

	s.is(a.sync(Assignment{a.request.MemberID, make([]byte, MaxAssignmentBytes+1)}).synced().Err, kerr.MessageTooLarge)
	equal(s, len(s.step.Records), 0)
	s.finish(a.join())
	a.generation--
	s.is(a.sync().synced().Err, kerr.IllegalGeneration)
}

func TestLastMemberLeavingStoresAnEmptyGroupWithNoDeadline(t *testing.T) {
	s := newScene(t)
	a := s.client("a")
	s.stable(a)
	s.is(s.leave(Departure{MemberID: a.request.MemberID}), nil)
	equal(s, s.group.Deadline().IsZero(), true)
	equal(s, s.group.Bytes(), 0)
	s.failOver()
	equal(s, s.group.State(), Empty)
	s.is(s.group.AdmitCommit(s.step.Now, Caller{Generation: -1}), nil)
	b := s.client("b")
	s.stable(b)
	equal(s, b.generation, 3)
}

func TestRestoredMembersGetAWholeSession(t *testing.T) {
	s := newScene(t)
	a, b := s.client("a"), s.client("b")
	s.stable(a, b)
	s.step.Now = s.step.Now.Add(time.Hour)
	s.failOver()
	s.pass(sessionTimeout - 1)
	s.is(a.commit(), nil)
	equal(s, string(a.sync().synced().Assignment), "a")
	s.pass(1)
	s.is(b.heartbeat(), kerr.UnknownMemberID)
}

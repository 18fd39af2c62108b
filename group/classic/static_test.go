package classic

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestStaticMemberRestartsWithoutARebalanceAndFencesItsOldSelf(t *testing.T) {
	s := newScene(t)
	a, old := s.static("a"), s.static("b")
	s.stable(a, old)
	b := s.static("b").join()
	equal(s, b.joined().Generation, 1)
	equal(s, b.request.MemberID != old.request.MemberID, true)
	for range 2 {
		equal(s, string(b.sync().synced().Assignment), "b")
		s.is(a.heartbeat(), nil)
		s.is(old.heartbeat(), kerr.FencedInstanceID)
		s.is(old.commit(), kerr.FencedInstanceID)
		s.is(old.sync().synced().Err, kerr.FencedInstanceID)
		s.is(s.leave(Departure{MemberID: old.request.MemberID, InstanceID: new("b")}), kerr.FencedInstanceID)
		s.failOver()
	}
	s.is(old.join().joined().Err, kerr.FencedInstanceID)
	equal(s, len(s.reasons()), 1)
}

func TestRestartedStaticLeaderDoesNotAssign(t *testing.T) {
	s := newScene(t)
	a := s.static("a")
	s.stable(a, s.static("b"))

	older := s.static("a").join().joined()
	equal(s, older.Leader, a.request.MemberID)
	equal(s, len(older.Members), 0)

	newer := s.static("a")
	newer.request.CanSkipAssignment = true
	result := newer.join().joined()
	equal(s, result.Leader, result.MemberID)
	equal(s, result.SkipAssignment, true)
	equal(s, len(result.Members), 2)
	equal(s, s.group.State(), Stable)
}

func TestStaticRestartRebalancesIfTheProtocolWouldChange(t *testing.T) {
	s := newScene(t)
	a := s.static("a", "sticky", "range")
	s.stable(a, s.static("b", "range"))
	b := s.static("b", "sticky", "range").join()
	equal(s, a.join().joined().Protocol, "sticky")
	s.finish(a, b)
}

func TestStaticRestartWhileTheLeaderAssignsRebalances(t *testing.T) {
	s := newScene(t)
	a, old := s.static("a").join(), s.static("b").join()
	s.pass(2 * initialDelay)
	a.joined()
	old.joined()
	old.sync()
	b := s.static("b").join()
	s.is(old.synced().Err, kerr.FencedInstanceID)
	s.is(a.sync().synced().Err, kerr.RebalanceInProgress)
	s.finish(a.join(), b)
}

func TestAbsentStaticMemberKeepsItsPlaceButNotTheLead(t *testing.T) {
	s := newScene(t)
	a := s.static("a")
	s.stable(a)
	b := s.client("b").join()
	s.passAlive(pollInterval, a)
	result := b.joined()
	equal(s, result.Leader, result.MemberID)
	equal(s, len(result.Members), 2)
}

func TestOperatorRemovesAStaticMemberByInstanceID(t *testing.T) {
	s := newScene(t)
	s.stable(s.static("a"))
	s.is(s.leave(Departure{InstanceID: new("x")}), kerr.UnknownMemberID)
	equal(s, s.group.State(), Stable)
	s.is(s.leave(Departure{InstanceID: new("a")}), nil)
	equal(s, s.group.State(), Empty)
}

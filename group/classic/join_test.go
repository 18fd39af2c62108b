package classic

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
)

func TestFirstRebalanceWaitsWhileMembersKeepArriving(t *testing.T) {
	s := newScene(t)
	a := s.client("a").join()
	s.pass(initialDelay - 1)
	b := s.client("b").join()
	s.pass(initialDelay)
	equal(s, a.waiting(), true)
	s.pass(1)
	equal(s, len(a.joined().Members), 2)
	equal(s, len(b.joined().Members), 0)
	equal(s, b.joined().Leader, a.request.MemberID)
	equal(s, b.generation, 1)
	equal(s, len(s.reasons()), 1)
}

func TestFirstRebalanceEndsAtTheRebalanceTimeout(t *testing.T) {
	s := newScene(t)
	first := s.client("first").join()
	for i := range int(pollInterval / time.Second) {
		equal(s, first.waiting(), true)
		s.client(strconv.Itoa(i)).join()
		s.pass(time.Second)
	}
	s.is(first.joined().Err, nil)
}

func TestPendingMemberHoldsTheRebalanceUntilItJoinsLeavesOrTimesOut(t *testing.T) {
	for name, test := range map[string]struct {
		then    func(*scene, *client)
		members int
	}{
		"joins":     {func(_ *scene, c *client) { c.join() }, 2},
		"leaves":    {func(s *scene, c *client) { s.is(s.leave(Departure{MemberID: c.request.MemberID}), nil) }, 1},
		"times out": {func(s *scene, _ *client) { s.pass(sessionTimeout) }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			a, b := s.client("a"), s.client("b")
			s.stable(a)
			b.request.NeedsMemberID = true
			s.is(b.join().joined().Err, kerr.MemberIDRequired)
			s.is(a.heartbeat(), nil)
			equal(s, a.join().waiting(), true)
			test.then(s, b)
			equal(s, len(a.joined().Members), test.members)
		})
	}
}

func TestProtocolIsTheMostPreferredOfThoseAllOffer(t *testing.T) {
	for want, offers := range map[string][][]string{
		"common":   {{"x", "common"}, {"x", "common"}, {"common"}},
		"majority": {{"x", "majority"}, {"majority", "x"}, {"majority", "x"}},
		"senior":   {{"senior", "x"}, {"x", "senior"}},
		"repeated": {{"repeated", "repeated"}, {"x", "repeated"}},
	} {
		s := newScene(t)
		var clients []*client
		for i, offered := range offers {
			clients = append(clients, s.client(strconv.Itoa(i), offered...))
		}
		s.stable(clients...)
		equal(s, clients[0].joined().Protocol, want)
	}
}

func TestRefusedJoinsLeaveTheGroupAlone(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*JoinRequest)
		want   error
	}{
		"other type":       {func(r *JoinRequest) { r.ProtocolType = "connect" }, kerr.InconsistentGroupProtocol},
		"other protocol":   {func(r *JoinRequest) { r.Protocols[0].Name = "sticky" }, kerr.InconsistentGroupProtocol},
		"no protocol":      {func(r *JoinRequest) { r.Protocols = nil }, kerr.InconsistentGroupProtocol},
		"invented id":      {func(r *JoinRequest) { r.MemberID = "x" }, kerr.UnknownMemberID},
		"unknown instance": {func(r *JoinRequest) { r.MemberID, r.InstanceID = "a-1", new("x") }, kerr.UnknownMemberID},
		"too large":        {func(r *JoinRequest) { r.Protocols[0].Metadata = make([]byte, MaxMemberBytes) }, kerr.GroupMaxSizeReached},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			a, b := s.client("a"), s.client("b")
			s.stable(a)
			test.change(&b.request)
			s.is(b.join().joined().Err, test.want)
			s.is(a.heartbeat(), nil)
		})
	}
}

func TestValidateBoundsARequest(t *testing.T) {
	s := newScene(t)
	for _, test := range []struct {
		request JoinRequest
		want    error
	}{
		{JoinRequest{SessionTimeout: time.Second}, nil},
		{JoinRequest{SessionTimeout: time.Hour}, nil},
		{JoinRequest{SessionTimeout: time.Second - 1}, kerr.InvalidSessionTimeout},
		{JoinRequest{SessionTimeout: time.Hour + 1}, kerr.InvalidSessionTimeout},
		{JoinRequest{SessionTimeout: time.Hour, Protocols: make([]Protocol, MaxProtocols+1)}, kerr.InvalidRequest},
		{JoinRequest{SessionTimeout: time.Hour, InstanceID: new(strings.Repeat("x", MaxNameBytes+1))}, kerr.InvalidRequest},
	} {
		s.is(test.request.Validate(s.group.config), test.want)
	}
}

func TestRejoinRebalancesOnlyForTheLeaderOrANewSubscription(t *testing.T) {
	s := newScene(t)
	a, b := s.client("a"), s.client("b")
	s.stable(a, b)
	equal(s, b.join().joined().Generation, 1)
	s.is(a.heartbeat(), nil)

	// A cooperative member rejoins like this after giving partitions up.
	b.request.Protocols[0].Metadata = subscribe("orders", "refunds")
	equal(s, b.join().waiting(), true)
	s.is(a.heartbeat(), kerr.RebalanceInProgress)
	s.is(a.commit(), nil)
	equal(s, a.join().joined().Generation, 2)
	equal(s, len(a.join().joined().Members), 2) // the reply was lost
	s.is(a.commit(), kerr.RebalanceInProgress)
	s.finish(a, b)
	equal(s, s.group.MayRead("refunds"), true)
	equal(s, s.group.MayRead("other"), false)

	equal(s, a.join().waiting(), true)
	equal(s, strings.Join(s.reasons(), "; "),
		"a member joined; a member changed its subscription or owned partitions; the leader asked for it")
}

func TestMaxSize(t *testing.T) {
	s := newScene(t)
	s.group.config.MaxSize = 2
	a, b := s.client("a"), s.client("b")
	s.stable(a, b)
	s.is(s.client("c").join().joined().Err, kerr.GroupMaxSizeReached)

	s.group.config.MaxSize = 1
	s.failOver()
	s.is(b.heartbeat(), kerr.RebalanceInProgress)
	b.join()
	s.is(a.join().joined().Err, kerr.GroupMaxSizeReached)
	s.finish(b)
}

func TestTheLargestGroupFitsOneBatch(t *testing.T) {
	s := newScene(t)
	var members []*client
	for {
		c := s.static(strconv.Itoa(len(members)))
		c.request.Protocols[0].Metadata = make([]byte, 16<<10)
		if !c.join().waiting() {
			s.is(c.joined().Err, kerr.GroupMaxSizeReached)
			break
		}
		members = append(members, c)
	}
	equal(s, len(members) > 1000, true)
	s.pass(2 * initialDelay)
	leader := members[0].joined().MemberID
	s.is(members[0].sync(Assignment{leader, make([]byte, MaxAssignmentBytes)}).synced().Err, nil)
	record := s.step.Records[0]
	equal(s, len(record.Key)+len(record.Value)+coordinator.RecordOverheadBytes <= coordinator.MaxAtomicBytes, true)
}

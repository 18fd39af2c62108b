package classic

import (
	"fmt"
	"testing"
)

func TestHistoryNamesTheMemberBehindEachRebalance(t *testing.T) {
	s := newScene(t)
	slow, silent := s.client("slow"), s.client("silent")
	s.stable(slow, silent)
	s.passAlive(sessionTimeout, slow)
	late := s.client("late").join()
	s.passAlive(pollInterval, slow)
	s.finish(late)
	s.is(s.leave(Departure{MemberID: late.caller().MemberID, Reason: "consumer poll timeout has expired."}), nil)

	var got string
	for _, e := range s.group.History().Events() {
		got += fmt.Sprintln(e.Client, e.Cause, e.Started)
	}
	equal(s, got, "slow joined true\nsilent session_timeout true\nslow poll_timeout false\nlate poll_timeout true\n")
}

package consumer

import (
	"fmt"
	"strings"
	"testing"
)

func TestHistoryAndLogNameTheMemberBehindEachRebalance(t *testing.T) {
	w := newWorld(t, 2)
	stuck, b := w.client(), w.client()
	w.converge(stuck)
	w.is(b.beat(), nil)
	w.is(stuck.beat(), nil)
	w.wait(rebalanceTimeout)
	w.converge(b)
	w.setTopic("orders", 3)
	w.converge(b)
	w.wait(sessionTimeout)

	var got string
	for _, e := range w.History().Events() {
		got += fmt.Sprintf("%s:%s ", e.Cause, e.Member)
	}
	equal(w, "history", got, fmt.Sprintf("joined:%[1]s joined:%[2]s poll_timeout:%[1]s subscription: session_timeout:%[2]s ", stuck.id, b.id))
	for _, cause := range []string{"joined", "poll_timeout", "subscription", "session_timeout"} {
		equal(w, cause+" is logged", strings.Contains(fmt.Sprint(w.step.Notes), "cause="+cause), true)
	}
}

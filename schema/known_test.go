package schema

import (
	"testing"
	"time"
)

func TestOneRecheckFindsAMissedDelete(t *testing.T) {
	b, now := newTestbed(t), time.Now()
	var known knownIDs
	learn := func(id int32) { known.set(id, new(knownID), b.want(0, Request{Op: GetID, ID: id}).Stamp, 0) }
	learn(b.want(0, register("kept", "a")).Version.ID)
	learn(b.want(0, register("gone", "b")).Version.ID)
	first, firstDue, _ := known.get(1, now)
	second, secondDue, _ := known.get(2, now)
	if first == nil || second == nil || !firstDue || secondDue {
		t.Fatalf("known: %v and %v; due: %t and %t", first, second, firstDue, secondDue)
	}
	b.want(0, Request{Op: DeleteSubject, Subject: "gone"})
	b.want(0, Request{Op: DeleteSubject, Subject: "gone", Permanent: true})
	learn(1)
	if stale, _, _ := known.get(2, now); stale != nil {
		t.Error("the deleted id is still known")
	}
}

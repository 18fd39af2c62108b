package settings

import (
	"slices"
	"testing"
)

func TestSuperUsersAreSeparatedBySemicolons(t *testing.T) {
	b, err := NewBroker(map[string]string{"super.users": " User:alice; User:CN=bob,O=Shop;"})
	if err != nil || !slices.Equal(b.Access.SuperUsers, []string{"User:alice", "User:CN=bob,O=Shop"}) {
		t.Fatalf("got %+v, %v", b, err)
	}
	for _, mistaken := range []string{"alice", "User:alice, User:bob"} {
		if _, err := NewBroker(map[string]string{"super.users": mistaken}); err == nil {
			t.Errorf("%q was accepted", mistaken)
		}
	}
}

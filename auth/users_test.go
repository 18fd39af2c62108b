package auth_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/auth"
	"splav/auth/authtest"
)

func credential(t *testing.T, mechanism auth.Mechanism, password string) auth.Credential {
	c, err := auth.NewCredential(mechanism, password, auth.MinIterations)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func alterUser(t *testing.T, users *auth.Users, change auth.UserChange) error {
	return users.Alter(t.Context(), []auth.UserChange{change})[0]
}

func logsIn(users *auth.Users, name string, mechanism auth.Mechanism, password string) bool {
	verifier, found := users.Verifier(name, mechanism)
	return found && verifier.Matches(password)
}

func TestAUserLastsWhileItHasAVerifier(t *testing.T) {
	tables := new(authtest.Tables)
	users, set := auth.NewUsers(tables), []auth.Credential{credential(t, auth.SHA512, "one"), credential(t, auth.SHA256, "two")}
	if err := alterUser(t, users, auth.UserChange{Name: "alice", Set: set}); err != nil {
		t.Fatal(err)
	}
	if !logsIn(users, "alice", auth.SHA512, "one") || logsIn(users, "alice", auth.SHA256, "one") {
		t.Error("each mechanism should have its own password")
	}
	if stored, _ := tables.Table("users").Get("alice"); len(stored) == 0 || bytes.Contains(stored, set[0].SaltedPassword) {
		t.Error("the salted password is enough to log in, and must not be stored")
	}
	for left, mechanism := range []auth.Mechanism{auth.SHA256, auth.SHA512} {
		if err := alterUser(t, users, auth.UserChange{Name: "alice", Delete: []auth.Mechanism{mechanism}}); err != nil || len(users.List()) != 1-left {
			t.Errorf("deleting %s: %v, and %d users remain", mechanism, err, len(users.List()))
		}
	}
}

func TestABadChangeLeavesTheUserAsItWas(t *testing.T) {
	good := credential(t, auth.SHA256, "secret")
	for what, test := range map[string]struct {
		spoil func(*auth.UserChange)
		want  error
	}{
		"no name":         {func(c *auth.UserChange) { c.Name = "" }, kerr.UnacceptableCredential},
		"a long name":     {func(c *auth.UserChange) { c.Name = strings.Repeat("x", auth.MaxUserNameBytes+1) }, kerr.UnacceptableCredential},
		"a line break":    {func(c *auth.UserChange) { c.Name = "a\nb" }, kerr.UnacceptableCredential},
		"ANONYMOUS":       {func(c *auth.UserChange) { c.Name = "ANONYMOUS" }, kerr.UnacceptableCredential},
		"many iterations": {func(c *auth.UserChange) { c.Set[0].Iterations = auth.MaxIterations + 1 }, kerr.UnacceptableCredential},
		"no salt":         {func(c *auth.UserChange) { c.Set[0].Salt = nil }, kerr.UnacceptableCredential},
		"another hash":    {func(c *auth.UserChange) { c.Set[0].Mechanism = auth.SHA512 }, kerr.UnacceptableCredential},
		"mechanism 3":     {func(c *auth.UserChange) { c.Set[0].Mechanism = 3 }, kerr.UnsupportedSaslMechanism},
		"a repeat":        {func(c *auth.UserChange) { c.Set = append(c.Set, good) }, kerr.DuplicateResource},
		"what it lacks":   {func(c *auth.UserChange) { c.Delete = []auth.Mechanism{auth.SHA512} }, kerr.ResourceNotFound},
	} {
		users, change := auth.NewUsers(new(authtest.Tables)), auth.UserChange{Name: "alice", Set: []auth.Credential{good}}
		test.spoil(&change)
		if err := alterUser(t, users, change); !errors.Is(err, test.want) || len(users.List()) > 0 {
			t.Errorf("%s: got %v and %d users, want %v", what, err, len(users.List()), test.want)
		}
	}
}

func TestTheFirstAdminIsMadeOnce(t *testing.T) {
	users := auth.NewUsers(new(authtest.Tables))
	set := func(password string) error {
		return alterUser(t, users, auth.UserChange{Name: "admin", Set: []auth.Credential{credential(t, auth.SHA256, password)}})
	}
	// Anyone could have made this one while authentication was off.
	if err := errors.Join(set("planted"), users.EnsureAdmin(t.Context(), "admin", "first")); err != nil || !logsIn(users, "admin", auth.SHA256, "first") {
		t.Fatalf("an ordinary user of that name was kept (%v)", err)
	}
	err := errors.Join(set("changed"), users.EnsureAdmin(t.Context(), "admin", "first"))
	if admin, _ := users.Find("admin"); err != nil || !admin.Super || !logsIn(users, "admin", auth.SHA256, "changed") {
		t.Errorf("a restart undid a change of password (%v)", err)
	}
}

package auth_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"splav/auth"
	"splav/auth/authtest"
)

const onTopic = kmsg.ACLResourceTypeTopic

var (
	alice   = auth.Caller{Principal: "User:alice", Host: "10.0.0.1"}
	allACLs = auth.Filter{
		Resource: kmsg.ACLResourceTypeAny, Pattern: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, Permission: kmsg.ACLPermissionTypeAny,
	}
)

func aliceReads(name string) auth.ACL {
	acl := auth.ACL{
		Resource: onTopic, Pattern: kmsg.ACLResourcePatternTypeLiteral, Name: name,
		Principal: alice.Principal, Host: "*", Operation: kmsg.ACLOperationRead, Permission: kmsg.ACLPermissionTypeAllow,
	}
	if prefix, open := strings.CutSuffix(name, "*"); open && prefix != "" {
		acl.Pattern, acl.Name = kmsg.ACLResourcePatternTypePrefixed, prefix
	}
	return acl
}

func enforcing(t testing.TB, policy auth.Policy, acls ...auth.ACL) *auth.Authorizer {
	policy.Enforced = true
	a := auth.NewAuthorizer(new(authtest.Tables), policy)
	if err := errors.Join(a.CreateACLs(t.Context(), acls)...); err != nil {
		t.Fatal(err)
	}
	return a
}

// allowedByScan is the definition: it goes over every ACL.
func allowedByScan(acls []auth.ACL, open bool, operation kmsg.ACLOperation, name string) (allowed bool) {
	governed := false
	for _, a := range acls {
		prefixed := a.Pattern == kmsg.ACLResourcePatternTypePrefixed
		if a.Resource != onTopic || a.Name != name && (prefixed && !strings.HasPrefix(name, a.Name) || !prefixed && a.Name != "*") {
			continue
		}
		governed = true
		if a.Principal == "User:bob" || a.Host == "10.0.0.2" {
			continue
		}
		named := a.Operation == operation || a.Operation == kmsg.ACLOperationAll
		if a.Permission == kmsg.ACLPermissionTypeDeny && named {
			return false
		}
		allowed = allowed || a.Permission == kmsg.ACLPermissionTypeAllow && (named || operation == kmsg.ACLOperationDescribe)
	}
	return allowed || open && !governed
}

func TestChecksAgreeWithAScanOfAllACLs(t *testing.T) {
	operations := []kmsg.ACLOperation{kmsg.ACLOperationAll, kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe}
	// The last letter is in no ACL, so these stand for all names.
	names := []string{"c", "a", "b", "aa", "ab", "ba", "bb", "ac", "bc", "aac", "abc", "bac", "bbc"}
	anyACL := rapid.Custom(func(r *rapid.T) auth.ACL {
		acl := aliceReads(rapid.StringMatching(`[ab]{1,2}\*?|\*`).Draw(r, "name"))
		acl.Resource = rapid.SampledFrom([]kmsg.ACLResourceType{onTopic, onTopic, kmsg.ACLResourceTypeGroup}).Draw(r, "resource")
		acl.Principal = rapid.SampledFrom([]string{alice.Principal, "User:bob", auth.Everyone}).Draw(r, "principal")
		acl.Host = rapid.SampledFrom([]string{"*", "10.0.0.1", "10.0.0.2", "10.0.0.0/8", "::ffff:10.0.0.1"}).Draw(r, "host")
		acl.Operation = rapid.SampledFrom(operations).Draw(r, "operation")
		if rapid.Bool().Draw(r, "deny") {
			acl.Permission = kmsg.ACLPermissionTypeDeny
		}
		return acl
	})
	rapid.Check(t, func(r *rapid.T) {
		acls, open := rapid.SliceOfN(anyACL, 0, 12).Draw(r, "acls"), rapid.Bool().Draw(r, "open")
		a := enforcing(t, auth.Policy{AllowIfNoACL: open}, acls...)
		for _, operation := range operations[1:] {
			some := false
			for _, name := range names {
				want := allowedByScan(acls, open, operation, name)
				if some = some || want; a.Allows(alice, operation, onTopic, name) != want {
					r.Fatalf("%s on %q: want %v", operation, name, want)
				}
			}
			if a.AllowsAny(alice, operation, onTopic) != some {
				r.Fatalf("%s on any topic: want %v", operation, some)
			}
		}
	})
}

func TestNoACLBindsASuperUser(t *testing.T) {
	tables, denial := new(authtest.Tables), aliceReads("*")
	denial.Principal, denial.Permission = auth.Everyone, kmsg.ACLPermissionTypeDeny
	a := auth.NewAuthorizer(tables, auth.Policy{Enforced: true, SuperUsers: []string{"User:CN=root,O=Shop"}})
	if err := errors.Join(a.CreateACLs(t.Context(), []auth.ACL{denial})[0], auth.NewUsers(tables).EnsureAdmin(t.Context(), "admin", "secret")); err != nil {
		t.Fatal(err)
	}
	for principal, want := range map[string]bool{"User:CN=root,O=Shop": true, "User:admin": true, "admin": false, "User:Admin": false, auth.Anonymous: false} {
		if a.Allows(auth.Caller{Principal: principal}, kmsg.ACLOperationRead, onTopic, "t") != want {
			t.Errorf("%s: want %v", principal, want)
		}
	}
}

func TestHostsAreComparedAsAddresses(t *testing.T) {
	acl := aliceReads("t")
	acl.Host = "fe80:0:0:0:0:0:0:1" // as Java spells it
	a := enforcing(t, auth.Policy{}, acl)
	for host, want := range map[string]bool{"fe80::1": true, "fe80::1%eth0": true, "fe80::2": false, "": false} {
		if a.Allows(auth.Caller{Principal: alice.Principal, Host: host}, kmsg.ACLOperationRead, onTopic, "t") != want {
			t.Errorf("%q: want %v", host, want)
		}
	}
}

func TestABadACLIsRefusedAlone(t *testing.T) {
	for what, spoil := range map[string]func(*auth.ACL){
		"any resource":     func(a *auth.ACL) { a.Resource = kmsg.ACLResourceTypeAny },
		"a match pattern":  func(a *auth.ACL) { a.Pattern = kmsg.ACLResourcePatternTypeMatch },
		"operation 99":     func(a *auth.ACL) { a.Operation = 99 },
		"any permission":   func(a *auth.ACL) { a.Permission = kmsg.ACLPermissionTypeAny },
		"no name":          func(a *auth.ACL) { a.Name = "" },
		"a long name":      func(a *auth.ACL) { a.Name = strings.Repeat("x", auth.MaxACLTextBytes+1) },
		"another cluster":  func(a *auth.ACL) { a.Resource = kmsg.ACLResourceTypeCluster },
		"a bare user name": func(a *auth.ACL) { a.Principal = "alice" },
		"a NUL":            func(a *auth.ACL) { a.Principal += "\x00*" },
		"a host name":      func(a *auth.ACL) { a.Host = "localhost" },
	} {
		a, bad, good := enforcing(t, auth.Policy{}), aliceReads("t"), aliceReads("a\x00b")
		spoil(&bad)
		errs := a.CreateACLs(t.Context(), []auth.ACL{bad, good, good})
		if stored, _ := a.ACLs(allACLs); !errors.Is(errs[0], kerr.InvalidRequest) || errs[1] != nil || !slices.Equal(stored, []auth.ACL{good}) {
			t.Errorf("%s: got %v, and %v are stored", what, errs, stored)
		}
	}
}

func TestFiltersSelectAsInKafka(t *testing.T) {
	exact, prefix, wildcard, namesake := aliceReads("orders"), aliceReads("ord*"), aliceReads("*"), aliceReads("orders*")
	for pattern, want := range map[kmsg.ACLResourcePatternType][]auth.ACL{
		kmsg.ACLResourcePatternTypeLiteral:  {exact},
		kmsg.ACLResourcePatternTypePrefixed: {namesake},
		kmsg.ACLResourcePatternTypeAny:      {exact, namesake},
		kmsg.ACLResourcePatternTypeMatch:    {wildcard, exact, prefix, namesake},
	} {
		a, filter := enforcing(t, auth.Policy{}, exact, prefix, wildcard, namesake, aliceReads("other")), allACLs
		filter.Pattern, filter.Name = pattern, new("orders")
		deleted := a.DeleteACLs(t.Context(), []auth.Filter{filter, {}})
		if left, _ := a.ACLs(allACLs); !slices.Equal(deleted[0].ACLs, want) || len(left) != 5-len(want) || !errors.Is(deleted[1].Err, kerr.InvalidRequest) {
			t.Errorf("%s: deleted %v, and left %v", pattern, deleted, left)
		}
	}
}

func manyACLs(count int) []auth.ACL {
	acls := make([]auth.ACL, count)
	for i := range acls {
		acls[i] = aliceReads(fmt.Sprint("team-", i, strings.Repeat("*", i%2)))
		acls[i].Host = "10.0.0.0/8"
	}
	return acls
}

func TestTheNumbersOfACLsAndFiltersAreBounded(t *testing.T) {
	a := enforcing(t, auth.Policy{}, aliceReads("t"))
	if err := a.CreateACLs(t.Context(), manyACLs(auth.MaxACLs))[0]; !errors.Is(err, kerr.PolicyViolation) {
		t.Errorf("one ACL too many: %v", err)
	}
	deleted := a.DeleteACLs(t.Context(), slices.Repeat([]auth.Filter{allACLs}, auth.MaxFilters+1))
	if left, _ := a.ACLs(allACLs); !errors.Is(deleted[0].Err, kerr.InvalidRequest) || len(left) != 1 {
		t.Errorf("one filter too many: %v, and %d ACLs are left", deleted[0], len(left))
	}
}

func TestACheckAllocatesNothing(t *testing.T) {
	a := enforcing(t, auth.Policy{}, manyACLs(100)...)
	if allocations := testing.AllocsPerRun(10, func() {
		if !a.Allows(alice, kmsg.ACLOperationRead, onTopic, "team-11.orders") || a.Allows(alice, kmsg.ACLOperationWrite, onTopic, "team-2") {
			t.Fatal("a wrong answer")
		}
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestDeadLettersCopyOnlyWhatTheirNamerMayRead(t *testing.T) {
	a := enforcing(t, auth.Policy{}, aliceReads("orders"))
	if !a.MayCopyDeadLetter(alice.Namer(), "orders") || a.MayCopyDeadLetter(alice.Namer(), "salaries") {
		t.Error("want orders, and not salaries")
	}
}

func BenchmarkAllows(b *testing.B) {
	a := enforcing(b, auth.Policy{}, manyACLs(10_000)...)
	a.Allows(alice, kmsg.ACLOperationRead, onTopic, "")
	for b.Loop() {
		a.Allows(alice, kmsg.ACLOperationRead, onTopic, "team-2468")
	}
}

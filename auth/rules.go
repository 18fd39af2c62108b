package auth

import (
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
)

// Kafka has this operation, for two-phase commit, and kmsg has no name for it.
const lastOperation = kmsg.ACLOperationDescribeTokens + 1

// operations has a bit for each, as in Kafka's authorized-operations fields.
type operations int32

func (o operations) has(operation kmsg.ACLOperation) bool { return o&(1<<operation) != 0 }

const allOperations = ^operations(0)

// rules are the ACLs, arranged so that a check costs a few map look-ups however many there are.
type rules struct {
	acls   []ACL
	byType [kmsg.ACLResourceTypeUser + 1]patterns
}

// patterns are the rules for one type of resource.
type patterns struct {
	literal, prefixed map[string]byPrincipal
	// prefixLengths are the different lengths in prefixed, ascending.
	prefixLengths []int
}

type byPrincipal map[string][]rule

type rule struct {
	hosts           netip.Prefix // the zero value is every host
	allowed, denied operations
}

// verdict sums up the rules that bear on one caller and one resource.
type verdict struct {
	allowed, denied operations
	// governed says that the resource has an ACL, for anyone.
	governed bool
}

func buildRules(table *cluster.Table) *rules {
	r := &rules{acls: make([]ACL, 0, table.Len())}
	for i := range r.byType {
		r.byType[i] = patterns{literal: map[string]byPrincipal{}, prefixed: map[string]byPrincipal{}}
	}
	for key := range table.All() {
		acl := aclFromKey(key)
		if r.acls = append(r.acls, acl); int(acl.Resource) < len(r.byType) {
			r.byType[acl.Resource].add(acl)
		}
	}
	return r
}

func (p *patterns) add(acl ACL) {
	names := p.literal
	if acl.Pattern == kmsg.ACLResourcePatternTypePrefixed {
		names = p.prefixed
		if at, found := slices.BinarySearch(p.prefixLengths, len(acl.Name)); !found {
			p.prefixLengths = slices.Insert(p.prefixLengths, at, len(acl.Name))
		}
	}
	if names[acl.Name] == nil {
		names[acl.Name] = byPrincipal{}
	}
	names[acl.Name][acl.Principal] = append(names[acl.Name][acl.Principal], ruleOf(acl))
}

// ruleOf adds what an operation implies, which a denial does not.
func ruleOf(acl ACL) (r rule) {
	r.hosts, _ = parseHosts(acl.Host)
	named := operations(1) << acl.Operation
	if acl.Operation == kmsg.ACLOperationAll {
		named = allOperations
	}
	if acl.Permission != kmsg.ACLPermissionTypeAllow {
		r.denied = named
		return r
	}
	switch r.allowed = named; acl.Operation {
	case kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter:
		r.allowed |= 1 << kmsg.ACLOperationDescribe
	case kmsg.ACLOperationAlterConfigs:
		r.allowed |= 1 << kmsg.ACLOperationDescribeConfigs
	}
	return r
}

func (p *patterns) judge(caller Caller, name string) verdict {
	v := p.judgePrefix(caller, name)
	v.add(caller, p.literal[name])
	return v
}

// judgePrefix sums up the rules that bear on every name that starts with prefix.
func (p *patterns) judgePrefix(caller Caller, prefix string) (v verdict) {
	v.add(caller, p.literal[Wildcard])
	for _, length := range p.prefixLengths {
		if length > len(prefix) {
			break
		}
		v.add(caller, p.prefixed[prefix[:length]])
	}
	return v
}

func (v *verdict) add(caller Caller, rules byPrincipal) {
	if rules == nil {
		return
	}
	v.governed = true
	for _, principal := range [...]string{caller.Principal, Everyone} {
		for _, r := range rules[principal] {
			if !r.hosts.IsValid() || contains(r.hosts, caller.Host) {
				v.allowed |= r.allowed
				v.denied |= r.denied
			}
		}
	}
}

func contains(hosts netip.Prefix, host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && hosts.Contains(address.Unmap().WithZone(""))
}

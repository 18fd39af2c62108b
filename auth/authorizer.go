package auth

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
)

// Policy is what a node's settings say about ACLs.
type Policy struct {
	// Enforced is false while authentication is off, and then all is allowed.
	Enforced bool
	// SuperUsers are principals that no ACL binds.
	SuperUsers []string
	// AllowIfNoACL opens a resource that has no ACL at all to everyone.
	AllowIfNoACL bool
}

// Authorizer applies the ACLs. Between two changes of them, its checks neither
// lock nor allocate.
type Authorizer struct {
	tables Tables
	policy Policy
	users  *Users
	view   cluster.View[*rules]
}

// NewAuthorizer never uses tables unless the policy is enforced.
func NewAuthorizer(tables Tables, policy Policy) *Authorizer {
	a := &Authorizer{tables: tables, policy: policy, users: NewUsers(tables)}
	a.view.Build = buildRules
	return a
}

// Enforced reports whether anything can be refused.
func (a *Authorizer) Enforced() bool { return a.policy.Enforced }

// Shut reports that nobody can do anything, or ever be allowed to.
func (a *Authorizer) Shut() bool {
	return a.policy.Enforced && !a.policy.AllowIfNoACL && len(a.policy.SuperUsers) == 0 && len(a.rules().acls) == 0 &&
		!slices.ContainsFunc(a.users.List(), func(u User) bool { return u.Super })
}

func (a *Authorizer) rules() *rules { return a.view.Of(a.tables.Table(aclsTable)) }

// Allows reports whether a caller may do something to a resource, which need
// not exist. The cluster's name is ClusterName.
func (a *Authorizer) Allows(caller Caller, operation kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) bool {
	return !a.policy.Enforced || a.permitted(a.rules().byType[resource].judge(caller, name)).has(operation) || a.isSuper(caller)
}

func (a *Authorizer) permitted(v verdict) operations {
	if !v.governed && a.policy.AllowIfNoACL {
		return allOperations
	}
	return v.allowed &^ v.denied
}

func (a *Authorizer) isSuper(caller Caller) bool {
	name, isUser := strings.CutPrefix(caller.Principal, "User:")
	return isUser && a.users.byName()[name].Super || slices.Contains(a.policy.SuperUsers, caller.Principal)
}

// AllowsAny reports whether there could be a resource of a type that the caller may do something to.
func (a *Authorizer) AllowsAny(caller Caller, operation kmsg.ACLOperation, resource kmsg.ACLResourceType) bool {
	if !a.policy.Enforced || a.isSuper(caller) {
		return true
	}
	p := &a.rules().byType[resource]
	if a.permitted(p.judgePrefix(caller, "")).has(operation) {
		return true
	}
	for prefix := range p.prefixed {
		if a.permitted(p.judgePrefix(caller, prefix)).has(operation) {
			return true
		}
	}
	for name := range p.literal {
		if a.permitted(p.judge(caller, name)).has(operation) {
			return true
		}
	}
	return false
}

// Operations is Kafka's authorized-operations field: a bit for each operation
// that the type of resource has, and that the caller may do.
func (a *Authorizer) Operations(caller Caller, resource kmsg.ACLResourceType, name string) (bits int32) {
	for _, operation := range operationsOn(resource) {
		if a.Allows(caller, operation, resource, name) {
			bits |= 1 << operation
		}
	}
	return bits
}

func operationsOn(resource kmsg.ACLResourceType) []kmsg.ACLOperation {
	common := []kmsg.ACLOperation{kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs}
	switch resource {
	case kmsg.ACLResourceTypeTopic:
		return append(common, kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter)
	case kmsg.ACLResourceTypeGroup:
		return append(common, kmsg.ACLOperationRead, kmsg.ACLOperationDelete)
	case kmsg.ACLResourceTypeCluster:
		return append(common, kmsg.ACLOperationCreate, kmsg.ACLOperationAlter, kmsg.ACLOperationClusterAction, kmsg.ACLOperationIdempotentWrite)
	}
	return nil
}

package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
)

// aclFlags describe ACLs to add, or select among those that exist.
type aclFlags struct {
	users, hosts, operations         []string
	topics, groups, transactionalIDs []string
	cluster, deny                    bool
	role                             string
}

func addACLFlags(cmd *cobra.Command) *aclFlags {
	f, flags := new(aclFlags), cmd.Flags()
	flags.StringArrayVar(&f.users, "user", nil, "whom it is about, by `name`; * is everyone; repeatable")
	flags.StringSliceVar(&f.hosts, "host", nil, "the `addresses` or ranges that they connect from (default: any)")
	flags.StringSliceVar(&f.operations, "operation", nil, "`operations`: "+operationNames)
	flags.StringVar(&f.role, "role", "", "a `role` in place of operations: producer, consumer, viewer or admin")
	flags.BoolVar(&f.deny, "deny", false, "a denial")
	flags.StringSliceVar(&f.topics, "topic", nil, "`topics`, as NAME, PREFIX* or *")
	flags.StringArrayVar(&f.groups, "group", nil, "a `group`, as NAME, PREFIX* or *; repeatable")
	flags.StringArrayVar(&f.transactionalIDs, "transactional-id", nil, "a transactional `id`, as NAME, PREFIX* or *; repeatable")
	flags.BoolVar(&f.cluster, "cluster", false, "the cluster itself")
	cmd.MarkFlagsMutuallyExclusive("role", "operation")
	// A variable that was set for another command must not widen a grant.
	for _, name := range []string{"user", "host", "operation", "role", "deny", "topic", "group", "transactional-id", "cluster"} {
		setVariable(cmd, name, "")
	}
	return f
}

const operationNames = "read, write, create, delete, alter, describe, describe-configs, alter-configs, cluster-action, idempotent-write, all"

// A role gives operations by type of resource. It cannot do without the types in needs.
type role struct {
	operations map[kmsg.ACLResourceType][]kmsg.ACLOperation
	needs      []kmsg.ACLResourceType
}

func everywhere(operations ...kmsg.ACLOperation) role {
	r := role{operations: map[kmsg.ACLResourceType][]kmsg.ACLOperation{}}
	for _, resource := range everything.resources() {
		r.operations[resource.Resource] = operations
	}
	return r
}

var everything = aclFlags{topics: []string{"*"}, groups: []string{"*"}, transactionalIDs: []string{"*"}, cluster: true}

func roleNamed(name string) (role, error) {
	const topic, group = kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup
	type grants = map[kmsg.ACLResourceType][]kmsg.ACLOperation
	switch strings.ToLower(name) {
	case "producer":
		return role{grants{topic: {kmsg.ACLOperationWrite}, kmsg.ACLResourceTypeTransactionalId: {kmsg.ACLOperationWrite}}, []kmsg.ACLResourceType{topic}}, nil
	case "consumer":
		return role{grants{topic: {kmsg.ACLOperationRead}, group: {kmsg.ACLOperationRead}}, []kmsg.ACLResourceType{topic, group}}, nil
	case "viewer":
		return everywhere(kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs), nil
	case "admin":
		return everywhere(kmsg.ACLOperationAll), nil
	}
	return role{}, fmt.Errorf("--role %q: want producer, consumer, viewer or admin", name)
}

// chosenRole makes one of --operation if there is no --role.
func (f *aclFlags) chosenRole() (role, error) {
	if f.role != "" {
		return roleNamed(f.role)
	}
	var operations []kmsg.ACLOperation
	for _, name := range f.operations {
		operation, err := kmsg.ParseACLOperation(name)
		if err != nil || operation == kmsg.ACLOperationAny {
			return role{}, fmt.Errorf("--operation %q: want one of %s", name, operationNames)
		}
		operations = append(operations, operation)
	}
	return everywhere(operations...), nil
}

// resources are ACLs with only the resource filled in.
func (f *aclFlags) resources() (resources []auth.ACL) {
	add := func(kind kmsg.ACLResourceType, names ...string) {
		for _, name := range names {
			resource := auth.ACL{Resource: kind, Pattern: kmsg.ACLResourcePatternTypeLiteral, Name: name}
			if prefix, open := strings.CutSuffix(name, "*"); open && prefix != "" {
				resource.Pattern, resource.Name = kmsg.ACLResourcePatternTypePrefixed, prefix
			}
			resources = append(resources, resource)
		}
	}
	add(kmsg.ACLResourceTypeTopic, f.topics...)
	add(kmsg.ACLResourceTypeGroup, f.groups...)
	add(kmsg.ACLResourceTypeTransactionalId, f.transactionalIDs...)
	if f.cluster {
		add(kmsg.ACLResourceTypeCluster, auth.ClusterName)
	}
	return resources
}

func (f *aclFlags) principals() (principals []string) {
	for _, user := range f.users {
		principals = append(principals, "User:"+strings.TrimPrefix(user, "User:"))
	}
	return principals
}

func (f *aclFlags) acls() (acls []auth.ACL, _ error) {
	role, err := f.chosenRole()
	if err != nil {
		return nil, err
	}
	resources := f.resources()
	if len(resources) == 0 && f.role != "" && role.needs == nil {
		resources = everything.resources()
	}
	if err := f.checkGrant(role, resources); err != nil {
		return nil, err
	}
	hosts := f.hosts
	if len(hosts) == 0 {
		hosts = []string{auth.Wildcard}
	}
	for _, acl := range resources {
		if acl.Permission = kmsg.ACLPermissionTypeAllow; f.deny {
			acl.Permission = kmsg.ACLPermissionTypeDeny
		}
		for _, acl.Principal = range f.principals() {
			for _, acl.Host = range hosts {
				for _, acl.Operation = range role.operations[acl.Resource] {
					acls = append(acls, acl)
				}
			}
		}
	}
	return acls, nil
}

func (f *aclFlags) checkGrant(role role, resources []auth.ACL) error {
	for _, kind := range role.needs {
		if !slices.ContainsFunc(resources, func(r auth.ACL) bool { return r.Resource == kind }) {
			return fmt.Errorf("a %s needs a --%s", f.role, spelled(kind))
		}
	}
	switch {
	case len(f.users) == 0 || slices.Contains(f.users, ""):
		return errors.New("name a --user")
	case f.role == "" && len(f.operations) == 0:
		return errors.New("give a --role or an --operation")
	case len(resources) == 0:
		return errors.New("name a --topic, --group or --transactional-id, or --cluster")
	}
	for _, r := range resources {
		if role.operations[r.Resource] == nil {
			return fmt.Errorf("a %s has no use for --%s", f.role, spelled(r.Resource))
		}
		if r.Resource == kmsg.ACLResourceTypeTopic && r.Name != auth.Wildcard && strings.Contains(r.Name, "*") {
			return fmt.Errorf("--topic %q would match nothing: a * can only be last", r.Name)
		}
	}
	return nil
}

// selector tells the ACLs that fit every flag that was given.
func (f *aclFlags) selector(concerns func(acl, named auth.ACL) bool) (func(auth.ACL) bool, error) {
	role, err := f.chosenRole()
	principals, resources := f.principals(), f.resources()
	return func(acl auth.ACL) bool {
		return (len(principals) == 0 || slices.Contains(principals, acl.Principal)) &&
			(len(f.hosts) == 0 || slices.Contains(f.hosts, acl.Host)) &&
			(f.role == "" && len(f.operations) == 0 || slices.Contains(role.operations[acl.Resource], acl.Operation)) &&
			(!f.deny || acl.Permission == kmsg.ACLPermissionTypeDeny) &&
			(len(resources) == 0 || slices.ContainsFunc(resources, func(named auth.ACL) bool { return concerns(acl, named) }))
	}, err
}

func sameResource(acl, named auth.ACL) bool {
	return acl.Resource == named.Resource && acl.Pattern == named.Pattern && acl.Name == named.Name
}

// bearsOn reports whether some name is covered by both.
func bearsOn(acl, named auth.ACL) bool {
	covers := func(a, b auth.ACL) bool {
		if a.Pattern == kmsg.ACLResourcePatternTypePrefixed {
			return strings.HasPrefix(b.Name, a.Name)
		}
		return a.Name == auth.Wildcard || a.Name == b.Name
	}
	return acl.Resource == named.Resource && (covers(acl, named) || covers(named, acl))
}

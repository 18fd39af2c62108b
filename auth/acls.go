package auth

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster"
)

// Limits on ACLs.
const (
	MaxACLs = 100_000
	// MaxFilters bounds one deletion, since each filter goes over all ACLs.
	MaxFilters = 1000
)

const aclsTable = "ACLs"

var errNotEnforced = fmt.Errorf("%w: authentication is off, so ACLs would bind nobody", kerr.SecurityDisabled)

// ACLs lists those that a filter selects.
func (a *Authorizer) ACLs(filter Filter) (selected []ACL, err error) {
	if !a.policy.Enforced {
		return nil, errNotEnforced
	}
	if err := filter.check(); err != nil {
		return nil, err
	}
	for _, acl := range a.rules().acls {
		if filter.matches(acl) {
			selected = append(selected, acl)
		}
	}
	return selected, nil
}

// CreateACLs returns a result for each once they are in force on every
// reachable node. Creating one that exists is no error.
func (a *Authorizer) CreateACLs(ctx context.Context, acls []ACL) []error {
	errs := make([]error, len(acls))
	err := a.updateACLs(ctx, func(table *cluster.Table) (records []cluster.Record, _ error) {
		added := map[string]bool{}
		for i, acl := range acls {
			errs[i] = acl.check()
			key := acl.key()
			if _, exists := table.Get(key); errs[i] == nil && !exists && !added[key] {
				added[key], records = true, append(records, cluster.Record{Key: key})
			}
		}
		if table.Len()+len(records) > MaxACLs {
			return nil, fmt.Errorf("%w: a cluster has at most %d ACLs, and this one has %d", kerr.PolicyViolation, MaxACLs, table.Len())
		}
		return records, nil
	})
	for i := range errs {
		errs[i] = cmp.Or(errs[i], err)
	}
	return errs
}

// Deletion is what one filter deleted, or why it did not.
type Deletion struct {
	ACLs []ACL
	Err  error
}

// DeleteACLs returns a result for each filter once the ACLs are gone on every reachable node.
func (a *Authorizer) DeleteACLs(ctx context.Context, filters []Filter) []Deletion {
	results := make([]Deletion, len(filters))
	err := a.updateACLs(ctx, func(table *cluster.Table) (records []cluster.Record, _ error) {
		if len(filters) > MaxFilters {
			return nil, fmt.Errorf("%w: one request has at most %d filters", kerr.InvalidRequest, MaxFilters)
		}
		acls := a.view.Of(table).acls
		for i, filter := range filters {
			if results[i] = (Deletion{Err: filter.check()}); results[i].Err != nil {
				continue
			}
			for _, acl := range acls {
				if filter.matches(acl) {
					results[i].ACLs = append(results[i].ACLs, acl)
					records = append(records, cluster.Record{Key: acl.key(), Delete: true})
				}
			}
			if len(records) > MaxACLs {
				return nil, fmt.Errorf("%w: the filters overlap, and select more than %d ACLs in all", kerr.InvalidRequest, MaxACLs)
			}
		}
		return records, nil
	})
	if err != nil {
		for i := range results {
			results[i] = Deletion{Err: err}
		}
	}
	return results
}

func (a *Authorizer) updateACLs(ctx context.Context, decide func(*cluster.Table) ([]cluster.Record, error)) error {
	if !a.policy.Enforced {
		return errNotEnforced
	}
	return a.tables.UpdateTable(ctx, aclsTable, decide)
}

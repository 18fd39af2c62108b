package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/admin"
	"splav/auth"
)

func newACLCommand() *cobra.Command {
	return newParentCommand("acl", "Say who may do what", newACLAddCommand(), newACLListCommand(), newACLDeleteCommand())
}

type listedACL struct {
	Principal  string `json:"principal"`
	Permission string `json:"permission"`
	Operation  string `json:"operation"`
	Resource   string `json:"resource"`
	Pattern    string `json:"pattern"`
	Name       string `json:"name"`
	Host       string `json:"host"`
}

type listedACLs struct {
	ACLs     []listedACL `json:"acls"`
	Executed *bool       `json:"executed,omitempty"`
	verb     string
}

// spelled writes one of Kafka's names the way that flags take it.
func spelled(name fmt.Stringer) string {
	return strings.ToLower(strings.ReplaceAll(name.String(), "_", "-"))
}

func newListedACLs(acls []auth.ACL, verb string) listedACLs {
	listed := listedACLs{ACLs: []listedACL{}, verb: verb}
	for _, a := range acls {
		listed.ACLs = append(listed.ACLs, listedACL{a.Principal, spelled(a.Permission), spelled(a.Operation), spelled(a.Resource), spelled(a.Pattern), a.Name, a.Host})
	}
	slices.SortFunc(listed.ACLs, func(a, b listedACL) int {
		return cmp.Or(cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Pattern, b.Pattern), cmp.Compare(a.Permission, b.Permission))
	})
	return listed
}

func (l listedACLs) print(p *page) {
	if l.verb != "" {
		p.line(fmt.Sprintf("%s %s:", l.verb, count(len(l.ACLs), "ACL")))
	}
	p.row("PRINCIPAL", "PERMISSION", "OPERATION", "RESOURCE", "PATTERN", "NAME", "HOST")
	for _, a := range l.ACLs {
		p.row(a.Principal, a.Permission, a.Operation, a.Resource, a.Pattern, a.Name, a.Host)
	}
	if l.Executed != nil && !*l.Executed {
		p.line(executeHint)
	}
}

func newACLAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add --user NAME (--role ROLE | --operation OPERATION) RESOURCE...", Short: "Allow or deny something", Args: arguments(0, 0),
		Long: `Allow or deny something. A name that ends in * is a prefix, and * alone is every name.
A denial wins over whatever allows. The roles:

  producer  write on --topic, and on --transactional-id if given
  consumer  read on --topic and --group
  viewer    describe and describe-configs on what is given, or on everything
  admin     all on what is given, or on everything`,
		Example: `  splav acl add --user billing --role producer --topic invoices
  splav acl add --user billing --role consumer --topic 'orders.*' --group billing
  splav acl add --user billing --deny --operation all --topic orders.private`,
	}
	flags := addACLFlags(cmd)
	return reporting(cmd, func(ctx context.Context, s *session, _ []string) (report, error) {
		acls, err := flags.acls()
		if err != nil {
			return nil, err
		}
		request := kmsg.NewPtrCreateACLsRequest()
		for _, a := range acls {
			request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
				ResourceType: a.Resource, ResourcePatternType: a.Pattern, ResourceName: a.Name,
				Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
			})
		}
		response, err := request.RequestWith(ctx, s.raw)
		if err != nil {
			return nil, err
		}
		for i, result := range response.Results {
			if err := codeRefusal(result.ErrorCode, result.ErrorMessage); err != nil {
				return nil, fmt.Errorf("%s: %w", acls[i], err)
			}
		}
		return newListedACLs(acls, "Added"), nil
	})
}

func codeRefusal(code int16, message *string) error {
	return admin.Refusal(kerr.ErrorForCode(code), *cmp.Or(message, new("")))
}

func newACLListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List ACLs", Args: arguments(0, 0),
		Long: "List ACLs. A resource selects all that bear on it, by name, prefix or wildcard.",
		Example: `  splav acl list
  splav acl list --topic orders.eu`,
	}
	flags := addACLFlags(cmd)
	return reporting(cmd, func(ctx context.Context, s *session, _ []string) (report, error) {
		acls, err := s.selectACLs(ctx, flags, bearsOn)
		return newListedACLs(acls, ""), err
	})
}

func (s *session) selectACLs(ctx context.Context, flags *aclFlags, concerns func(acl, named auth.ACL) bool) (acls []auth.ACL, _ error) {
	selected, err := flags.selector(concerns)
	if err != nil {
		return nil, err
	}
	request := kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	response, err := request.RequestWith(ctx, s.raw)
	if err != nil {
		return nil, err
	}
	for _, r := range response.Resources {
		for _, a := range r.ACLs {
			acl := auth.ACL{
				Resource: r.ResourceType, Pattern: r.ResourcePatternType, Name: r.ResourceName,
				Principal: a.Principal, Host: a.Host, Operation: a.Operation, Permission: a.PermissionType,
			}
			if selected(acl) {
				acls = append(acls, acl)
			}
		}
	}
	return acls, codeRefusal(response.ErrorCode, response.ErrorMessage)
}

func newACLDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete", Short: "Delete ACLs", Args: arguments(0, 0),
		Long: "Delete the ACLs that fit every flag given. A resource selects only those with just that name or prefix.",
		Example: `  splav acl delete --user billing --topic invoices --execute
  splav acl delete --user billing --execute`,
	}
	flags, execute := addACLFlags(cmd), addExecuteFlag(cmd)
	return reporting(cmd, func(ctx context.Context, s *session, _ []string) (report, error) {
		if len(flags.users) == 0 && len(flags.resources()) == 0 {
			return nil, errors.New("name a --user or a resource whose ACLs are to go")
		}
		acls, err := s.selectACLs(ctx, flags, sameResource)
		if err != nil {
			return nil, err
		}
		if len(acls) == 0 {
			return nil, errors.New("no ACL fits; see `splav acl list`")
		}
		listed := newListedACLs(acls, "Would delete")
		if listed.Executed = execute; *execute {
			listed.verb, err = "Deleted", s.deleteACLs(ctx, acls)
		}
		return listed, err
	})
}

// deleteACLs names each one in full, so that just what was shown goes.
func (s *session) deleteACLs(ctx context.Context, acls []auth.ACL) error {
	for some := range slices.Chunk(acls, auth.MaxFilters) {
		request := kmsg.NewPtrDeleteACLsRequest()
		for _, a := range some {
			request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter{
				ResourceType: a.Resource, ResourcePatternType: a.Pattern, ResourceName: &a.Name,
				Principal: &a.Principal, Host: &a.Host, Operation: a.Operation, PermissionType: a.Permission,
			})
		}
		response, err := request.RequestWith(ctx, s.raw)
		if err != nil {
			return err
		}
		for _, result := range response.Results {
			if err := codeRefusal(result.ErrorCode, result.ErrorMessage); err != nil {
				return err
			}
		}
	}
	return nil
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/admin"
	"splav/quota"
)

// defaultName is how a report shows the default user or client id.
const defaultName = "<default>"

type quotaRow struct {
	User        *string `json:"user"`
	ClientID    *string `json:"client_id"`
	ProduceRate *int64  `json:"produce_rate"`
	FetchRate   *int64  `json:"fetch_rate"`
}

type quotaList []quotaRow

func (l quotaList) print(p *page) {
	if len(l) == 0 {
		p.line("There are no quotas.")
		return
	}
	p.row("USER", "CLIENT-ID", "PRODUCE B/S", "FETCH B/S")
	for _, row := range l {
		p.row(*cmp.Or(row.User, new("-")), *cmp.Or(row.ClientID, new("-")), optional(row.ProduceRate), optional(row.FetchRate))
	}
}

func newQuotaCommand() *cobra.Command {
	list := reporting(&cobra.Command{Use: "list", Short: "List the quotas", Args: arguments(0, 0), Example: "  splav quota list"},
		func(ctx context.Context, s *session, _ []string) (report, error) { return s.quotas(ctx) })
	return newParentCommand("quota", "Limit how fast clients produce and fetch", newQuotaSetCommand(), list, newQuotaDeleteCommand())
}

func newQuotaSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set", Short: "Set the quota of a user, a client id, or both together", Args: arguments(0, 0),
		Long: `Set the quota of a user, a client id, or both together. Each node allows the whole rate.
A default gives that rate to each user or client id that has no quota of its own.`,
		Example: `  splav quota set --user alice --produce-rate 5MB
  splav quota set --default-user --produce-rate 1MB --fetch-rate 2MB`,
	}
	entity := addEntityFlags(cmd)
	var produceRate, fetchRate rateFlag
	cmd.Flags().Var(&produceRate, "produce-rate", "`bytes` a second that may be produced, such as 5MB; 0 removes the quota")
	cmd.Flags().Var(&fetchRate, "fetch-rate", "`bytes` a second that may be fetched; 0 removes the quota")
	cmd.MarkFlagsOneRequired("produce-rate", "fetch-rate")
	return reporting(cmd, func(ctx context.Context, s *session, _ []string) (report, error) {
		var ops []kadm.AlterClientQuotaOp
		set := func(flag, key string, rate rateFlag) {
			if cmd.Flags().Changed(flag) {
				ops = append(ops, kadm.AlterClientQuotaOp{Key: key, Value: float64(rate), Remove: rate == 0})
			}
		}
		set("produce-rate", quota.ProduceRate, produceRate)
		set("fetch-rate", quota.FetchRate, fetchRate)
		return s.alterQuota(ctx, entity(), ops)
	})
}

type deletedQuota struct {
	quotaRow
	Executed bool `json:"executed"`
}

func (d deletedQuota) print(p *page) {
	quotaList{d.quotaRow}.print(p)
	p.line("")
	p.deletion("this quota.", d.Executed)
}

func newQuotaDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete", Short: "Remove both rates of a quota", Args: arguments(0, 0), Example: "  splav quota delete --user alice --execute"}
	entity, execute := addEntityFlags(cmd), addExecuteFlag(cmd)
	return reporting(cmd, func(ctx context.Context, s *session, _ []string) (report, error) {
		var exactly []kadm.DescribeClientQuotaComponent
		for _, part := range entity() {
			match := kmsg.QuotasMatchTypeExact
			if part.Name == nil {
				match = kmsg.QuotasMatchTypeDefault
			}
			exactly = append(exactly, kadm.DescribeClientQuotaComponent{Type: part.Type, MatchName: part.Name, MatchType: match})
		}
		if len(exactly) == 0 {
			return nil, errNoEntity
		}
		found, err := s.quotas(ctx, exactly...)
		if err != nil || len(found) == 0 {
			return nil, cmp.Or(err, errors.New("there is no such quota; see `splav quota list`"))
		}
		if *execute {
			_, err = s.alterQuota(ctx, entity(), []kadm.AlterClientQuotaOp{{Key: quota.ProduceRate, Remove: true}, {Key: quota.FetchRate, Remove: true}})
		}
		return deletedQuota{found[0], *execute}, err
	})
}

var errNoEntity = errors.New("say whose quota it is, with --user, --client-id, --default-user or --default-client-id")

func addEntityFlags(cmd *cobra.Command) func() kadm.ClientQuotaEntity {
	flags, kinds := cmd.Flags(), []string{quota.User, quota.ClientID}
	for _, kind := range kinds {
		flags.String(kind, "", "the quota is for the "+kind+" of this `name`")
		flags.Bool("default-"+kind, false, "the quota is for each "+kind+" that has none of its own")
		setVariable(cmd, kind, "")
		setVariable(cmd, "default-"+kind, "")
		cmd.MarkFlagsMutuallyExclusive(kind, "default-"+kind)
	}
	return func() (entity kadm.ClientQuotaEntity) {
		for _, kind := range kinds {
			if isDefault, _ := flags.GetBool("default-" + kind); isDefault {
				entity = append(entity, kadm.ClientQuotaEntityComponent{Type: kind})
			} else if flags.Changed(kind) {
				entity = append(entity, kadm.ClientQuotaEntityComponent{Type: kind, Name: new(flags.Lookup(kind).Value.String())})
			}
		}
		return entity
	}
}

// alterQuota returns all quotas as they then are.
func (s *session) alterQuota(ctx context.Context, entity kadm.ClientQuotaEntity, ops []kadm.AlterClientQuotaOp) (quotaList, error) {
	if len(entity) == 0 {
		return nil, errNoEntity
	}
	results, err := s.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{Entity: entity, Ops: ops}})
	for _, result := range results {
		err = cmp.Or(err, admin.Refusal(result.Err, result.ErrMessage))
	}
	if err != nil {
		return nil, err
	}
	return s.quotas(ctx)
}

// quotas lists them all, or the one of exactly this entity.
func (s *session) quotas(ctx context.Context, entity ...kadm.DescribeClientQuotaComponent) (quotaList, error) {
	described, err := s.DescribeClientQuotas(ctx, len(entity) > 0, entity)
	if err != nil {
		return nil, fmt.Errorf("listing the quotas: %w", err)
	}
	list := quotaList{}
	for _, entry := range described {
		var row quotaRow
		for _, part := range entry.Entity {
			switch name := cmp.Or(part.Name, new(defaultName)); part.Type {
			case quota.User:
				row.User = name
			case quota.ClientID:
				row.ClientID = name
			}
		}
		for _, value := range entry.Values {
			switch rate := new(int64(value.Value)); value.Key {
			case quota.ProduceRate:
				row.ProduceRate = rate
			case quota.FetchRate:
				row.FetchRate = rate
			}
		}
		if row.ProduceRate != nil || row.FetchRate != nil {
			list = append(list, row)
		}
	}
	text := func(name *string) string { return *cmp.Or(name, new("")) }
	slices.SortFunc(list, func(a, b quotaRow) int {
		return cmp.Or(cmp.Compare(text(a.User), text(b.User)), cmp.Compare(text(a.ClientID), text(b.ClientID)))
	})
	return list, nil
}

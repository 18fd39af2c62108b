package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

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
		Example: `  splav quota set --user alice --produce-rate 5000000
  splav quota set --default-user --produce-rate 1000000 --fetch-rate 2000000`,
	}
	entity := addEntityFlags(cmd)
	cmd.Flags().Uint64("produce-rate", 0, "`bytes` a second that may be produced; 0 removes the quota")
	cmd.Flags().Uint64("fetch-rate", 0, "`bytes` a second that may be fetched; 0 removes the quota")
	cmd.MarkFlagsOneRequired("produce-rate", "fetch-rate")
	return reporting(cmd, func(ctx context.Context, s *session, _ []string) (report, error) {
		var ops []kadm.AlterClientQuotaOp
		for flag, key := range map[string]string{"produce-rate": quota.ProduceRate, "fetch-rate": quota.FetchRate} {
			if rate, _ := cmd.Flags().GetUint64(flag); cmd.Flags().Changed(flag) {
				ops = append(ops, kadm.AlterClientQuotaOp{Key: key, Value: float64(rate), Remove: rate == 0})
			}
		}
		return s.alterQuota(ctx, entity(), ops)
	})
}

func newQuotaDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete", Short: "Remove both rates of a quota", Args: arguments(0, 0), Example: "  splav quota delete --user alice"}
	entity := addEntityFlags(cmd)
	return reporting(cmd, func(ctx context.Context, s *session, _ []string) (report, error) {
		return s.alterQuota(ctx, entity(), []kadm.AlterClientQuotaOp{{Key: quota.ProduceRate, Remove: true}, {Key: quota.FetchRate, Remove: true}})
	})
}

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
		return nil, errors.New("say whose quota it is, with --user, --client-id, --default-user or --default-client-id")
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

func (s *session) quotas(ctx context.Context) (quotaList, error) {
	described, err := s.DescribeClientQuotas(ctx, false, nil)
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

package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"splav/schema"
)

type deletedSchemas struct {
	Subject   string  `json:"subject"`
	Versions  []int32 `json:"versions"`
	Permanent bool    `json:"permanent"`
	Executed  bool    `json:"executed"`
}

func (d deletedSchemas) print(p *page) {
	how := "; records that use them can still be read."
	if d.Permanent {
		how = " permanently."
	}
	p.deletion(fmt.Sprintf("%s (%s) of %s%s", count(len(d.Versions), "version"), numbers(d.Versions), d.Subject, how), d.Executed)
}

func newSchemaDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete SUBJECT [VERSION]", Short: "Delete a subject, or one version", Args: arguments(1, 2),
		Long: `Delete a subject, or one version. The ids still resolve, so records stay readable.
A second delete with --permanent removes the schemas for good.`,
		Example: "  splav schema delete orders-value 1 --execute\n  splav schema delete orders-value 1 --permanent --execute",
	}
	permanent := cmd.Flags().Bool("permanent", false, "remove what has been deleted before; records that use it become unreadable")
	setVariable(cmd, "permanent", "")
	execute := addExecuteFlag(cmd)
	return registryCommand(cmd, func(ctx context.Context, r registryClient, args []string) (_ report, err error) {
		deleted, query := deletedSchemas{args[0], make([]int32, 1), *permanent, *execute}, fmt.Sprintf("?permanent=%t", *permanent)
		switch {
		case !*execute:
			deleted.Versions, err = r.planDeletion(ctx, args, *permanent)
		case len(args) == 1:
			deleted.Versions, err = askRegistry[[]int32](ctx, r, http.MethodDelete, subjectPath(args[0])+query)
		default:
			deleted.Versions[0], err = askRegistry[int32](ctx, r, http.MethodDelete, versionPath(args[0], args[1])+query)
		}
		return deleted, err
	})
}

// planDeletion lists the versions that SUBJECT [VERSION] stands for.
func (r registryClient) planDeletion(ctx context.Context, args []string, permanent bool) ([]int32, error) {
	list, query := subjectPath(args[0])+"/versions", fmt.Sprintf("?deleted=%t", permanent)
	versions, err := askRegistry[[]int32](ctx, r, http.MethodGet, list+query)
	if err == nil && len(args) == 2 {
		var one schema.Version
		one, err = askRegistry[schema.Version](ctx, r, http.MethodGet, versionPath(args[0], args[1])+query)
		versions = []int32{one.Number}
	}
	if err != nil || !permanent {
		return versions, err
	}
	live, err := askRegistry[[]int32](ctx, r, http.MethodGet, list)
	if err != nil && !hasRegistryCode(err, schema.SubjectNotFound) {
		return nil, err
	}
	if slices.ContainsFunc(live, func(v int32) bool { return slices.Contains(versions, v) }) {
		return nil, fmt.Errorf("only what was soft-deleted before can go for good; delete it from %s without --permanent first", args[0])
	}
	return versions, nil
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"splav/console"
	"splav/schema"
	"splav/schema/serde"
)

func newSchemaCommand() *cobra.Command {
	return newParentCommand("schema", "List, register, check and delete schemas",
		newSchemaListCommand(), newSchemaGetCommand(), newSchemaRegisterCommand(), newSchemaCheckCommand(), newSchemaDeleteCommand())
}

// registryClient is a cluster's schema registry, and a serde.Source.
type registryClient struct{ api *apiClient }

func subjectPath(subject string) string {
	// Dots are escaped too, or a subject named .. would be a step in the path.
	return "/subjects/" + strings.ReplaceAll(url.PathEscape(subject), ".", "%2E")
}

func versionPath(subject, version string) string {
	return subjectPath(subject) + "/versions/" + url.PathEscape(version)
}

func askRegistry[Reply any](ctx context.Context, r registryClient, method, path string) (Reply, error) {
	return callAPI[Reply](ctx, r.api, method, path, console.None{})
}

func (r registryClient) ByID(ctx context.Context, id int32) (serde.Definition, error) {
	definition, err := askRegistry[serde.Definition](ctx, r, http.MethodGet, "/schemas/ids/"+number(id))
	if refused, ok := errors.AsType[*console.Error](err); ok && refused.Code == int(schema.SchemaNotFound) {
		err = serde.ErrUnknownID
	}
	return definition, err
}

func (r registryClient) ByVersion(ctx context.Context, subject string, version int32) (serde.Definition, error) {
	return askRegistry[serde.Definition](ctx, r, http.MethodGet, versionPath(subject, number(version))+"?deleted=true")
}

// registryCommand makes cmd a command that asks the registry and prints a report,
// also beside an error.
func registryCommand(cmd *cobra.Command, ask func(ctx context.Context, r registryClient, args []string) (report, error)) *cobra.Command {
	flags := addClientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		api, err := flags.connectAPI(cmd.Context())
		if err != nil {
			return err
		}
		return flags.within(cmd.Context(), func(ctx context.Context) error {
			r, err := ask(ctx, registryClient{api}, args)
			if r == nil {
				return err
			}
			return cmp.Or(printReport(cmd.OutOrStdout(), r, flags.json), err)
		})
	}
	return cmd
}

type listedSchema struct {
	Subject string     `json:"subject"`
	Version int32      `json:"version"`
	ID      int32      `json:"id"`
	Type    serde.Type `json:"type"`
	Deleted bool       `json:"deleted"`
}

type schemaList []listedSchema

func (l schemaList) print(p *page) {
	p.row("SUBJECT", "VERSION", "ID", "TYPE")
	for _, s := range l {
		kind := string(s.Type)
		if s.Deleted {
			kind += " (deleted)"
		}
		p.row(s.Subject, number(s.Version), number(s.ID), kind)
	}
}

func newSchemaListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list [SUBJECT]", Short: "List each subject's latest version, or all versions of one", Args: arguments(0, 1),
		Example: "  splav schema list\n  splav schema list orders-value",
	}
	deleted := cmd.Flags().Bool("deleted", false, "include soft-deleted versions")
	return registryCommand(cmd, func(ctx context.Context, r registryClient, args []string) (report, error) {
		query := url.Values{"deleted": {fmt.Sprint(*deleted)}, "latestOnly": {fmt.Sprint(len(args) == 0)}, "subjectPrefix": args}
		listed := schemaList{}
		for offset, limit := 0, 1000; ; {
			versions, err := askRegistry[[]schema.Version](ctx, r, http.MethodGet, fmt.Sprintf("/schemas?%s&offset=%d&limit=%d", query.Encode(), offset, limit))
			if refused, ok := errors.AsType[*console.Error](err); ok && refused.Code == int(schema.NotPermitted) && limit > 1 {
				limit /= 10 // the page was too large
				continue
			} else if err != nil {
				return nil, err
			}
			for _, v := range versions {
				if len(args) == 0 || v.Subject == args[0] {
					listed = append(listed, listedSchema{v.Subject, v.Number, v.ID, v.Type.Name(), v.Deleted})
				}
			}
			if offset += limit; len(versions) < limit {
				break
			}
		}
		if len(args) > 0 && len(listed) == 0 {
			return nil, fmt.Errorf("subject %q not found; see `splav schema list`", args[0])
		}
		return listed, nil
	})
}

type shownSchema struct {
	Subject string `json:"subject,omitempty"`
	Version int32  `json:"version,omitempty"`
	ID      int32  `json:"id"`
	serde.Definition
}

func (s shownSchema) print(p *page) {
	for line := range strings.Lines(s.Text) {
		p.line(strings.TrimSuffix(line, "\n"))
	}
}

func newSchemaGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "get {SUBJECT [VERSION] | --id ID}", Short: "Print a schema", Args: arguments(0, 2),
		Example: "  splav schema get orders-value\n  splav schema get orders-value 2 --json\n  splav schema get --id 7",
	}
	id := cmd.Flags().Int32("id", 0, "the schema's id, in place of a subject")
	return registryCommand(cmd, func(ctx context.Context, r registryClient, args []string) (report, error) {
		if (*id == 0) == (len(args) == 0) {
			return nil, fmt.Errorf("usage: %s", cmd.UseLine())
		}
		path := "/schemas/ids/" + number(*id)
		if len(args) > 0 {
			path = versionPath(args[0], append(args, "latest")[1])
		}
		shown, err := askRegistry[shownSchema](ctx, r, http.MethodGet, path)
		if err != nil {
			return nil, err
		}
		shown.ID, shown.Type = cmp.Or(shown.ID, *id), shown.Type.Name()
		return shown, nil
	})
}

type deletedSchemas struct {
	Subject   string  `json:"subject"`
	Versions  []int32 `json:"versions"`
	Permanent bool    `json:"permanent"`
}

func (d deletedSchemas) print(p *page) {
	how := "; records that use them can still be read."
	if d.Permanent {
		how = " permanently."
	}
	p.line(fmt.Sprintf("Deleted %s (%s) of %s%s", count(len(d.Versions), "version"), numbers(d.Versions), d.Subject, how))
}

func newSchemaDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete SUBJECT [VERSION]", Short: "Delete a subject, or one version", Args: arguments(1, 2),
		Long: `Delete a subject, or one version. The ids still resolve, so records stay readable.
A second delete with --permanent removes the schemas for good.`,
		Example: "  splav schema delete orders-value 1\n  splav schema delete orders-value 1 --permanent",
	}
	permanent := cmd.Flags().Bool("permanent", false, "remove what has been deleted before; records that use it become unreadable")
	return registryCommand(cmd, func(ctx context.Context, r registryClient, args []string) (_ report, err error) {
		deleted, query := deletedSchemas{args[0], make([]int32, 1), *permanent}, fmt.Sprintf("?permanent=%t", *permanent)
		if len(args) == 1 {
			deleted.Versions, err = askRegistry[[]int32](ctx, r, http.MethodDelete, subjectPath(args[0])+query)
		} else {
			deleted.Versions[0], err = askRegistry[int32](ctx, r, http.MethodDelete, versionPath(args[0], args[1])+query)
		}
		if err != nil {
			return nil, err
		}
		return deleted, nil
	})
}

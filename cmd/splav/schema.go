package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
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
	if hasRegistryCode(err, schema.SchemaNotFound) {
		err = serde.ErrUnknownID
	}
	return definition, err
}

func (r registryClient) ByVersion(ctx context.Context, subject string, version int32) (serde.Definition, error) {
	return askRegistry[serde.Definition](ctx, r, http.MethodGet, versionPath(subject, number(version))+"?deleted=true")
}

// registryCommand is asking over the registry's API.
func registryCommand(cmd *cobra.Command, ask func(ctx context.Context, r registryClient, args []string) (report, error)) *cobra.Command {
	return asking(cmd, (*clientFlags).connectAPI, func(ctx context.Context, api *apiClient, args []string) (report, error) {
		r, err := ask(ctx, registryClient{api}, args)
		if hasRegistryCode(err, schema.SubjectNotFound, schema.VersionNotFound, schema.SchemaNotFound) {
			err = fmt.Errorf("%w; see `splav schema list`", err)
		}
		return r, err
	})
}

func hasRegistryCode(err error, codes ...schema.Code) bool {
	refused, ok := errors.AsType[*console.Error](err)
	return ok && slices.Contains(codes, schema.Code(refused.Code))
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
			if hasRegistryCode(err, schema.NotPermitted) && limit > 1 {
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

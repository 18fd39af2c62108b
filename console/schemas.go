package console

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/schema"
	"splav/schema/serde"
)

const (
	registryContentType = "application/vnd.schemaregistry.v1+json"
	// maxSchemaBodyBytes allows for the escapes that a schema needs within JSON.
	maxSchemaBodyBytes = 4 * serde.MaxSchemaBytes
)

// schemaRoutes is Confluent's REST API. A subject has the ACLs of schema.TopicOf it.
func (s *Server) schemaRoutes() []Route {
	const version = "/subjects/{subject}/versions/{version}"
	const describe, visible = "Describe on the subject's topic", "only subjects whose topic the caller may describe"
	const get, post, remove = http.MethodGet, http.MethodPost, http.MethodDelete
	return append(s.schemaSettingsRoutes(),
		registryJSON(get, "/{$}", "Answer that the schema registry is here.", "any user",
			func(context.Context, *Call, None) (struct{}, error) { return struct{}{}, nil }),
		registryJSON(get, "/schemas/types", "List the schema formats.", "any user",
			func(context.Context, *Call, None) ([]serde.Type, error) {
				return []serde.Type{serde.JSON, serde.Protobuf, serde.Avro}, nil
			}),
		registryJSON(get, "/schemas", "List schemas.", visible, s.listSchemas),
		registryJSON(get, "/schemas/ids/{id}", "Get a schema by its id.", visible, s.schemaByID),
		registryText("/schemas/ids/{id}/schema", "Get only a schema's text.", visible, s.schemaByID),
		registryJSON(get, "/schemas/ids/{id}/subjects", "List the subjects that have a schema.", visible, s.subjectsOfID),
		registryJSON(get, "/schemas/ids/{id}/versions", "List the versions that have a schema.", visible, s.versionsOfID),
		registryJSON(get, "/subjects", "List subjects.", visible, s.listSubjects),
		registryJSON(post, "/subjects/{subject}", "Find a schema in a subject.", describe, s.lookUpSchema),
		registryJSON(remove, "/subjects/{subject}", "Delete a subject.", "Delete on the subject's topic", s.deleteSubject),
		registryJSON(get, "/subjects/{subject}/versions", "List a subject's versions.", describe, s.listSchemaVersions),
		registryJSON(post, "/subjects/{subject}/versions", "Register a schema.", "Write on the subject's topic", s.registerSchema),
		registryJSON(get, version, "Get a version.", describe, s.schemaVersion),
		registryText(version+"/schema", "Get only a version's text.", describe, func(ctx context.Context, call *Call, _ None) (serde.Definition, error) {
			v, err := s.schemaVersion(ctx, call, None{})
			return v.Definition, err
		}),
		registryJSON(get, version+"/referencedby", "List the ids that refer to a version.", describe, s.schemaReferrers),
		registryJSON(remove, version, "Delete a version.", "Delete on the subject's topic", s.deleteSchemaVersion),
		registryJSON(post, "/compatibility/subjects/{subject}/versions", "Check a schema as registering it would.", describe, s.checkSchema),
		registryJSON(post, "/compatibility"+version, "Check a schema against one version.", describe, s.checkSchema),
	)
}

func registryRoute(method, path, summary, needs string) Route {
	return Route{Method: method, Path: path, Summary: summary, Needs: CheckedByHandler(needs), ContentType: registryContentType, MaxBodyBytes: maxSchemaBodyBytes}
}

func registryJSON[Request, Reply any](method, path, summary, needs string, handler func(context.Context, *Call, Request) (Reply, error)) Route {
	return JSON(registryRoute(method, path, summary, needs), func(ctx context.Context, call *Call, request Request) (Reply, error) {
		reply, err := handler(ctx, call, request)
		return reply, registryError(err)
	})
}

func registryText(path, summary, needs string, find func(context.Context, *Call, None) (serde.Definition, error)) Route {
	route := registryRoute(http.MethodGet, path, summary, needs)
	route.Handle = func(w http.ResponseWriter, call *Call) error {
		definition, err := find(call.Context(), call, None{})
		if err == nil {
			_, _ = io.WriteString(w, definition.Text) // fails only if the caller has gone
		}
		return registryError(err)
	}
	return route
}

func registryError(err error) error {
	if e, ok := errors.AsType[*schema.Error](err); ok {
		return &Error{Status: e.Code.Status(), Code: int(e.Code), Message: e.Message}
	}
	return err
}

// MaySeeSubject reports whether the caller may read a subject's schemas.
func (c *Call) MaySeeSubject(subject string) bool {
	return c.Allows(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, schema.TopicOf(subject))
}

func (c *Call) requireSubject(operation kmsg.ACLOperation, subject string) error {
	return forbidden(c.Require(operation, kmsg.ACLResourceTypeTopic, schema.TopicOf(subject)))
}

// forbidden gives a refusal the code that Confluent's clients know.
func forbidden(err error) error {
	if err == nil {
		return nil
	}
	e := asError(err)
	e.Code = 40301
	return e
}

func (c *Call) isTrue(parameter string) bool {
	return strings.EqualFold(c.URL.Query().Get(parameter), "true")
}

func (c *Call) show() schema.Show {
	switch {
	case c.isTrue("deletedOnly"):
		return schema.ShowDeleted
	case c.isTrue("deleted"):
		return schema.ShowAll
	}
	return schema.ShowLive
}

func (c *Call) paging() (offset, limit int, err error) {
	first, offsetErr := c.Int("offset", 0, 0, math.MaxInt32)
	most, limitErr := c.Int("limit", -1, -1, math.MaxInt32)
	return int(first), int(max(most, 0)), cmp.Or(offsetErr, limitErr)
}

// pageOf applies offset and limit, and never returns nil, which would be JSON's null.
func pageOf[T any](call *Call, items []T, err error) ([]T, error) {
	offset, limit, pagingErr := call.paging()
	items = items[min(offset, len(items)):]
	if limit > 0 {
		items = items[:min(limit, len(items))]
	}
	return append([]T{}, items...), cmp.Or(err, pagingErr)
}

// askSubject completes a request from the URL, and makes it if the caller may.
func (s *Server) askSubject(ctx context.Context, call *Call, operation kmsg.ACLOperation, request schema.Request) (schema.Reply, error) {
	request.Subject = call.PathValue("subject")
	request.Normalize, request.Permanent = call.isTrue("normalize"), call.isTrue("permanent")
	if err := call.requireSubject(operation, request.Subject); err != nil {
		return schema.Reply{}, err
	}
	for _, reference := range request.Definition.References {
		if err := call.requireSubject(kmsg.ACLOperationDescribe, reference.Subject); err != nil {
			return schema.Reply{}, err
		}
	}
	switch text := call.PathValue("version"); text {
	case "":
	case "latest", "-1":
		request.Version = schema.Latest
	default:
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil || n < 1 {
			return schema.Reply{}, schema.Errorf(schema.InvalidVersion, `the version is %.50q; want "latest" or a number from 1 to %d`, text, math.MaxInt32)
		}
		request.Version = int32(n)
	}
	return s.Schemas.Do(ctx, request)
}

// SchemaBody is a schema as a client sends it.
type SchemaBody struct {
	serde.Definition
	ID      int32 `json:"id,omitempty"`
	Version int32 `json:"version,omitempty"`
	dataContract
}

// dataContract is refused rather than dropped: a rule may be what encrypts a field.
type dataContract struct {
	Metadata map[string]json.RawMessage `json:"metadata,omitempty"`
	RuleSet  map[string]json.RawMessage `json:"ruleSet,omitempty"`
}

func (d dataContract) refusal() error {
	if name := cmp.Or(firstSet(d.Metadata), firstSet(d.RuleSet)); name != "" {
		return schema.Errorf(schema.InvalidRuleSet, "metadata and rule sets are not supported, and the request has %.50q", name)
	}
	return nil
}

func firstSet(members map[string]json.RawMessage) string {
	for name, value := range members {
		if !slices.Contains([]string{"null", "{}", "[]", `""`, "false"}, string(value)) {
			return name
		}
	}
	return ""
}

func (s *Server) registerSchema(ctx context.Context, call *Call, body SchemaBody) (schema.Version, error) {
	if err := body.refusal(); err != nil {
		return schema.Version{}, err
	}
	request := schema.Request{Op: schema.Register, Definition: body.Definition, ID: max(body.ID, 0), Version: max(body.Version, 0)}
	reply, err := s.askSubject(ctx, call, kmsg.ACLOperationWrite, request)
	return s.formattedVersion(ctx, call, reply.Version, err)
}

func (s *Server) lookUpSchema(ctx context.Context, call *Call, body SchemaBody) (schema.Version, error) {
	reply, err := s.askSubject(ctx, call, kmsg.ACLOperationDescribe, schema.Request{Op: schema.LookUp, Definition: body.Definition, Show: call.show()})
	return s.formattedVersion(ctx, call, reply.Version, err)
}

// Compatibility is the verdict on a schema.
type Compatibility struct {
	Compatible bool `json:"is_compatible"`
	// Messages are given with ?verbose=true.
	Messages []string `json:"messages,omitzero"`
}

func (s *Server) checkSchema(ctx context.Context, call *Call, body SchemaBody) (Compatibility, error) {
	reply, err := s.askSubject(ctx, call, kmsg.ACLOperationDescribe, schema.Request{Op: schema.Check, Definition: body.Definition})
	verdict := Compatibility{Compatible: len(reply.Conflicts) == 0}
	if call.isTrue("verbose") {
		verdict.Messages = append([]string{}, reply.Conflicts...)
	}
	return verdict, err
}

func (s *Server) deleteSubject(ctx context.Context, call *Call, _ None) ([]int32, error) {
	reply, err := s.askSubject(ctx, call, kmsg.ACLOperationDelete, schema.Request{Op: schema.DeleteSubject})
	return reply.Numbers, err
}

func (s *Server) deleteSchemaVersion(ctx context.Context, call *Call, _ None) (int32, error) {
	reply, err := s.askSubject(ctx, call, kmsg.ACLOperationDelete, schema.Request{Op: schema.DeleteVersion})
	if err != nil {
		return 0, err
	}
	return reply.Numbers[0], nil
}

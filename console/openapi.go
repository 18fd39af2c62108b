package console

import (
	"cmp"
	"context"
	"encoding"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// OpenAPIPath is where the API describes itself.
const OpenAPIPath = APIPrefix + "openapi.json"

// describingRoutes offer the other routes to programs and to assistants.
func (s *Server) describingRoutes() []Route {
	return []Route{
		JSON(Route{Method: http.MethodGet, Path: OpenAPIPath, Needs: CheckedByHandler("nothing"), Summary: "This description"},
			func(context.Context, *Call, None) (json.RawMessage, error) { return s.OpenAPI() }),
		{
			Method: http.MethodPost, Path: MCPPath, Summary: "The Model Context Protocol over streamable HTTP, with tools that only read",
			Needs: CheckedByHandler("what the route behind each tool needs"), Handle: s.serveMCP,
		},
	}
}

type apiDocument struct {
	OpenAPI    string                             `json:"openapi"`
	Info       map[string]string                  `json:"info"`
	Security   []map[string][]string              `json:"security"`
	Paths      map[string]map[string]apiOperation `json:"paths"`
	Components struct {
		Schemas         map[string]*jsonschema.Schema `json:"schemas"`
		SecuritySchemes map[string]map[string]string  `json:"securitySchemes"`
	} `json:"components"`
}

type apiOperation struct {
	Summary     string             `json:"summary"`
	Description string             `json:"description"`
	Parameters  []apiParameter     `json:"parameters,omitempty"`
	RequestBody *apiBody           `json:"requestBody,omitempty"`
	Responses   map[string]apiBody `json:"responses"`
}

type apiParameter struct {
	Name        string             `json:"name"`
	In          string             `json:"in"`
	Required    bool               `json:"required,omitempty"`
	Description string             `json:"description,omitempty"`
	Schema      *jsonschema.Schema `json:"schema"`
}

type apiBody struct {
	Description string                                   `json:"description,omitempty"`
	Content     map[string]map[string]*jsonschema.Schema `json:"content,omitempty"`
}

// OpenAPI describes the routes under APIPrefix, from their table. It needs no running node.
func (s *Server) OpenAPI() ([]byte, error) {
	d := &apiDocument{
		OpenAPI: "3.1.0", Info: map[string]string{"title": "splav", "version": "1"},
		Security: []map[string][]string{{}, {"basic": {}}, {"bearer": {}}, {"certificate": {}}}, Paths: map[string]map[string]apiOperation{},
	}
	d.Components.Schemas = map[string]*jsonschema.Schema{}
	d.Components.SecuritySchemes = map[string]map[string]string{
		"basic": {"type": "http", "scheme": "basic"}, "bearer": {"type": "http", "scheme": "bearer"}, "certificate": {"type": "mutualTLS"},
	}
	for _, route := range s.Routes() {
		if !strings.HasPrefix(route.Path, APIPrefix) {
			continue
		}
		if err := d.add(route); err != nil {
			return nil, fmt.Errorf("%s %s: %w", route.Method, route.Path, err)
		}
	}
	return json.MarshalIndent(d, "", " ")
}

func (d *apiDocument) add(route Route) error {
	request, requestErr := d.body("", route.Request, true)
	reply, replyErr := d.body("Success", route.Reply, false)
	failure, failureErr := d.body("Failure", reflect.TypeFor[Error](), false)
	operation := apiOperation{
		Summary: route.Summary, Description: "Needs " + route.Needs.String() + ".",
		Responses: map[string]apiBody{strconv.Itoa(cmp.Or(route.Status, http.StatusOK)): reply, "default": failure},
	}
	if route.Request != nil {
		operation.RequestBody = &request
	}
	for _, wildcard := range regexp.MustCompile(`\{(\w+)\}`).FindAllStringSubmatch(route.Path, -1) {
		operation.Parameters = append(operation.Parameters, apiParameter{Name: wildcard[1], In: "path", Required: true, Schema: &jsonschema.Schema{Type: "string"}})
	}
	for _, p := range route.Query {
		operation.Parameters = append(operation.Parameters, apiParameter{Name: p.Name, In: "query", Description: p.Summary, Schema: &jsonschema.Schema{Type: "string"}})
	}
	if d.Paths[route.Path] == nil {
		d.Paths[route.Path] = map[string]apiOperation{}
	}
	d.Paths[route.Path][strings.ToLower(route.Method)] = operation
	return cmp.Or(requestErr, replyErr, failureErr)
}

func (d *apiDocument) body(description string, t reflect.Type, request bool) (apiBody, error) {
	if t == nil {
		return apiBody{Description: description}, nil
	}
	options := &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{}}
	findOwnEncodings(t, options.TypeSchemas)
	schema, err := jsonschema.ForType(t, options)
	if err != nil {
		return apiBody{}, err
	}
	if request {
		schema.Required = nil // what is left out is zero
	}
	if t.Kind() == reflect.Struct {
		d.Components.Schemas[t.Name()], schema = schema, &jsonschema.Schema{Ref: "#/components/schemas/" + t.Name()}
	}
	return apiBody{description, map[string]map[string]*jsonschema.Schema{"application/json": {"schema": schema}}}, nil
}

// findOwnEncodings describes the types within t whose JSON is not of their Go kind.
func findOwnEncodings(t reflect.Type, found map[reflect.Type]*jsonschema.Schema) {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[json.RawMessage]():
		found[t] = &jsonschema.Schema{}
	case t == reflect.TypeFor[[]byte]():
		found[t] = &jsonschema.Schema{Type: "string", ContentEncoding: "base64"}
	case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map:
		findOwnEncodings(t.Elem(), found)
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		found[t] = &jsonschema.Schema{Type: "string"}
	case kind == reflect.Struct:
		for field := range t.Fields() {
			if field.IsExported() {
				findOwnEncodings(field.Type, found)
			}
		}
	}
}

func (n Need) String() string {
	if n.Open || n.InHandler != "" {
		return cmp.Or(n.InHandler, "nothing")
	}
	var operation strings.Builder
	for word := range strings.SplitSeq(n.Operation.String(), "_") {
		operation.WriteString(word[:1] + strings.ToLower(word[1:]))
	}
	return operation.String() + " on the " + strings.ToLower(n.Resource.String())
}

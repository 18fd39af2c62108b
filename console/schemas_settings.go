package console

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
	"splav/schema"
)

func (s *Server) schemaSettingsRoutes() (routes []Route) {
	for _, scope := range []struct{ path, of, toRead, toConfigure string }{
		{"", "the registry's", "any user", "AlterConfigs on the cluster"},
		{"/{subject}", "a subject's", "Describe on the subject's topic", "AlterConfigs on the subject's topic"},
	} {
		routes = append(routes,
			registryJSON(http.MethodGet, "/config"+scope.path, "Get "+scope.of+" compatibility level.", scope.toRead, s.schemaConfig),
			registryJSON(http.MethodPut, "/config"+scope.path, "Set "+scope.of+" compatibility level.", scope.toConfigure, s.setSchemaConfig),
			registryJSON(http.MethodDelete, "/config"+scope.path, "Unset "+scope.of+" compatibility level.", scope.toConfigure, s.unsetSchemaConfig),
			registryJSON(http.MethodGet, "/mode"+scope.path, "Get "+scope.of+" mode.", scope.toRead, s.schemaMode),
			registryJSON(http.MethodPut, "/mode"+scope.path, "Set "+scope.of+" mode.", "AlterConfigs on the cluster", s.setSchemaMode),
			registryJSON(http.MethodDelete, "/mode"+scope.path, "Unset "+scope.of+" mode.", "AlterConfigs on the cluster", s.unsetSchemaMode),
		)
	}
	return routes
}

func (s *Server) askSettings(ctx context.Context, call *Call, request schema.Request) (reply schema.Reply, err error) {
	switch request.Subject = call.PathValue("subject"); {
	case request.Op == schema.GetSettings && request.Subject == "":
	case request.Op == schema.GetSettings:
		err = call.requireSubject(kmsg.ACLOperationDescribe, request.Subject)
	case request.Op == schema.SetConfig && request.Subject != "":
		err = call.requireSubject(kmsg.ACLOperationAlterConfigs, request.Subject)
	default: // even one subject's IMPORT hands out ids, which all subjects share
		err = forbidden(call.Require(kmsg.ACLOperationAlterConfigs, kmsg.ACLResourceTypeCluster, auth.ClusterName))
	}
	if err != nil {
		return reply, err
	}
	return s.Schemas.Do(ctx, request)
}

func (c *Call) wantsOwnSettings() bool {
	return c.PathValue("subject") != "" && !c.isTrue("defaultToGlobal")
}

func (s *Server) schemaConfig(ctx context.Context, call *Call, _ None) (schema.Config, error) {
	reply, err := s.askSettings(ctx, call, schema.Request{Op: schema.GetSettings})
	if err == nil && call.wantsOwnSettings() && reply.Own.Config == (schema.Config{}) {
		err = schema.Errorf(schema.ConfigNotSet, "subject %q has no compatibility level of its own", call.PathValue("subject"))
	}
	return reply.Effective.Config, err
}

type schemaConfigBody struct {
	Level     schema.Level `json:"compatibility,omitempty"`
	Normalize *bool        `json:"normalize,omitempty"`
}

func (s *Server) setSchemaConfig(ctx context.Context, call *Call, body schemaConfigBody) (schemaConfigBody, error) {
	var others map[string]json.RawMessage
	_ = json.Unmarshal(call.Bytes, &others) // it is empty, or has been read as an object
	delete(others, "compatibility")
	delete(others, "normalize")
	if name := firstSet(others); name != "" {
		return body, schema.Errorf(schema.InvalidLevel, "%.50q is not supported; a config has compatibility and normalize", name)
	}
	body.Level = schema.Level(strings.ToUpper(string(body.Level)))
	_, err := s.askSettings(ctx, call, schema.Request{Op: schema.SetConfig, Config: new(schema.Config(body))})
	return body, err
}

func (s *Server) unsetSchemaConfig(ctx context.Context, call *Call, _ None) (schema.Config, error) {
	reply, err := s.askSettings(ctx, call, schema.Request{Op: schema.SetConfig})
	return reply.Effective.Config, err
}

type schemaModeBody struct {
	Mode schema.Mode `json:"mode"`
}

func (s *Server) schemaMode(ctx context.Context, call *Call, _ None) (schemaModeBody, error) {
	reply, err := s.askSettings(ctx, call, schema.Request{Op: schema.GetSettings})
	if err == nil && call.wantsOwnSettings() && reply.Own.Mode == "" {
		err = schema.Errorf(schema.ModeNotSet, "subject %q has no mode of its own", call.PathValue("subject"))
	}
	return schemaModeBody{reply.Effective.Mode}, err
}

func (s *Server) setSchemaMode(ctx context.Context, call *Call, body schemaModeBody) (schemaModeBody, error) {
	body.Mode = schema.Mode(strings.ToUpper(cmp.Or(string(body.Mode), "missing")))
	_, err := s.askSettings(ctx, call, schema.Request{Op: schema.SetMode, Mode: body.Mode, Force: call.isTrue("force")})
	return body, err
}

func (s *Server) unsetSchemaMode(ctx context.Context, call *Call, _ None) (schemaModeBody, error) {
	reply, err := s.askSettings(ctx, call, schema.Request{Op: schema.SetMode})
	return schemaModeBody{reply.Effective.Mode}, err
}

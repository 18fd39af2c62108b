package access

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"splav/console"
	"splav/test/target"
)

// openRoutes is all that may be served without a login. A new one is a decision.
var openRoutes = regexp.MustCompile(`^GET (/healthz|/readyz|/console/.*)$`)

func TestEveryHTTPRoute(t *testing.T) {
	if target.IsKafka() {
		t.Skip("Kafka has no HTTP")
	}
	s := startServer(t)
	for _, route := range console.New(console.Options{Logger: slog.New(slog.DiscardHandler)}).Routes() {
		t.Run(route.Method+" "+route.Path, func(t *testing.T) { s.tryRoute(t, route) })
	}
}

func (s *server) tryRoute(t *testing.T, route console.Route) {
	root := s.as(t, admin)
	subject := s.furnish(t, root)
	want := func(who string, statuses ...int) {
		t.Helper()
		if status, body := s.callRoute(t, route, subject, who); !slices.Contains(statuses, status) {
			t.Errorf("as %q: got %d %.300s, want one of %v", who, status, body, statuses)
		} else if status < http.StatusBadRequest && strings.Contains(body, subject.name) {
			t.Errorf("as %q: the reply shows what the caller may not see: %.300s", who, body)
		}
	}
	wantServed := func(who string) {
		t.Helper()
		status, body := s.callRoute(t, route, subject, who)
		if status == http.StatusUnauthorized || status == http.StatusForbidden || status >= http.StatusInternalServerError {
			t.Errorf("as %q: got %d %.300s", who, status, body)
		}
	}
	if route.Needs.Open {
		if wantServed(anonymous); !openRoutes.MatchString(route.Method + " " + route.Path) {
			t.Error("the route is open to anyone")
		}
		return
	}
	want(anonymous, http.StatusUnauthorized)
	if route.Path == console.MCPPath {
		return // it only passes calls on to the other routes; test/doctor tries its tools under ACLs
	}

	if declared := (need{route.Needs.Operation, route.Needs.Resource}); route.Needs.InHandler == "" {
		want(stranger, http.StatusForbidden)
		root.allow(subject.name)
		root.grant(nearMisses(declared, subject.name)...)
		want(allowed, http.StatusForbidden)
	} else if route.Method == http.MethodGet && !strings.Contains(pathOf(route, subject), subject.name) {
		want(stranger, http.StatusForbidden, http.StatusOK, http.StatusNotFound) // a listing, or what is hidden
	} else {
		want(stranger, http.StatusForbidden)
	}
	// A handler may need more than its route declares.
	root.allow("*", need{all, topic}, need{all, group}, need{all, transaction}, need{all, cluster})
	wantServed(allowed)
}

// furnish makes something of each kind for a route to give away.
func (s *server) furnish(t *testing.T, root conn) subject {
	subject := root.newSubject()
	root.must(at(9, produce(subject)))
	withGroup(root, subject)
	withTransactionalID(root, subject)
	schema := `{"schema": "{\"type\": \"enum\", \"name\": \"e\", \"symbols\": [\"a\"], \"doc\": \"` + subject.name + `\"}"}`
	if status, body := s.callHTTP(t, http.MethodPost, "/subjects/"+subject.name+"-value/versions", schema, admin); status != http.StatusOK {
		t.Fatalf("registering a schema: %d %s", status, body)
	}
	return subject
}

var wildcard = regexp.MustCompile(`\{[^}]*\}`)

func pathOf(route console.Route, s subject) string {
	return wildcard.ReplaceAllStringFunc(route.Path, func(name string) string {
		switch strings.Trim(name, "{}.") {
		case "$":
			return ""
		case "id", "version", "node":
			return "1"
		case "partition", "offset":
			return "0"
		case "subject":
			return s.name + "-value"
		}
		return s.name
	})
}

// callRoute puts the subject's name wherever the path or the body has a place for one.
func (s *server) callRoute(t *testing.T, route console.Route, subject subject, user string) (int, string) {
	path, fields := pathOf(route, subject), map[string]string{}
	if slices.ContainsFunc(route.Query, func(p console.Parameter) bool { return p.Name == "seconds" }) {
		path += "?seconds=1"
	}
	if route.Request == nil || route.Request.Kind() != reflect.Struct {
		return s.callHTTP(t, route.Method, path, "", user)
	}
	for _, field := range reflect.VisibleFields(route.Request) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Type.Kind() == reflect.String && slices.Contains([]string{"name", "topic", "group", "queue"}, name) {
			fields[name] = subject.name
		}
	}
	body, err := json.Marshal(fields)
	check(t, err)
	return s.callHTTP(t, route.Method, path, string(body), user)
}

func (s *server) callHTTP(t *testing.T, method, path, body, user string) (int, string) {
	request, err := http.NewRequestWithContext(t.Context(), method, s.node.HTTPURL()+path, strings.NewReader(body))
	check(t, err)
	if user != anonymous {
		request.SetBasicAuth(user, password)
	}
	response, err := (&http.Client{Timeout: patience}).Do(request)
	check(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(reply)
}

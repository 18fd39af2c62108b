package console

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
	"splav/auth/authtest"
)

type greeting struct {
	Name string `json:"name"`
}

// guarded serves a few routes to a caller whose password is its name. Only admin may do anything.
func guarded(enforced bool) (*Server, http.Handler) {
	s := New(Options{Hosts: []string{"node-1.example"}, Logger: slog.New(slog.DiscardHandler)})
	s.Ready(Parts{
		Authorizer: auth.NewAuthorizer(new(authtest.Tables), auth.Policy{Enforced: enforced, SuperUsers: []string{"User:admin"}}),
		Authenticate: func(r *http.Request) (auth.Caller, error) {
			name, password, given := r.BasicAuth()
			switch {
			case !enforced:
				return auth.Caller{Principal: auth.Anonymous}, nil
			case !given || name != password:
				return auth.Caller{}, errors.New("who are you")
			}
			return auth.Caller{Principal: "User:" + name}, nil
		},
	})
	greet := func(_ context.Context, call *Call, g greeting) (greeting, error) {
		if call.PathValue("topic") == "missing" {
			return g, fmt.Errorf("%w: no such thing", kerr.UnknownTopicOrPartition)
		}
		return g, nil
	}
	return s, s.handler(append(s.profileRoutes(),
		JSON(Route{Method: http.MethodPost, Path: "/api/v1/greet/{topic}", Needs: OnTopic(kmsg.ACLOperationWrite, "topic"), MaxBodyBytes: 64}, greet),
		JSON(Route{Method: http.MethodGet, Path: "/open", Needs: Anyone()}, s.alive),
	))
}

func TestGuard(t *testing.T) {
	const greet, heap = "POST http://127.0.0.1:8081/api/v1/greet/t", "GET http://127.0.0.1:8081/debug/pprof/heap"
	for _, c := range []struct {
		name, request, headers, body string
		// user is empty where authentication is off, and "-" for none where it is on.
		user   string
		status int
		reply  string
	}{
		{name: "plain", request: greet, body: `{"name":"<b>"}`, status: 200, reply: `\u003cb\u003e`},
		{name: "no body", request: greet, status: 200},
		{name: "mistyped field", request: greet, body: `{"title":""}`, status: 400, reply: "title"},
		{name: "two values", request: greet, body: `{}{}`, status: 400},
		{name: "too large", request: greet, body: strings.Repeat(" ", 65), status: 413, reply: "64 bytes"},
		{name: "Kafka's error", request: "POST http://localhost/api/v1/greet/missing", status: 404, reply: `"message":"no such thing","kafka_error":"UNKNOWN_TOPIC_OR_PARTITION"`},
		{name: "unknown path", request: "GET http://localhost/nothing", status: 404, reply: `"error_code":404`},
		{name: "wrong method", request: "PUT http://localhost/open", status: 405, reply: "takes GET"},

		{name: "own name", request: "POST http://Node-1.example.:8081/api/v1/greet/t", status: 200},
		{name: "IPv6", request: "POST http://[::1]:8081/api/v1/greet/t", status: 200},
		{name: "rebound name", request: "POST http://page.example:8081/api/v1/greet/t", headers: "Sec-Fetch-Site=same-origin", status: 403, reply: "--http-hosts"},
		{name: "any name with credentials", request: "POST http://balancer.example/api/v1/greet/t", user: "admin", status: 200},
		{name: "same origin", request: greet, headers: "Origin=http://127.0.0.1:8081", status: 200},
		{name: "other origin", request: greet, headers: "Origin=http://page.example", status: 403},
		{name: "other port", request: greet, headers: "Sec-Fetch-Site=same-site", status: 403},
		{name: "form with credentials", request: greet, headers: "Sec-Fetch-Site=cross-site Sec-Fetch-Dest=document", user: "admin", status: 403},
		{name: "image", request: heap, headers: "Sec-Fetch-Site=cross-site Sec-Fetch-Dest=image", status: 403},
		{name: "link", request: heap, headers: "Sec-Fetch-Site=cross-site Sec-Fetch-Dest=document", status: 200},

		{name: "no credentials", request: greet, user: "-", status: 401},
		{name: "no permission", request: greet, user: "bob", status: 403, reply: "TOPIC_AUTHORIZATION_FAILED"},
		{name: "profile without permission", request: heap, user: "bob", status: 403, reply: "CLUSTER_AUTHORIZATION_FAILED"},
		{name: "profile", request: heap + "?debug=1", user: "admin", status: 200, reply: "heap profile"},
		{name: "endless profile", request: "GET http://localhost/debug/pprof/profile?seconds=301", status: 400, reply: "1 to 300"},
		{name: "stranger's body", request: "GET http://localhost/open", body: "x", user: "-", status: 413},
		{name: "probe", request: "GET http://any.example/open", user: "-", status: 200},
	} {
		t.Run(c.name, func(t *testing.T) {
			method, url, _ := strings.Cut(c.request, " ")
			request := httptest.NewRequest(method, url, strings.NewReader(c.body))
			for header := range strings.FieldsSeq(c.headers) {
				name, value, _ := strings.Cut(header, "=")
				request.Header.Set(name, value)
			}
			if c.user != "" && c.user != "-" {
				request.SetBasicAuth(c.user, c.user)
			}
			s, handler := guarded(c.user != "")
			reply := httptest.NewRecorder()
			handler.ServeHTTP(reply, request)
			if reply.Code != c.status || !strings.Contains(reply.Body.String(), c.reply) {
				t.Errorf("got %d %.300s", reply.Code, reply.Body)
			}
			if held := s.bodyBytes.Load(); held != 0 {
				t.Errorf("%d bytes are still booked", held)
			}
		})
	}
}

func TestBodiesShareOneAllowance(t *testing.T) {
	s, handler := guarded(false)
	s.bodyBytes.Store(bodyMemoryBytes - 1)
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "http://localhost/api/v1/greet/t", strings.NewReader("{}")))
	if reply.Code != http.StatusTooManyRequests {
		t.Errorf("got %d %s", reply.Code, reply.Body)
	}
}

func TestEveryRouteSaysWhatItIsAndNeeds(t *testing.T) {
	s := New(Options{Logger: slog.New(slog.DiscardHandler)})
	s.handler(s.Routes()) // panics on a route without needs, and on two that collide
	for _, route := range s.Routes() {
		if route.Summary == "" {
			t.Errorf("%s %s has no summary", route.Method, route.Path)
		}
		if wildcard := route.Needs.NameFrom; wildcard != "" && !strings.Contains(route.Path, "{"+wildcard+"}") {
			t.Errorf("%s has no wildcard %q", route.Path, wildcard)
		}
	}
}

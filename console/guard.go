package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/auth"
)

// handler makes the mux. A route that does not say what it needs is our bug.
func (s *Server) handler(routes []Route) http.Handler {
	mux := http.NewServeMux()
	for _, route := range routes {
		if route.Needs == (Need{}) || route.Early && !route.Needs.Open {
			panic(fmt.Sprintf("console: %s %s does not say what it needs of its caller", route.Method, route.Path))
		}
		mux.HandleFunc(route.Method+" "+route.Path, func(w http.ResponseWriter, r *http.Request) { s.serve(&route, w, r) })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Type", "application/json")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		if sendToConsole(w, r) {
			return
		}
		if _, pattern := mux.Handler(r); pattern == "" {
			refuseUnknown(mux, w, r)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// refuseUnknown says in JSON what the mux would say in plain text.
func refuseUnknown(mux *http.ServeMux, w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		writeError(w, Errorf(http.StatusNotFound, "nothing is served at %.300q", r.URL.Path))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	writeError(w, Errorf(http.StatusMethodNotAllowed, "%.300q takes %s", r.URL.Path, strings.Join(allowed, ", ")))
}

func (s *Server) serve(route *Route, w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	defer func() {
		s.meters.httpRequests.WithLabelValues(r.Pattern).Observe(time.Since(start).Seconds())
		// net/http would log this where nobody looks.
		if p := recover(); p != nil {
			if err, _ := p.(error); !errors.Is(err, http.ErrAbortHandler) {
				s.logger.Error("an HTTP handler panicked", "route", r.Pattern, "panic", p, "stack", string(debug.Stack()))
			}
			panic(http.ErrAbortHandler)
		}
	}()
	if route.ContentType != "" {
		w.Header().Set("Content-Type", route.ContentType)
	}
	if err := s.run(route, w, r); err != nil {
		e := asError(err)
		s.meters.httpErrors.WithLabelValues(r.Pattern, strconv.Itoa(e.Status)).Inc()
		if e.Status == http.StatusInternalServerError {
			s.logger.Warn("an HTTP request failed", "route", r.Pattern, "error", err)
		}
		if !strings.HasSuffix(w.Header().Get("Content-Type"), "json") {
			w.Header().Set("Content-Type", "application/json")
		}
		if e.Status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", challenge(r))
		}
		writeError(w, e)
	}
}

func (s *Server) run(route *Route, w http.ResponseWriter, r *http.Request) error {
	if !route.Early && !s.ready.Load() {
		return errStarting
	}
	call, limit := &Call{Request: r}, route.MaxBodyBytes
	if !route.Needs.Open {
		if err := s.admit(route.Needs, call); err != nil {
			return err
		}
		limit = cmp.Or(limit, defaultMaxBodyBytes)
	}
	body := &meteredBody{server: s, Reader: http.MaxBytesReader(w, r.Body, limit)}
	defer body.release()
	if !route.Streamed {
		var err error
		if call.Bytes, err = body.all(); err != nil {
			return err
		}
	}

	timeout := cmp.Or(route.Timeout, defaultTimeout)
	// Both fail only on a connection that is closed.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Time{})
	_ = control.SetWriteDeadline(time.Now().Add(timeout + replyTimeout))
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	call.Request = r.WithContext(ctx)
	return route.Handle(w, call)
}

var errStarting = Errorf(http.StatusServiceUnavailable, "the node is waiting for its peers; its log says for which")

func (s *Server) admit(need Need, call *Call) (err error) {
	if s.isCrossOrigin(call.Request) {
		return Errorf(http.StatusForbidden, "a page from another origin may not call this node")
	}
	if call.Caller, err = s.Authenticate(call.Request); err != nil {
		if errors.Is(err, kerr.ThrottlingQuotaExceeded) {
			return err
		}
		e := asError(err)
		return Errorf(http.StatusUnauthorized, "%s", e.Message)
	}
	// A page whose own name has been pointed at this node is of the same origin,
	// but it has no credentials.
	if host := (&url.URL{Host: call.Host}).Hostname(); call.Caller.Principal == auth.Anonymous && !s.isKnownAs(host) {
		return Errorf(http.StatusForbidden, "this node is not known as %.300q; if it should be, add the name to --http-hosts", host)
	}
	call.authorizer = s.Authorizer
	if need.InHandler != "" {
		return nil
	}
	if need.NameFrom != "" {
		need.Name = call.PathValue(need.NameFrom)
	}
	return call.Require(need.Operation, need.Resource, need.Name)
}

// isCrossOrigin is net/http's check, and applies it also to every GET but the
// following of a link.
func (s *Server) isCrossOrigin(r *http.Request) bool {
	if r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document" {
		return false
	}
	return s.crossOrigin.Check(&http.Request{Method: http.MethodPost, URL: r.URL, Host: r.Host, Header: r.Header}) != nil
}

func (s *Server) isKnownAs(host string) bool {
	host = strings.TrimSuffix(host, ".")
	return net.ParseIP(host) != nil || strings.EqualFold(host, "localhost") ||
		slices.ContainsFunc(s.hosts, func(known string) bool { return strings.EqualFold(known, host) })
}

// meteredBody charges the server for bytes as they arrive, so that a caller
// cannot take up the allowance by promising them.
type meteredBody struct {
	io.Reader
	server *Server
	held   int64
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.held += int64(n)
	if n > 0 && b.server.bodyBytes.Add(int64(n)) > bodyMemoryBytes {
		return n, Errorf(http.StatusTooManyRequests, "requests in flight hold more than %d bytes", bodyMemoryBytes)
	}
	return n, err
}

func (b *meteredBody) all() ([]byte, error) {
	body, err := io.ReadAll(b)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, Errorf(http.StatusRequestEntityTooLarge, "the body is larger than %d bytes", tooLarge.Limit)
	}
	if _, ours := errors.AsType[*Error](err); err != nil && !ours {
		return nil, Errorf(http.StatusBadRequest, "reading the body: %s", err)
	}
	return body, err
}

func (b *meteredBody) release() { b.server.bodyBytes.Add(-b.held) }

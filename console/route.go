package console

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
)

// APIPrefix begins the path of every route of splav's own JSON API.
const APIPrefix = "/api/v1/"

// Route is one served method and path.
type Route struct {
	// Method and Path are a pattern of http.ServeMux.
	Method, Path string
	Summary      string
	// Needs must be set: a Route without it is refused when the table is built.
	Needs Need
	// Query lists the parameters that the handler reads.
	Query []Parameter
	// Request and Reply are the types of the JSON bodies, or nil. JSON sets them.
	Request, Reply reflect.Type
	// Status is that of a success, if not 200.
	Status int
	// ContentType is that of replies and errors, if not application/json.
	ContentType string

	// MaxBodyBytes defaults to 1 MiB, or to none if the route is open to Anyone.
	// Timeout, which ends the Call, defaults to 30 s.
	MaxBodyBytes int64
	Timeout      time.Duration
	// Streamed leaves the body, of any size, for the handler to read.
	Streamed bool
	// Early routes are served while the node still waits for its peers. They
	// must be open to Anyone.
	Early bool

	// Handle writes a reply, or returns an error before it has written anything.
	Handle func(http.ResponseWriter, *Call) error
}

// Parameter is one of a URL's query.
type Parameter struct{ Name, Summary string }

// Need is what a route asks of its caller before the handler runs.
type Need struct {
	// Open routes are served without authentication.
	Open bool
	// Operation on a Resource. The resource's name is the path's wildcard of the
	// name NameFrom, or else Name.
	Operation      kmsg.ACLOperation
	Resource       kmsg.ACLResourceType
	Name, NameFrom string
	// InHandler says what the handler checks with Call.Require or Call.Allows.
	InHandler string
}

// Anyone is the Need of a route that tells nothing of the cluster's data.
func Anyone() Need { return Need{Open: true} }

// OnCluster needs an operation on the cluster.
func OnCluster(operation kmsg.ACLOperation) Need {
	return Need{Operation: operation, Resource: kmsg.ACLResourceTypeCluster, Name: auth.ClusterName}
}

// OnTopic needs an operation on the topic that a wildcard of the path names.
func OnTopic(operation kmsg.ACLOperation, wildcard string) Need {
	return Need{Operation: operation, Resource: kmsg.ACLResourceTypeTopic, NameFrom: wildcard}
}

// OnGroup needs an operation on the group that a wildcard of the path names.
func OnGroup(operation kmsg.ACLOperation, wildcard string) Need {
	return Need{Operation: operation, Resource: kmsg.ACLResourceTypeGroup, NameFrom: wildcard}
}

// CheckedByHandler needs an authenticated caller, and leaves the rest, which
// `what` describes, to the handler.
func CheckedByHandler(what string) Need { return Need{InHandler: what} }

// Call is a request that has passed the guard.
type Call struct {
	*http.Request
	Caller auth.Caller
	// Bytes is the whole body.
	Bytes []byte

	authorizer *auth.Authorizer
}

// Allows reports whether the caller may do an operation on a resource.
func (c *Call) Allows(operation kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) bool {
	return c.authorizer.Allows(c.Caller, operation, resource, name)
}

// Require is Allows with the error that a handler should return.
func (c *Call) Require(operation kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) error {
	if c.Allows(operation, resource, name) {
		return nil
	}
	refusal := kerr.ClusterAuthorizationFailed
	switch resource {
	case kmsg.ACLResourceTypeTopic:
		refusal = kerr.TopicAuthorizationFailed
	case kmsg.ACLResourceTypeGroup:
		refusal = kerr.GroupAuthorizationFailed
	case kmsg.ACLResourceTypeTransactionalId:
		refusal = kerr.TransactionalIDAuthorizationFailed
	}
	return fmt.Errorf("%w: %s needs %s on %s %.300q", refusal, c.Caller.Principal, operation, resource, name)
}

// Int reads a whole number from the query, or returns unset if it is not there.
func (c *Call) Int(name string, unset, least, most int64) (int64, error) {
	text := c.URL.Query().Get(name)
	if text == "" {
		return unset, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		return 0, Errorf(http.StatusBadRequest, "%s=%.100q: want a whole number from %d to %d", name, text, least, most)
	}
	return n, nil
}

// None stands for a body that a request or a reply does not have. A reply of None has status 204.
type None struct{}

// JSON completes a route whose handler takes and returns JSON. An empty body is
// the zero Request. Under APIPrefix a field that Request lacks is refused.
func JSON[Request, Reply any](route Route, handler func(context.Context, *Call, Request) (Reply, error)) Route {
	route.Request, route.Reply = bodyType[Request](), bodyType[Reply]()
	if route.Reply == nil && route.Status == 0 {
		route.Status = http.StatusNoContent
	} else if route.Status == 0 {
		route.Status = http.StatusOK
	}
	route.Handle = func(w http.ResponseWriter, call *Call) error {
		var request Request
		if route.Request != nil {
			if err := decode(call.Bytes, &request, strings.HasPrefix(route.Path, APIPrefix)); err != nil {
				return Errorf(http.StatusBadRequest, "the body is not the JSON that is wanted: %.300s", err)
			}
		}
		reply, err := handler(call.Context(), call, request)
		if err != nil {
			return err
		}
		if route.Reply == nil {
			w.WriteHeader(route.Status)
			return nil
		}
		return writeJSON(w, route.Status, reply)
	}
	return route
}

func bodyType[T any]() reflect.Type {
	if t := reflect.TypeFor[T](); t != reflect.TypeFor[None]() {
		return t
	}
	return nil
}

func decode[T any](body []byte, into *T, strict bool) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	if strict {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(into); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("something follows the first value")
	}
	return nil
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.WriteHeader(status)
	_, _ = w.Write(append(encoded, '\n')) // fails only if the caller has gone
	return nil
}

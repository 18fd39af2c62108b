package access

import (
	"context"
	"net"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"splav/test/raw"
)

// conn is one user's socket. It never retries, so a test sees just what the node said.
type conn struct {
	t      *testing.T
	socket net.Conn
}

func dial(t *testing.T, address string) conn {
	t.Helper()
	socket, err := net.DialTimeout("tcp", address, patience)
	check(t, err)
	t.Cleanup(func() { socket.Close() })
	return conn{t, socket}
}

func (s *server) as(t *testing.T, user string) conn {
	t.Helper()
	if user == anonymous {
		return dial(t, s.open)
	}
	mechanism := scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	if user == admin {
		mechanism = plain.Auth{User: user, Pass: password}.AsMechanism()
	}
	c := dial(t, s.secured)
	c.must(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism.Name()})
	session, message, err := mechanism.Authenticate(t.Context(), s.secured)
	for done := false; !done && err == nil; {
		reply := c.must(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: message})
		done, message, err = session.Challenge(reply.(*kmsg.SASLAuthenticateResponse).SASLAuthBytes)
	}
	check(t, err)
	return c
}

func (c conn) try(request kmsg.Request) (kmsg.Response, error) {
	_ = c.socket.SetDeadline(time.Now().Add(patience))
	if _, err := c.socket.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, request, 1)); err != nil {
		return nil, err
	}
	reply, err := raw.ReadReply(c.socket, 1)
	if err != nil {
		return nil, err
	}
	return raw.DecodeReply(request, reply)
}

func (c conn) send(request kmsg.Request) kmsg.Response {
	c.t.Helper()
	response, err := c.try(request)
	if err != nil {
		c.t.Fatalf("%s v%d: %v", kmsg.NameForKey(request.Key()), request.GetVersion(), err)
	}
	return response
}

// must repeats a request while it meets a passing error, and fails on any other.
func (c conn) must(request kmsg.Request) (response kmsg.Response) {
	c.t.Helper()
	eventually(c.t, kmsg.NameForKey(request.Key())+" succeeds", func() bool {
		response = c.send(request)
		errs := errorsIn(response)
		if len(errs) > 0 && !errs[0].Retriable {
			c.t.Fatalf("%s: %v", kmsg.NameForKey(request.Key()), errs)
		}
		return len(errs) == 0
	})
	return response
}

// request lets the compiler infer a request's response type.
type request[R kmsg.Response] interface {
	kmsg.Request
	RequestWith(context.Context, kmsg.Requestor) (R, error)
}

func call[R kmsg.Response](c conn, req request[R]) R {
	c.t.Helper()
	return c.send(req).(R)
}

// errorsIn lists the different errors anywhere in a response.
func errorsIn(response kmsg.Response) (errs []*kerr.Error) {
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			walk(v.Elem())
		case reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		case reflect.Struct:
			for field, value := range v.Fields() {
				if field.Name != "ErrorCode" {
					walk(value)
				} else if err := kerr.TypedErrorForCode(int16(value.Int())); err != nil && !slices.Contains(errs, err) {
					errs = append(errs, err)
				}
			}
		}
	}
	walk(reflect.ValueOf(response))
	return errs
}

// wantError checks that a response has that error and no other. nil is none.
func wantError(t *testing.T, what string, response kmsg.Response, want *kerr.Error) {
	t.Helper()
	if got := errorsIn(response); len(got) > 1 || append(got, nil)[0] != want {
		t.Errorf("%s, %s v%d: got %v, want %v", what, kmsg.NameForKey(response.Key()), response.GetVersion(), got, want)
	}
}

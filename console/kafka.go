package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/admin"
)

// kafka is a client of the cluster with the rights of one caller.
type kafka struct {
	admin.Client
	raw *kgo.Client
}

// here is this node. Changes go through it, so that it shows them to the caller's next request.
func (k kafka) here() *kgo.Broker { return k.raw.SeedBrokers()[0] }

func (s *Server) connect(call *Call, options ...kgo.Opt) (k kafka, release func(), err error) {
	k.raw, release, err = s.Relay.Client(call.Context(), call.Caller, options...)
	k.Client.Client = kadm.NewClient(k.raw)
	return k, release, err
}

// viaKafka gives a handler a client for the length of its call.
func viaKafka[Request, Reply any](
	s *Server, handler func(context.Context, *Call, kafka, Request) (Reply, error), options ...kgo.Opt,
) func(context.Context, *Call, Request) (Reply, error) {
	return func(ctx context.Context, call *Call, request Request) (reply Reply, err error) {
		k, release, err := s.connect(call, options...)
		if err != nil {
			return reply, err
		}
		defer release()
		reply, err = handler(ctx, call, k, request)
		return reply, fromAdmin(err)
	}
}

func fromAdmin(err error) error {
	if refused, ok := errors.AsType[*admin.RefusedError](err); ok {
		return fmt.Errorf("%w: %s", refused.Code, refused.Message)
	}
	_, busy := errors.AsType[*admin.BusyError](err)
	_, mistake := errors.AsType[admin.Mistake](err)
	switch {
	case busy:
		return Errorf(http.StatusConflict, "%.4000s", err)
	case mistake:
		return Errorf(http.StatusBadRequest, "%.1000s", err)
	case errors.Is(err, admin.ErrNoTopic), errors.Is(err, admin.ErrNoGroup):
		return Errorf(http.StatusNotFound, "%.1000s", err)
	}
	return err
}

// takeTurn waits for one of a few tokens, which bound what costly requests hold together.
func takeTurn(ctx context.Context, tokens chan struct{}) (end func(), err error) {
	select {
	case tokens <- struct{}{}:
		return func() { <-tokens }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

const defaultPageSize, maxPageSize = 100, 1000

var (
	pageParameters  = []Parameter{{"offset", "how many to skip"}, {"limit", "the most to list, from 1 to 1000; 100 by default"}}
	searchParameter = Parameter{"q", "text that the name must contain, in any case"}
)

// onePage applies pageParameters, and never returns nil, which would be JSON's null.
func onePage[T any](call *Call, items []T) ([]T, error) {
	offset, badOffset := call.Int("offset", 0, 0, math.MaxInt32)
	limit, badLimit := call.Int("limit", defaultPageSize, 1, maxPageSize)
	items = items[min(int(offset), len(items)):]
	return append([]T{}, items[:min(int(limit), len(items))]...), cmp.Or(badOffset, badLimit)
}

// nameFilter applies searchParameter.
func nameFilter(call *Call) func(name string) bool {
	wanted := strings.ToLower(call.URL.Query().Get(searchParameter.Name))
	return func(name string) bool { return strings.Contains(strings.ToLower(name), wanted) }
}

package fault

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// Clients give up on a request sooner than faults end, so that they retry
	// while the first attempt is still under way.
	requestTimeout = time.Second
	retryPause     = 100 * time.Millisecond
)

// Client is a franz-go client that can also address one node.
type Client struct{ *kgo.Client }

// NewClient panics on invalid options. The caller closes the client.
func (t *Trial) NewClient(options ...kgo.Opt) *Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(t.cluster.Brokers()...),
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			return t.cluster.Dial(ctx, address)
		}),
		kgo.RequestTimeoutOverhead(requestTimeout), kgo.ProduceRequestTimeout(requestTimeout),
		kgo.RetryBackoffFn(func(int) time.Duration { return retryPause }), kgo.MetadataMinAge(2 * retryPause),
		kgo.DisableClientMetrics(),
		kgo.AlwaysRetryEOF(), // or a new connection that is cut passes for a TLS mismatch, and fails records
	}, options...)...)
	if err != nil {
		panic(err)
	}
	return &Client{client}
}

// Node sends each request to that node, and only once.
func (c *Client) Node(id int32) kmsg.Requestor { return c.SeedBrokers()[id-1] }

// Retry repeats attempt until it succeeds, and returns its last error if ctx ends first.
func Retry(ctx context.Context, attempt func() error) error {
	var last error
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !sleep(ctx, retryPause) {
			return fmt.Errorf("gave up: %w", last)
		}
	}
}

// outcomeOf takes an error for a refusal only if it is one of those given.
func outcomeOf(err error, refusals ...*kerr.Error) Outcome {
	if err == nil {
		return Acknowledged
	}
	for _, refusal := range refusals {
		if errors.Is(err, refusal) {
			return Refused
		}
	}
	return Unknown
}

func (o Outcome) String() string { return [...]string{"unknown", "acknowledged", "refused"}[o] }

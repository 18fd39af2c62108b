package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"splav/console"
)

// queueClient calls the queues of any node that answers, also of one that --brokers does not name.
type queueClient struct {
	mu    sync.Mutex
	flags clientFlags
	node  *apiClient // nil after a failure
}

func (f *clientFlags) connectQueues(ctx context.Context) (*queueClient, error) {
	c := &queueClient{flags: *f}
	_, err := c.current(ctx)
	return c, err
}

// learnNodes adds the cluster's other nodes to those that are tried.
func (c *queueClient) learnNodes(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, err := c.flags.connect(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	nodes, err := s.ListBrokers(ctx)
	addresses := c.flags.addresses()
	for _, node := range nodes {
		if address := net.JoinHostPort(node.Host, number(node.Port)); !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	c.flags.brokers, c.flags.answered = strings.Join(addresses, ","), ""
	return err
}

func (c *queueClient) current(ctx context.Context) (_ *apiClient, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.node == nil {
		flags := c.flags // a copy, which remembers who answered
		node, err := flags.connectAPI(ctx)
		if err != nil {
			return nil, err
		}
		c.node = node
	}
	return c.node, nil
}

func (c *queueClient) abandon(node *apiClient) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if node != nil && c.node == node {
		c.node = nil
		node.http.CloseIdleConnections()
	}
}

// isPassing reports an error that another try, or another node, may not have.
func isPassing(err error) bool {
	refused, answered := errors.AsType[*console.Error](err)
	if !answered {
		return err != nil
	}
	full := refused.Kafka == kerr.PolicyViolation.Message
	return refused.Status == http.StatusServiceUnavailable || refused.Status == http.StatusTooManyRequests && !full
}

// queueCall is a request about a queue.
type queueCall struct {
	method, path string
	// patience is how long one node may take. Zero means that the call is unsafe to repeat.
	patience time.Duration
}

func queuePath(name string, rest ...string) string {
	path := console.QueuesPath
	for _, part := range append([]string{name}, rest...) {
		path += "/" + strings.ReplaceAll(url.PathEscape(part), ".", "%2E") // or the server would resolve ".."
	}
	return path
}

func getting(path string) queueCall { return queueCall{http.MethodGet, path, 2 * answerTimeout} }

// callQueue repeats a call that may be repeated until it is answered or ctx ends.
func callQueue[Reply, Request any](ctx context.Context, c *queueClient, call queueCall, request Request) (reply Reply, err error) {
	defer func() { err = adviseOnQueue(err) }()
	for failures := 1; ; failures++ {
		var node *apiClient
		if node, err = c.current(ctx); err == nil {
			if call.patience == 0 {
				return callAPI[Reply](ctx, node, call.method, call.path, request)
			}
			attempt, cancel := context.WithTimeout(ctx, call.patience)
			reply, err = callAPI[Reply](attempt, node, call.method, call.path, request)
			cancel()
		}
		if !isPassing(err) || ctx.Err() != nil {
			return reply, err
		}
		c.abandon(node)
		select {
		case <-time.After(time.Duration(min(failures, 10)) * retryInterval):
		case <-ctx.Done():
			return reply, err
		}
	}
}

// queueReporting is asking over the queues' HTTP API.
func queueReporting(cmd *cobra.Command, ask func(ctx context.Context, c *queueClient, args []string) (report, error)) *cobra.Command {
	return asking(cmd, (*clientFlags).connectQueues, ask)
}

func adviseOnQueue(err error) error {
	if refused, ok := errors.AsType[*console.Error](err); ok && refused.Kafka == kerr.UnknownTopicOrPartition.Message {
		return fmt.Errorf("%w; see `splav queue list`", err)
	}
	return err
}

// prepare is for a command that may run for long: it checks that the queue exists, and learns of other nodes.
func (c *queueClient) prepare(ctx context.Context, flags *clientFlags, name string) error {
	return flags.within(ctx, func(ctx context.Context) error {
		if _, err := callQueue[console.Queue](ctx, c, getting(queuePath(name)), console.None{}); err != nil {
			return err
		}
		return c.learnNodes(ctx)
	})
}

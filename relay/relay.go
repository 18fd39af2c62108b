// Package relay gives a node a Kafka client of its own cluster that acts for an
// HTTP caller. Its requests travel between peers and end in the brokers' usual
// handlers, so they meet the same ACLs and checks as any client's, and work
// whatever addresses the nodes advertise.
package relay

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
	"splav/protocol"
	"splav/replication"
)

const (
	method        = "relay"
	clientID      = "splav-console"
	maxFrameBytes = 128 << 20
	retryInterval = 100 * time.Millisecond
)

// Relay carries requests to any node, and serves those for this one.
type Relay struct {
	host   *replication.Host
	self   int32
	server *protocol.Server
}

// New has the node answer its peers from now on. It needs no closing.
func New(host *replication.Host, self int32, server *protocol.Server) *Relay {
	r := &Relay{host, self, server}
	host.Handle(method, r.answer)
	return r
}

// Client returns a client that lasts until ctx ends or release is called, which it must be.
func (r *Relay) Client(ctx context.Context, caller auth.Caller, options ...kgo.Opt) (client *kgo.Client, release func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	var carriers sync.WaitGroup
	var starting sync.Mutex // a dial may still be under way when the client has closed
	dial := func(_ context.Context, _, address string) (net.Conn, error) {
		host, _, _ := net.SplitHostPort(address)
		node, err := strconv.ParseInt(host, 10, 32)
		starting.Lock()
		defer starting.Unlock()
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		near, far := net.Pipe()
		carriers.Go(func() { r.carry(ctx, caller, int32(node), far) })
		return near, nil
	}
	client, err = kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(hostOf(r.self)), kgo.Dialer(dial), kgo.ClientID(clientID), kgo.DisableClientMetrics(),
		kgo.BrokerMaxReadBytes(maxFrameBytes), kgo.MetadataMinAge(retryInterval), kgo.RetryTimeout(5 * time.Second),
		kgo.RetryBackoffFn(func(int) time.Duration { return retryInterval }),
	}, options...)...)
	if err != nil {
		cancel()
		return nil, nil, err
	}
	return client, func() {
		client.Close()
		starting.Lock()
		cancel()
		starting.Unlock()
		carriers.Wait()
	}, nil
}

// carry ends the connection on any failure, which the client takes as it would a network's.
func (r *Relay) carry(ctx context.Context, caller auth.Caller, node int32, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	from := kbin.AppendCompactString(kbin.AppendCompactString(nil, caller.Principal), caller.Host)
	for {
		request, err := protocol.ReadFrame(conn, maxFrameBytes)
		if err != nil {
			return
		}
		reply, err := r.host.Call(ctx, node, method, slices.Concat(from, request))
		if err != nil {
			return
		}
		if _, err := conn.Write(reply); err != nil {
			return
		}
	}
}

func (r *Relay) answer(ctx context.Context, message []byte) ([]byte, error) {
	reader := kbin.Reader{Src: message}
	principal, host := reader.CompactString(), reader.CompactString()
	if !reader.Ok() {
		return nil, errors.New("a relayed request does not name its caller")
	}
	return r.server.Exchange(ctx, protocol.Listener{Readdress: readdress}, principal, host, reader.Src, maxFrameBytes)
}

func hostOf(node int32) string { return strconv.Itoa(int(node)) }

// readdress names each node by its id, which is all that dialling needs.
func readdress(response kmsg.Response) {
	switch r := response.(type) {
	case *kmsg.MetadataResponse:
		for i, node := range r.Brokers {
			r.Brokers[i].Host = hostOf(node.NodeID)
		}
	case *kmsg.FindCoordinatorResponse:
		r.Host = hostOf(r.NodeID)
		for i, node := range r.Coordinators {
			r.Coordinators[i].Host = hostOf(node.NodeID)
		}
	case *kmsg.ProduceResponse:
		for i, node := range r.Brokers {
			r.Brokers[i].Host = hostOf(node.NodeID)
		}
	}
}

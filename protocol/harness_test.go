package protocol

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var roomy = Limits{Connections: 10_000, RequestMemoryBytes: 64 << 20, Idle: 10 * time.Minute}

// testServer is a Server on pipes, whose handlers the test controls: a Produce
// stays pending until finished, a Fetch polls for its MaxWaitMillis and returns
// MinBytes of records, and Metadata names the client.
type testServer struct {
	*Server
	t        *testing.T
	incoming chan accepted
	closed   chan struct{}
	close    func()

	mu      sync.Mutex
	started []*testPending

	polling, described, writes atomic.Int32
}

type accepted struct {
	socket net.Conn
	err    error
}

func startServer(t *testing.T, limits Limits) *testServer {
	s := &testServer{t: t, incoming: make(chan accepted), closed: make(chan struct{})}
	s.close = sync.OnceFunc(func() { close(s.closed) })
	s.Server = NewServer([]Route{
		{Key: kmsg.Produce, MaxVersion: 13, MaxBytes: 100 << 20, NewPipeline: func() Pipeline { return s }},
		{Key: kmsg.Fetch, MinVersion: 4, MaxVersion: 18, MaxBytes: 1 << 20, Handle: s.fetch},
		{Key: kmsg.Metadata, MaxVersion: 13, MaxBytes: 1 << 20, Handle: s.metadata},
		{Key: kmsg.ApiVersions, MaxVersion: 3, MaxBytes: 1 << 10, Handle: func(context.Context, Client, kmsg.Request) Reply {
			return Reply{Body: kmsg.NewPtrApiVersionsResponse()}
		}},
	}, limits, slog.New(slog.DiscardHandler))
	served := make(chan error)
	go func() { served <- s.Serve(Listener{Listener: pipeListener{s}}) }()
	t.Cleanup(func() {
		s.Close()
		if err := <-served; err != nil {
			t.Errorf("Serve: %v", err)
		}
		if s.budget.free != limits.RequestMemoryBytes {
			t.Errorf("%d bytes of the budget were not repaid", limits.RequestMemoryBytes-s.budget.free)
		}
		if s.budget.reserve != limits.RequestMemoryBytes/8 || s.waiting.oldest != nil || s.unread.oldest != nil {
			t.Error("reserved or parked memory was not given back")
		}
	})
	return s
}

type pipeListener struct{ server *testServer }

func (l pipeListener) Addr() net.Addr { return nil }
func (l pipeListener) Close() error   { l.server.close(); return nil }
func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case next := <-l.server.incoming:
		return next.socket, next.err
	case <-l.server.closed:
		return nil, net.ErrClosed
	}
}

func (s *testServer) metadata(_ context.Context, client Client, _ kmsg.Request) Reply {
	s.described.Add(1)
	return Reply{Body: &kmsg.MetadataResponse{ClusterID: &client.ID}}
}

func (s *testServer) fetch(ctx context.Context, _ Client, body kmsg.Request) Reply {
	request := body.(*kmsg.FetchRequest)
	s.polling.Add(1)
	defer s.polling.Add(-1)
	select {
	case <-time.After(time.Duration(request.MaxWaitMillis) * time.Millisecond):
	case <-ctx.Done():
	}
	return Reply{
		Body:    &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{{Partitions: make([]kmsg.FetchResponseTopicPartition, 1)}}},
		Records: []Records{&memoryRecords{Reader: bytes.NewReader(make([]byte, request.MinBytes))}},
	}
}

type testPending struct {
	ctx      context.Context
	records  []byte
	done     chan struct{}
	response kmsg.Response
	err      error
}

func (s *testServer) Start(ctx context.Context, _ Client, request kmsg.Request) (Pending, error) {
	records := bytes.Clone(request.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records)
	pending := &testPending{ctx: ctx, records: records, done: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = append(s.started, pending)
	return pending, nil
}

func (s *testServer) pending() []*testPending {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.started
}

func (p *testPending) succeed() { p.finish(kmsg.NewPtrProduceResponse(), nil) }

func (p *testPending) finish(response kmsg.Response, err error) {
	p.response, p.err = response, err
	close(p.done)
}

func (p *testPending) Ready() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *testPending) Wait() (kmsg.Response, error) {
	select {
	case <-p.done:
		return p.response, p.err
	case <-p.ctx.Done():
		return nil, nil
	}
}

type countingSocket struct {
	net.Conn
	writes *atomic.Int32
}

func (c countingSocket) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

type testClient struct {
	net.Conn
	t *testing.T
}

func (s *testServer) dial() testClient {
	ours, theirs := net.Pipe()
	s.incoming <- accepted{socket: countingSocket{theirs, &s.writes}}
	return testClient{ours, s.t}
}

// send does not wait, as a pipe has no buffer. A failure shows as a missing reply.
func (c testClient) send(frames ...[]byte) {
	go func() { _, _ = c.Write(bytes.Join(frames, nil)) }()
}

// receive returns the next reply, from after its correlation id.
func (c testClient) receive(correlationID int32) []byte {
	c.t.Helper()
	var header struct{ Size, CorrelationID int32 }
	if err := binary.Read(c, binary.BigEndian, &header); err != nil || header.CorrelationID != correlationID {
		c.t.Fatalf("waiting for reply %d, got %d: %v", correlationID, header.CorrelationID, err)
	}
	body := make([]byte, header.Size-4)
	if _, err := io.ReadFull(c, body); err != nil {
		c.t.Fatal(err)
	}
	return body
}

func (c testClient) ping() {
	c.t.Helper()
	c.send(frameOf(&kmsg.MetadataRequest{}, 99))
	c.receive(99)
}

// awaitClose returns how long the server took to close, having sent nothing.
func (c testClient) awaitClose() time.Duration {
	c.t.Helper()
	began := time.Now()
	if sent, err := io.ReadAll(c); len(sent) > 0 || err != nil {
		c.t.Fatalf("got %d bytes and %v instead of a close", len(sent), err)
	}
	return time.Since(began)
}

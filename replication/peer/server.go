package peer

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	pb "splav/replication/replicationpb"
)

const (
	maxServedConns   = 4096
	acceptRetryDelay = 50 * time.Millisecond
)

// Server answers other nodes.
type Server struct {
	// Greet answers a hello, and says whether that node may send requests.
	Greet func(hello *pb.Hello) (answer *pb.Hello, admitted bool)
	// Handle may use payload only until it returns.
	Handle func(ctx context.Context, request *pb.Request, payload []byte) *pb.Response
}

// Serve returns when ctx has ended, with listener and its connections closed.
func (s Server) Serve(ctx context.Context, listener net.Listener) {
	var conns sync.WaitGroup
	defer conns.Wait()
	conns.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	slots := make(chan struct{}, maxServedConns)
	for ctx.Err() == nil {
		raw, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptRetryDelay)
			continue
		}
		select {
		case slots <- struct{}{}:
			conns.Go(func() {
				stream := newConn(raw)
				// The caller sees the connection break, and reports it.
				_ = during(ctx, stream, func() error { return s.serveConn(ctx, stream) })
				_ = stream.Close()
				<-slots
			})
		default:
			_ = raw.Close()
		}
	}
}

func (s Server) serveConn(ctx context.Context, stream *conn) error {
	hello := &pb.Hello{}
	if err := stream.SetDeadline(time.Now().Add(helloTimeout)); err != nil {
		return err
	}
	if err := stream.receiveHeader(hello, maxHelloBytes); err != nil {
		return err
	}
	answer, admitted := s.Greet(hello)
	if err := stream.send(answer, nil); err != nil || !admitted {
		return err
	}
	if err := stream.SetDeadline(time.Time{}); err != nil {
		return err
	}
	for {
		request := &pb.Request{}
		payload, memory, err := stream.receive(request, MaxMessageBytes)
		if err != nil {
			return err
		}
		err = stream.send(s.Handle(ctx, request, payload), nil)
		memory.Release()
		if err != nil {
			return err
		}
	}
}

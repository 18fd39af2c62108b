package peer

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"splav/replication/memnet"
	pb "splav/replication/replicationpb"
)

// serve starts a server that echoes payloads, and hangs on an empty one.
func serve(t *testing.T, admits bool) *Client {
	network := memnet.New()
	listener, err := network.Listen("server", "server")
	if err != nil {
		t.Fatal(err)
	}
	go Server{
		Greet: func(*pb.Hello) (*pb.Hello, bool) { return &pb.Hello{}, admits },
		Handle: func(ctx context.Context, _ *pb.Request, payload []byte) *pb.Response {
			if len(payload) == 0 {
				<-ctx.Done()
			}
			return &pb.Response{Body: payload}
		},
	}.Serve(t.Context(), listener)
	return &Client{
		Address: "server", Dial: network.Dialer("client"),
		Hello: func() *pb.Hello { return &pb.Hello{} }, Check: func(*pb.Hello) error { return nil },
	}
}

func TestSlowRequestHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, slow := serve(t, true), make(chan error)
		go func() {
			_, err := client.Send(t.Context(), &pb.Request{})
			slow <- err
		}()
		synctest.Wait()
		for _, size := range []int{1, smallBytes, 1 << 20} {
			part := bytes.Repeat([]byte{7}, size)
			if response, err := client.Send(t.Context(), &pb.Request{}, part, part); err != nil || !bytes.Equal(response.Body, append(part, part...)) {
				t.Fatalf("%d bytes: %v", size, err)
			}
		}
		if client.Reset(); <-slow == nil {
			t.Fatal("Reset did not fail the request in flight")
		}
	})
}

func TestRequestEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := serve(t, true).Send(ctx, &pb.Request{}); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestNodeThatIsNotAdmittedIsNotServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, err := serve(t, false).Send(t.Context(), &pb.Request{}, []byte("x")); err == nil {
			t.Fatal("it was served")
		}
	})
}

type recorder struct {
	net.Conn
	sent bytes.Buffer
}

func (r *recorder) Write(data []byte) (int, error) { return r.sent.Write(data) }

func encoded(t testing.TB) []byte {
	wire := &recorder{}
	if err := newConn(wire).send(&pb.Request{Term: 3}, [][]byte{[]byte("payload")}); err != nil {
		t.Fatal(err)
	}
	return wire.sent.Bytes()
}

func decode(data []byte) ([]byte, error) {
	stream := newConn(nil)
	stream.reader = bufio.NewReader(bytes.NewReader(data))
	payload, _, err := stream.receive(&pb.Request{}, maxHelloBytes)
	return payload, err
}

func TestEveryFlippedByteIsNoticed(t *testing.T) {
	for i := range encoded(t) {
		data := encoded(t)
		data[i] ^= 1
		if _, err := decode(data); err == nil {
			t.Errorf("byte %d", i)
		}
	}
}

func FuzzReceive(f *testing.F) {
	f.Add(encoded(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if payload, err := decode(data); err == nil && !bytes.Contains(data, payload) {
			t.Fatal("the payload is not from the message")
		}
	})
}

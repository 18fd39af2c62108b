package protocol

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// instant acknowledges every Produce at once, which leaves the server's own cost.
type instant struct{ response kmsg.ProduceResponse }

func (i *instant) Start(context.Context, Client, kmsg.Request) (Pending, error) { return i, nil }
func (i *instant) Ready() bool                                                  { return true }
func (i *instant) Wait() (kmsg.Response, error)                                 { return &i.response, nil }

func BenchmarkProduceRoundTrip(b *testing.B) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	route := Route{Key: kmsg.Produce, MaxVersion: 13, MaxBytes: 2 << 20, NewPipeline: func() Pipeline { return new(instant) }}
	server := NewServer([]Route{route}, roomy, slog.New(slog.DiscardHandler))
	defer server.Close()
	go server.Serve(Listener{Listener: listener}) //nolint:errcheck // a failure shows in the client

	for _, size := range []int{200, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			socket, err := net.Dial("tcp", listener.Addr().String())
			if err != nil {
				b.Fatal(err)
			}
			defer socket.Close()
			request := frameOf(produceRequest(13, make([]byte, size)), 0)
			reply := appendReply(nil, prefix{}, &kmsg.ProduceResponse{Version: 13})
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := socket.Write(request); err != nil {
					b.Fatal(err)
				}
				if _, err := io.ReadFull(socket, reply); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

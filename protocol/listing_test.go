package protocol

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestFewListingsAreBuiltAtOnce(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.Metadata, kmsg.DescribeACLs, kmsg.DescribeUserSCRAMCredentials, kmsg.ListConfigResources} {
		synctest.Test(t, func(t *testing.T) {
			var building atomic.Int32
			s := &testServer{incoming: make(chan accepted), closed: make(chan struct{})}
			s.close = sync.OnceFunc(func() { close(s.closed) })
			s.Server = NewServer([]Route{{Key: key, MaxBytes: 1 << 10, Handle: func(ctx context.Context, _ Client, request kmsg.Request) Reply {
				building.Add(1)
				<-ctx.Done()
				return Reply{Body: request.ResponseKind()}
			}}}, roomy, slog.New(slog.DiscardHandler))
			go func() { _ = s.Serve(Listener{Listener: pipeListener{s}}) }()
			defer s.Close()
			for range cap(s.listing) + 3 {
				ours, theirs := net.Pipe()
				defer ours.Close()
				s.incoming <- accepted{socket: theirs}
				if _, err := ours.Write(kmsg.NewRequestFormatter().AppendRequest(nil, key.Request(), 0)); err != nil {
					t.Fatal(err)
				}
			}
			if synctest.Wait(); int(building.Load()) != cap(s.listing) {
				t.Errorf("%d replies to %s are built at once, want %d", building.Load(), key.Name(), cap(s.listing))
			}
		})
	}
}

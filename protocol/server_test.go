package protocol

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func withServer(t *testing.T, limits Limits, test func(*testing.T, *testServer)) {
	synctest.Test(t, func(t *testing.T) { test(t, startServer(t, limits)) })
}

func produces(count int) (frames [][]byte) {
	for i := range count {
		frames = append(frames, frameOf(produceRequest(9, []byte{byte(i)}), int32(i)))
	}
	return frames
}

func TestProducesOverlapAndAreAnsweredInOrderInOneWrite(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *testServer) {
		client := s.dial()
		client.send(append(produces(5), frameOf(&kmsg.MetadataRequest{}, 5))...)
		synctest.Wait()
		if len(s.pending()) != 5 || s.described.Load() != 0 {
			t.Fatalf("%d produces and %d later requests started; want 5 and 0", len(s.pending()), s.described.Load())
		}
		for i, pending := range slices.Backward(s.pending()) {
			if pending.records[0] != byte(i) {
				t.Fatalf("request %d started as number %d", pending.records[0], i)
			}
			pending.succeed()
		}
		for i := range int32(6) {
			client.receive(i)
		}
		if writes := s.writes.Load(); writes != 2 {
			t.Errorf("%d writes; want one for the produces and one after", writes)
		}
	})
}

func TestAReadyReplyDoesNotWaitForTheNext(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *testServer) {
		client := s.dial()
		client.send(produces(2)...)
		synctest.Wait()
		s.pending()[0].succeed()
		client.receive(0)
	})
}

func TestAPendingRequestMayStaySilentOrCloseTheConnection(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *testServer) {
		client := s.dial()
		client.send(produces(4)...)
		synctest.Wait()
		s.pending()[3].succeed()
		s.pending()[2].finish(nil, errors.New("failed"))
		s.pending()[1].succeed()
		s.pending()[0].finish(nil, nil)
		client.receive(1)
		if waited := client.awaitClose(); waited > 0 {
			t.Errorf("closed after %v", waited)
		}
	})
}

func TestRequestsInFlightAreLimited(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *testServer) {
		s.dial().send(produces(2 * maxPipelined)...)
		synctest.Wait()
		// Beside the queue, one is being awaited and one waits for room.
		if started := len(s.pending()); started != maxPipelined+2 {
			t.Errorf("%d requests started", started)
		}
	})
}

func TestFramesOfEverySizeArriveIntact(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *testServer) {
		client, random := s.dial(), rand.NewChaCha8([32]byte{})
		overhead := len(frameOf(produceRequest(3, nil), 0)) - prefixBytes
		for i, size := range []int{1 << 20, overhead, residentBytes, residentBytes + 1, 1 << 20, 5 << 20, 100} {
			records := make([]byte, size-overhead)
			_, _ = random.Read(records) // it never fails
			client.send(frameOf(produceRequest(3, records), int32(i)))
			synctest.Wait()
			if !bytes.Equal(s.pending()[i].records, records) {
				t.Fatalf("a frame of %d bytes changed", size)
			}
		}
	})
}

func TestUnknownApiVersionsVersionGetsOurRange(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *testServer) {
		client := s.dial()
		client.send(frameOf(&kmsg.ApiVersionsRequest{Version: 99}, 1))
		var response kmsg.ApiVersionsResponse
		if err := response.ReadFrom(client.receive(1)); err != nil || response.ErrorCode != kerr.UnsupportedVersion.Code ||
			len(response.ApiKeys) != 1 || response.ApiKeys[0].ApiKey != 18 || response.ApiKeys[0].MaxVersion != 3 {
			t.Fatalf("got %+v, %v", response, err)
		}
		client.send(frameOf(&kmsg.ApiVersionsRequest{Version: 3}, 2))
		response = kmsg.ApiVersionsResponse{Version: 3}
		if err := response.ReadFrom(client.receive(2)); err != nil || response.ErrorCode != 0 {
			t.Fatalf("the retry got %+v, %v", response, err)
		}
	})
}

func TestHandlersSeeEachRequestsClientID(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *testServer) {
		client := s.dial()
		for _, id := range []string{"first", "second", ""} {
			client.send(kmsg.NewRequestFormatter(kmsg.FormatterClientID(id)).AppendRequest(nil, &kmsg.MetadataRequest{Version: 2}, 1))
			response := kmsg.MetadataResponse{Version: 2}
			if err := response.ReadFrom(client.receive(1)); err != nil || *response.ClusterID != id {
				t.Errorf("%q was seen as %q: %v", id, *response.ClusterID, err)
			}
		}
	})
}

func rawFrame(size int32, key kmsg.Key, version int16, rest ...byte) []byte {
	return append(kbin.AppendInt32(kbin.AppendInt16(kbin.AppendInt16(kbin.AppendInt32(nil, size), key.Int16()), version), 0), rest...)
}

func TestBadFramesCloseTheConnectionAtOnce(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *testServer) {
		for name, frame := range map[string][]byte{
			"negative size":         {0xff, 0xff, 0xff, 0xff},
			"too small":             {0, 0, 0, 7},
			"too large for any API": {0x7f, 0xff, 0xff, 0xff},
			"too large for its API": rawFrame(2<<20, kmsg.Metadata, 0),
			"unknown API":           rawFrame(10, 999, 0),
			"unknown version":       rawFrame(10, kmsg.Fetch, 3),
			"HTTP":                  []byte("GET / HTTP/1.1\r\n\r\n"),
			"lying client id":       rawFrame(10, kmsg.Metadata, 0, 0x7f, 0xff),
			"lying count":           rawFrame(14, kmsg.Metadata, 0, 0, 0, 0x7f, 0xff, 0xff, 0xff),
			"lying tag count":       rawFrame(15, kmsg.Metadata, 9, 0, 0, 0xff, 0xff, 0xff, 0xff, 0x07),
		} {
			client := s.dial()
			client.send(frame)
			if waited := client.awaitClose(); waited > 0 {
				t.Errorf("%s: closed after %v", name, waited)
			}
		}
		s.dial().ping()
	})
}

func TestSilentConnectionsAreClosed(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *testServer) {
		large := frameOf(produceRequest(9, make([]byte, 1<<20)), 0)
		for name, test := range map[string]struct {
			sent  []byte
			limit time.Duration
		}{
			"idle":             {nil, roomy.Idle},
			"inside the size":  {large[:2], frameTimeout},
			"after the prefix": {large[:prefixBytes], frameTimeout},
			"inside the body":  {large[:len(large)/2], frameTimeout},
		} {
			client := s.dial()
			client.send(test.sent)
			if waited := client.awaitClose(); waited < test.limit || waited > test.limit+test.limit/8 {
				t.Errorf("%s: closed after %v; want %v", name, waited, test.limit)
			}
		}
	})
}

func TestALongPollEndsWhenItsClientLeaves(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *testServer) {
		client := s.dial()
		for i := range int32(2) { // being watched leaves the connection usable
			client.send(frameOf(&kmsg.FetchRequest{Version: 12, MaxWaitMillis: 1000}, i))
			client.receive(i)
		}
		client.send(frameOf(&kmsg.FetchRequest{Version: 12, MaxWaitMillis: 3_600_000}, 2))
		<-time.After(time.Second)
		if s.polling.Load() != 1 {
			t.Fatal("the poll is not waiting")
		}
		client.Close()
		synctest.Wait()
		if s.polling.Load() != 0 {
			t.Fatal("the poll outlived its client")
		}
	})
}

func TestARequestSentDuringALongPollIsKept(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *testServer) {
		client := s.dial()
		client.send(frameOf(&kmsg.FetchRequest{Version: 12, MaxWaitMillis: 2000}, 1))
		<-time.After(time.Second)
		client.send(frameOf(&kmsg.MetadataRequest{}, 2))
		client.receive(1)
		client.receive(2)
	})
}

func TestConnectionsPastTheLimitAreRefused(t *testing.T) {
	limits := roomy
	limits.Connections = 2
	withServer(t, limits, func(t *testing.T, s *testServer) {
		first, second := s.dial(), s.dial()
		if waited := s.dial().awaitClose(); waited > 0 {
			t.Errorf("refused after %v", waited)
		}
		second.ping()
		first.Close()
		synctest.Wait()
		s.dial().ping()
	})
}

func TestAcceptErrorsAreSurvived(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *testServer) {
		for range 20 {
			s.incoming <- accepted{err: syscall.EMFILE}
		}
		s.dial().ping()
	})
}

func TestCloseAnswersWhatIsDueAndWaitsNoLonger(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *testServer) {
		producer, idle, halfway, poller := s.dial(), s.dial(), s.dial(), s.dial()
		producer.send(produces(2)...)
		halfway.send(rawFrame(1<<20, kmsg.Produce, 9, make([]byte, 10_000)...))
		poller.send(frameOf(&kmsg.FetchRequest{Version: 12, MaxWaitMillis: 60_000}, 7))
		synctest.Wait()

		began := time.Now()
		go s.Close()
		poller.receive(7)
		if waited := idle.awaitClose() + halfway.awaitClose() + poller.awaitClose(); waited > 0 {
			t.Errorf("connections with nothing due were kept for %v", waited)
		}
		s.pending()[0].succeed()
		producer.receive(0)
		if producer.awaitClose(); time.Since(began) != closeGrace {
			t.Errorf("a request that never finishes was given %v", time.Since(began))
		}
	})
}

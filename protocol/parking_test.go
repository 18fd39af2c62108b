package protocol

import (
	"errors"
	"net"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestLongPollsLeaveTheBudgetAndTheOldestAreAnsweredEarly(t *testing.T) {
	withServer(t, tight, func(t *testing.T, s *testServer) {
		frame := frameOf(&kmsg.FetchRequest{Version: 12, MaxWaitMillis: 300_000, Rack: strings.Repeat("r", 30_000)}, 1)
		fitting := int(tight.RequestMemoryBytes) / 2 / (decodedWeight * len(frame))
		var clients []testClient
		for i := range fitting + 2 {
			clients = append(clients, s.dial())
			clients[i].send(frame)
			<-time.After(time.Second)
		}
		if lent, polling := s.lent(), int(s.polling.Load()); lent != 0 || polling != fitting {
			t.Fatalf("%d polls wait, with %d bytes of the budget; want %d, with none", polling, lent, fitting)
		}
		clients[0].receive(1)
		clients[0].send(frameOf(&kmsg.FetchRequest{Version: 12, MaxWaitMillis: 5000}, 2))
		began := time.Now()
		if clients[0].receive(2); time.Since(began) != 5*time.Second {
			t.Errorf("the next poll of that client waited %v", time.Since(began))
		}
	})
}

func TestHeavyPollsDoNotHoldUpTheQueue(t *testing.T) {
	withServer(t, tight, func(t *testing.T, s *testServer) {
		frame := frameOf(&kmsg.FetchRequest{Version: 12, MaxWaitMillis: 300_000, Rack: strings.Repeat("r", 300_000)}, 1)
		for range 50 {
			s.dial().send(frame)
		}
		if <-time.After(time.Second); s.lent() != 0 {
			t.Errorf("%d bytes are lent", s.lent())
		}
	})
}

func TestUnreadRepliesAreBoundedByDroppingTheOldest(t *testing.T) {
	withServer(t, tight, func(t *testing.T, s *testServer) {
		frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID(strings.Repeat("c", 30_000))).AppendRequest(nil, &kmsg.MetadataRequest{Version: 2}, 1)
		var clients []testClient
		for i := range 200 {
			clients = append(clients, s.dial())
			clients[i].send(frame)
			synctest.Wait()
		}
		if kept := int64(s.Connections()); kept*30_000 > tight.RequestMemoryBytes/2 {
			t.Errorf("%d replies are kept", kept)
		}
		if waited := clients[0].awaitClose(); waited > 0 {
			t.Errorf("the oldest was dropped after %v", waited)
		}
		clients[199].receive(1)
	})
}

func TestPipelinedRequestsAreChargedByTheirPartitions(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *testServer) {
		const partitions = 10_000
		frame := frameOf(produceRequest(9, make([][]byte, partitions)...), 0)
		s.dial().send(frame, frame, frame, frame, frame, frame, frame)
		synctest.Wait()
		started := len(s.pending())
		if want := maxPipelinedBytes/(partitions*produceEntryBytes) + 1; started != want {
			t.Errorf("%d requests started; want %d", started, want)
		}
		if held := s.lent(); held < int64(started*partitions*produceEntryBytes-unchargedBytes) {
			t.Errorf("only %d bytes are counted", held)
		}
	})
}

func TestOnlyAProducerThatDoesNotReadIsDroppedForItsBacklog(t *testing.T) {
	withServer(t, tight, func(t *testing.T, s *testServer) {
		client := s.dial()
		client.send(produces(1)[0], frameOf(produceRequest(9, make([][]byte, 10_000)...), 1))
		<-time.After(time.Minute)
		if s.Connections() != 1 || !s.budget.overdrawn() {
			t.Fatal("want a producer that waits for a slow disk, with the budget spent")
		}
		s.pending()[0].succeed()
		<-time.After(3 * stallTimeout)
		if s.Connections() != 0 || s.lent() != 0 {
			t.Errorf("%d bytes are still lent", s.lent())
		}
	})
}

func TestATrickleGivesWayAndSmallRequestsGoFirst(t *testing.T) {
	withServer(t, tight, func(t *testing.T, s *testServer) {
		frame := frameOf(produceRequest(9, make([]byte, 6<<20)), 0)
		for range 20 {
			client := s.dial()
			go func() {
				_, err := client.Write(frame[:2<<20])
				for ; err == nil; _, err = client.Write([]byte{0}) {
					<-time.After(100 * time.Millisecond)
				}
			}()
			synctest.Wait()
		}
		s.dial().send(frameOf(produceRequest(9, make([]byte, 100_000)), 0))
		if synctest.Wait(); len(s.pending()) != 1 {
			t.Error("a request that fits the reserve waits")
		}
		s.dial().send(frameOf(produceRequest(9, make([]byte, 1<<20)), 0))
		if <-time.After(2 * stallTimeout); len(s.pending()) != 2 {
			t.Error("a larger one still waits")
		}
		s.Close()
		<-time.After(time.Second) // for the senders to notice
	})
}

func TestAClientThatLeavesBehindAQueuedRequestIsNoticed(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *testServer) {
		client := s.dial()
		client.send(frameOf(&kmsg.FetchRequest{Version: 12, MaxWaitMillis: 3_600_000}, 1), frameOf(&kmsg.MetadataRequest{}, 2))
		<-time.After(time.Second)
		client.Close()
		synctest.Wait()
		if s.polling.Load() != 0 {
			t.Fatal("the poll outlived its client")
		}
	})
}

func TestAHangUpIsSeenBehindUnreadBytes(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows it")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, dialErr := net.Dial("tcp", listener.Addr().String())
	socket, err := listener.Accept()
	if err := errors.Join(dialErr, err); err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	_, err = client.Write(make([]byte, 4*residentBytes))
	if err := errors.Join(err, socket.SetReadDeadline(time.Now().Add(20*time.Millisecond))); err != nil || awaitHangUp(socket) {
		t.Fatalf("a client that stays was taken to have left (%v)", err)
	}
	time.AfterFunc(10*time.Millisecond, func() { client.Close() })
	if err := socket.SetReadDeadline(time.Now().Add(time.Minute)); err != nil || !awaitHangUp(socket) {
		t.Fatalf("the close was not seen (%v)", err)
	}
}

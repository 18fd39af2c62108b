package protocol

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/buffer"
)

var tight = Limits{Connections: 10_000, RequestMemoryBytes: 4 << 20, Idle: 10 * time.Minute}

func (s *testServer) lent() int64 {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	return s.limits.RequestMemoryBytes - s.budget.free
}

func TestAnnouncingALargeFrameClaimsNoMemory(t *testing.T) {
	withServer(t, tight, func(t *testing.T, s *testServer) {
		for range 100 {
			s.dial().send(rawFrame(100<<20, kmsg.Produce, 9, make([]byte, 100)...))
		}
		synctest.Wait()
		if lent := s.lent(); lent != 0 {
			t.Errorf("%d bytes are lent", lent)
		}
		s.dial().send(frameOf(produceRequest(9, make([]byte, 1<<20)), 0))
		synctest.Wait()
		if len(s.pending()) != 1 {
			t.Error("an honest request is held up")
		}
	})
}

func TestStalledFramesGiveWayToWaitingOnes(t *testing.T) {
	withServer(t, tight, func(t *testing.T, s *testServer) {
		frame := frameOf(produceRequest(9, make([]byte, 3<<20)), 0)
		for range 2 {
			s.dial().send(frame[:len(frame)-1])
			synctest.Wait()
		}
		s.dial().send(frame)
		synctest.Wait()
		if len(s.pending()) != 0 {
			t.Fatal("a request was read with the budget spent")
		}
		s.dial().ping() // small requests need none of it
		<-time.After(2 * stallTimeout)
		if len(s.pending()) != 1 {
			t.Fatal("the stalled frames still hold the budget")
		}
	})
}

func TestHalfReadFramesCannotDeadlock(t *testing.T) {
	withServer(t, tight, func(t *testing.T, s *testServer) {
		const clients, pieces = 20, 16
		frame := frameOf(produceRequest(9, make([]byte, 2<<20)), 0)
		for range clients {
			client := s.dial()
			go func() {
				for i := range pieces {
					if _, err := client.Write(frame[i*len(frame)/pieces : (i+1)*len(frame)/pieces]); err != nil {
						t.Error(err)
					}
					if lent := s.lent(); lent > tight.RequestMemoryBytes+int64(buffer.Capacity(len(frame))) {
						t.Errorf("%d bytes are lent", lent)
					}
					<-time.After(time.Millisecond)
				}
			}()
		}
		<-time.After(time.Second)
		if arrived := len(s.pending()); arrived != clients {
			t.Errorf("%d of %d requests arrived", arrived, clients)
		}
	})
}

func TestAClientThatStopsReadingHoldsNoBudgetAndIsDropped(t *testing.T) {
	withServer(t, tight, func(t *testing.T, s *testServer) {
		stuck := s.dial()
		stuck.send(frameOf(&kmsg.FetchRequest{Version: 12, MinBytes: 1 << 20, Rack: string(make([]byte, 100_000))}, 0))
		synctest.Wait()
		if lent, writes := s.lent(), s.writes.Load(); lent != 0 || writes != 1 {
			t.Errorf("%d bytes are lent after %d writes", lent, writes)
		}
		s.dial().ping()
		<-time.After(2 * tight.Idle)
		if waited := stuck.awaitClose(); waited > 0 {
			t.Errorf("it was kept for %v more", waited)
		}
	})
}

func TestIdleConnectionsKeepNoRequestMemory(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *testServer) {
		heap := func() int64 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC() // the second empties the pools
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		const clients = 200
		before := heap()
		frame := frameOf(&kmsg.FetchRequest{Version: 12, MinBytes: 30_000, Rack: string(make([]byte, 100_000))}, 0)
		for range clients {
			client := s.dial()
			client.send(frame)
			client.receive(0)
		}
		synctest.Wait()
		if each := (heap() - before) / clients; each > 12<<10 {
			t.Errorf("an idle connection, with both ends of its pipe, keeps %d bytes", each)
		}
	})
}

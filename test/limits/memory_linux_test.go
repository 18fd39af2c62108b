package limits

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"splav/bench/launch"
)

// memoryCapBytes is the node's RLIMIT_DATA. Past it, Go's allocator ends the process.
const memoryCapBytes = 3 << 30

func TestFiveThousandHostileClientsUnderAMemoryCap(t *testing.T) {
	const widePartitions = 5000
	var descriptors syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors); err != nil || descriptors.Cur < 6000 {
		t.Skip("it needs `ulimit -Hn` of 6000 or more")
	}
	capped, err := launch.Limited(splavBinary, t.TempDir(), 'd', memoryCapBytes>>10)
	if err != nil {
		t.Fatal(err)
	}
	// Buffers grow with the cores, and the cap must mean the same on every machine.
	t.Setenv("GOMAXPROCS", "2")
	c := newCluster(t, launch.Options{Binary: capped})
	c.createTopic("orders", 1, 1, nil)
	c.createTopic("backlog", 1, 1, nil)
	c.createTopic("wide", widePartitions, 1, nil)
	for range 20 {
		c.must(c.client.ProduceSync(c.ctx, &kgo.Record{Topic: "backlog", Value: make([]byte, 900_000)}).FirstErr())
	}

	go func() { // clients would retry for long after the cap had ended the node
		for c.ctx.Err() == nil && c.Node(1).Running() {
			time.Sleep(pollInterval)
		}
		c.cancel()
	}()

	var sending sync.WaitGroup
	opened := 0
	for _, h := range hostiles(widePartitions) {
		for range h.connections {
			socket, err := net.Dial("tcp", c.Brokers()[0])
			c.must(err)
			defer socket.Close()
			c.must(errors.Join(socket.(*net.TCPConn).SetReadBuffer(4096), socket.SetDeadline(time.Now().Add(3*waitTimeout))))
			sending.Go(func() { h.act(t, socket) })
			opened++
		}
	}
	sent := make(chan struct{})
	go func() {
		sending.Wait()
		close(sent)
	}()

	// The healthy client goes on until all is sent, and some rounds more.
	var slowest time.Duration
	var end int64
	for after := 0; after < 20; end += 5 {
		began := time.Now()
		c.write("orders", 0, end, end+5)
		c.must(c.client.ProduceSync(c.ctx, &kgo.Record{Topic: "backlog", Value: make([]byte, 100_000)}).FirstErr())
		c.read("orders", 0, end, end+5)
		slowest = max(slowest, time.Since(began))
		select {
		case <-sent:
			after++
		case <-time.After(pollInterval):
		}
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Node(1).PID()))
	c.must(err)
	t.Logf("%d hostile connections; the slowest of %d healthy rounds took %v; %s", opened, end/5, slowest,
		regexp.MustCompile(`Vm(HWM|Data):.*`).FindAll(status, -1))
}

func (h hostile) act(t *testing.T, socket net.Conn) {
	if !h.refused { // the node need not read all that follows an unread reply
		_ = socket.SetWriteDeadline(time.Now().Add(20 * time.Second))
	}
	_, err := socket.Write(h.sends)
	if h.refused && err == nil {
		var replied int64
		if replied, err = io.Copy(io.Discard, socket); replied > 0 {
			t.Errorf("%s: got a reply", h.name)
		}
	}
	if h.refused && errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("%s: not refused", h.name)
	}
}

package clients

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// event is a line that VerifiableProducer or VerifiableConsumer prints.
type event struct {
	Name string
	place
	Value      string
	Partitions []struct{ Partition int32 }
	from       *verifiable
}

type place struct {
	Partition int32
	Offset    int64
}

// verifiable is one of those tools, running.
type verifiable struct {
	stop  func()
	holds map[int32]bool
	ended bool
}

// audit follows the tools' events, and holds the consumers to what the producer was told.
type audit struct {
	*fixture
	events   chan event
	produced map[place]string
	consumed map[place]string
}

func (a *audit) start(tool string, args ...string) *verifiable {
	a.t.Helper()
	cmd, err := kafkaClass(a.ctx, "org.apache.kafka.tools."+tool, append(args, "--bootstrap-server", a.bootstrap(), "--topic", a.topic)...)
	check(a.t, err)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	check(a.t, errors.Join(err, cmd.Start()))
	v := &verifiable{stop: func() { check(a.t, cmd.Process.Signal(syscall.SIGTERM)) }, holds: map[int32]bool{}}
	report := func(e event) {
		select {
		case a.events <- e:
		case <-a.ctx.Done():
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if e := (event{from: v}); json.Unmarshal(lines.Bytes(), &e) == nil {
				report(e)
			}
		}
		_ = cmd.Wait() // It ends by our signal.
		report(event{Name: "ended", from: v})
	}()
	a.t.Cleanup(func() {
		if <-done; a.t.Failed() {
			a.t.Logf("%s said:\n%.2000s", tool, &stderr)
		}
	})
	return v
}

func (a *audit) startConsumer(protocol string) *verifiable {
	a.t.Helper()
	return a.start("VerifiableConsumer", "--group-id", a.group, "--group-protocol", protocol, "--verbose")
}

func (a *audit) await(what string, done func() bool) {
	a.t.Helper()
	for !done() {
		select {
		case e := <-a.events:
			a.note(e)
		case <-a.ctx.Done():
			a.t.Fatalf("gave up waiting until %s: %d records produced, %d consumed", what, len(a.produced), len(a.consumed))
		}
	}
}

func (a *audit) note(e event) {
	switch e.Name {
	case "producer_send_success":
		a.produced[e.place] = e.Value
	case "producer_send_error":
		a.t.Errorf("record %s was not produced", e.Value)
	case "record_data":
		// These consumers commit each poll before the next, so not even a rebalance repeats a record.
		if _, repeated := a.consumed[e.place]; repeated {
			a.t.Errorf("%+v was consumed twice", e.place)
		}
		a.consumed[e.place] = e.Value
	case "partitions_assigned", "partitions_revoked":
		for _, moved := range e.Partitions {
			if e.from.holds[moved.Partition] = true; e.Name == "partitions_revoked" {
				delete(e.from.holds, moved.Partition)
			}
		}
	case "ended":
		e.from.ended = true
	}
}

// awaitSharing waits until the consumers have even shares, and then until they have read some more.
func (a *audit) awaitSharing(consumers ...*verifiable) {
	a.t.Helper()
	a.await(fmt.Sprint(len(consumers), " consumers share the topic"), func() bool {
		return !slices.ContainsFunc(consumers, func(c *verifiable) bool { return len(c.holds) != partitions/len(consumers) })
	})
	enough := len(a.consumed) + 100
	a.await("they read on", func() bool { return len(a.consumed) >= enough })
}

// The first consumer is replaced by the second while the producer writes. From
// classic to consumer, that is an online migration.
func TestVerifiableProducerAndConsumerAgree(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for _, protocols := range [][2]string{{"classic", "classic"}, {"consumer", "consumer"}, {"classic", "consumer"}} {
		t.Run(protocols[0]+" to "+protocols[1], func(t *testing.T) {
			a := &audit{fixture: newFixture(t, shared.Brokers(t)), events: make(chan event), produced: map[place]string{}, consumed: map[place]string{}}
			producer := a.start("VerifiableProducer", "--throughput", "200", "--repeating-keys", "16")
			first := a.startConsumer(protocols[0])
			a.awaitSharing(first)
			a.wantGroupType(protocols[0])
			second := a.startConsumer(protocols[1])
			a.awaitSharing(first, second)
			a.wantGroupType(protocols[1])
			first.stop()
			a.awaitSharing(second)

			producer.stop()
			a.await("all is read", func() bool { return producer.ended && first.ended && len(a.consumed) >= len(a.produced) })
			second.stop()
			a.await("the last consumer has left", func() bool { return second.ended })
			wantEqual(t, "consumed records", a.consumed, a.produced)
			ends := map[int32]int64{}
			for at := range a.produced {
				ends[at.Partition] = max(ends[at.Partition], at.Offset+1)
			}
			wantEqual(t, "commits", a.committed(), ends)
		})
	}
}

package clients

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"splav/test/target"
)

const (
	copierTool       = "org.apache.kafka.tools.TransactionalMessageCopier"
	transactionsTool = "org.apache.kafka.tools.TransactionsCommand"

	copiers       = 2
	copiedRecords = 12_000

	abortMarker = "\x00\x00\x00\x00" // its key
)

// copier is Kafka's TransactionalMessageCopier on one partition. It exits when it has copied all.
type copier struct {
	cmd    *exec.Cmd
	stderr strings.Builder
	exited chan struct{}
}

func (f *fixture) startCopier(partition int, output string) *copier {
	f.t.Helper()
	cmd, err := kafkaClass(f.ctx, copierTool, "--broker-list", f.bootstrap(), "--input-topic", f.topic, "--input-partition", strconv.Itoa(partition),
		"--output-topic", output, "--consumer-group", f.group, "--transactional-id", f.copierID(partition),
		"--transaction-size", "20", "--enable-random-aborts")
	check(f.t, err)
	c := &copier{cmd: cmd, exited: make(chan struct{})}
	cmd.Stderr = &c.stderr
	check(f.t, cmd.Start())
	go func() {
		_ = cmd.Wait() // the test reads ProcessState
		close(c.exited)
	}()
	f.t.Cleanup(c.kill)
	return c
}

func (f *fixture) copierID(partition int) string { return fmt.Sprint(f.group, partition) }

// fence aborts what a killed copier left open. Its successor asks for a stable offset
// before it takes the id over, and so would wait for the transaction to time out.
func (f *fixture) fence(partition int) {
	f.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(f.brokers...), kgo.TransactionalID(f.copierID(partition)))
	check(f.t, err)
	defer client.Close()
	for _, _, err = client.ProducerID(f.ctx); err != nil && f.ctx.Err() == nil; _, _, err = client.ProducerID(f.ctx) {
		time.Sleep(100 * time.Millisecond)
	}
	check(f.t, err)
}

func (c *copier) kill() {
	_ = c.cmd.Process.Kill() // it may have finished
	<-c.exited
}

// countCopies reads the output under read_committed until ctx ends, and counts each value and kind of marker.
func countCopies(ctx context.Context, client *kgo.Client, seen map[string]int, total *atomic.Int64) {
	for ctx.Err() == nil {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			if r.Attrs.IsControl() {
				seen[string(r.Key)]++
				return
			}
			seen[string(r.Value)]++
			total.Add(1)
		})
	}
}

func TestMessageCopierCopiesExactlyOnceWhileNodesAndCopiersAreKilled(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	nodes := target.Start(t, 3, map[string]string{"transaction.state.log.num.partitions": "5"})
	f, output := newFixture(t, nodes.Brokers()), newFixture(t, nodes.Brokers()).topic
	client, err := kgo.NewClient(kgo.SeedBrokers(f.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.ConsumeTopics(output), kgo.KeepControlRecords(), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(200*time.Millisecond))
	check(t, err)
	defer client.Close()
	var input []*kgo.Record
	for n := range copiedRecords {
		input = append(input, &kgo.Record{Topic: f.topic, Partition: int32(n % copiers), Value: strconv.AppendInt(nil, int64(n), 10)})
	}
	check(t, client.ProduceSync(f.ctx, input...).FirstErr())

	seen, copied, counted := map[string]int{}, new(atomic.Int64), make(chan struct{})
	reading, stopReading := context.WithCancel(f.ctx)
	defer stopReading()
	go func() {
		defer close(counted)
		countCopies(reading, client, seen, copied)
	}()
	var running [copiers]*copier
	for i := range running {
		running[i] = f.startCopier(i, output)
	}
	await := func(records int64) {
		t.Helper()
		for copied.Load() < records {
			for _, c := range running {
				select {
				case <-c.exited:
					if !c.cmd.ProcessState.Success() {
						t.Fatalf("a copier failed after %d records:\n%s", copied.Load(), &c.stderr)
					}
				case <-f.ctx.Done():
					t.Fatalf("only %d records were copied", copied.Load())
				case <-time.After(5 * time.Millisecond):
				}
			}
		}
	}

	signal := func(s syscall.Signal) {
		for _, c := range running {
			_ = c.cmd.Process.Signal(s) // it may have finished
		}
	}

	// Each node in turn dies under load, and is away while a copier is replaced.
	const stride = copiedRecords / 12
	for round, node := range nodes.Nodes() {
		await(int64(3*round+1) * stride)
		node.Kill()
		await(int64(3*round+2) * stride)
		victim := round % copiers
		if running[victim].cmd.Process.Signal(syscall.SIGCONT) != nil { // it has finished
			victim = (victim + 1) % copiers
		}
		running[victim].kill()
		f.fence(victim)
		running[victim] = f.startCopier(victim, output)
		await(int64(3*round+3) * stride)
		signal(syscall.SIGSTOP) // or on a quick machine they finish before the next kill
		check(t, nodes.Start(f.ctx))
		signal(syscall.SIGCONT)
	}
	await(copiedRecords)
	for _, c := range running {
		<-c.exited
	}

	// Whatever was copied twice lies before a last record in its partition.
	for partition := range int32(partitions) {
		check(t, client.ProduceSync(f.ctx, &kgo.Record{Topic: output, Partition: partition, Value: []byte("last")}).FirstErr())
	}
	await(copiedRecords + partitions)
	stopReading()
	<-counted
	wantEqual(t, "last records", seen["last"], partitions)
	for _, r := range input {
		if copies := seen[string(r.Value)]; copies != 1 {
			t.Fatalf("record %s was copied %d times", r.Value, copies)
		}
	}
	if seen[abortMarker] < 30 { // the kills alone cause a few
		t.Fatalf("the output has only %d abort markers", seen[abortMarker])
	}
}

func TestKafkaTransactionsTool(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	f := newFixture(t, shared.Brokers(t))
	client, err := kgo.NewClient(kgo.SeedBrokers(f.brokers...), kgo.TransactionalID(f.group), kgo.TransactionTimeout(patience), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	check(t, err)
	defer client.Close()
	check(t, client.BeginTransaction())
	check(t, client.ProduceSync(f.ctx, &kgo.Record{Topic: f.topic, Value: []byte("open")}).FirstErr())

	wantMatches(t, f.mustTool(transactionsTool, "list"), 1, `^%s \d+ \d+ Ongoing`, f.group)
	wantMatches(t, f.mustTool(transactionsTool, "describe", "--transactional-id", f.group), 1, `Ongoing .* %s-0`, f.topic)
	f.mustTool(transactionsTool, "abort", "--topic", f.topic, "--partition", "0", "--start-offset", "0")
	stable, err := f.admin.ListCommittedOffsets(f.ctx, f.topic)
	check(t, cmp.Or(err, stable.Error()))
	wantEqual(t, "last stable offset", stable[f.topic][0].Offset, 2)
}

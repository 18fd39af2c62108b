package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
	"splav/cluster"
	"splav/disk/crashfs"
	"splav/partition"
	"splav/protocol"
	"splav/replication"
	"splav/replication/memnet"
	"splav/settings"
)

// testbed is nodes without a broker, on a network and disks in memory. Its queue is q.
type testbed struct {
	*testing.T
	network  *memnet.Network
	settings map[string]string
	peers    map[int32]string
	disks    []*crashfs.FS
	nodes    []*Engine // nil while down
}

func withNodes(t *testing.T, count int, given map[string]string, test func(*testbed)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		b := &testbed{T: t, network: memnet.New(), settings: given, peers: map[int32]string{}, nodes: make([]*Engine, count)}
		for id := range int32(count) {
			if b.disks = append(b.disks, crashfs.New(crashfs.Plan{})); count > 1 {
				b.peers[id] = hostOf(id) + ":9093"
			}
		}
		defer b.cutAll()
		b.startAll()
		test(b)
	})
}

// refuseForbidden stands in for the schema registry.
func refuseForbidden(_ context.Context, _ *cluster.Topic, batch protocol.Batch) error {
	if bytes.Contains(batch, []byte("forbidden")) {
		return fmt.Errorf("%w: no schema", kerr.InvalidRecord)
	}
	return nil
}

func hostOf(id int32) string { return fmt.Sprint("node", id) }

func (b *testbed) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *testbed) refused(err, want error, mention string) {
	b.Helper()
	if !errors.Is(err, want) || !strings.Contains(err.Error(), mention) {
		b.Fatalf("got %v, want %v with %q", err, want, mention)
	}
}

func (b *testbed) startAll() {
	var starting sync.WaitGroup
	for id, e := range b.nodes {
		if e == nil {
			starting.Go(func() { b.start(int32(id)) })
		}
	}
	starting.Wait()
}

func (b *testbed) start(id int32) {
	logger := slog.New(slog.DiscardHandler)
	values, err := settings.NewBroker(b.settings)
	b.must(err)
	var listener net.Listener
	if len(b.peers) > 0 {
		listener, err = b.network.Listen(hostOf(id), b.peers[id])
		b.must(err)
	}
	host, err := replication.Start(b.Context(), replication.Options{
		Node: id, Dir: "/data", FS: b.disks[id], Logger: logger, Peers: b.peers, Listener: listener, Dial: b.network.Dialer(hostOf(id)),
		MaxLag: values.ReplicaLagTimeMax, CheckpointBytes: values.CheckpointBytes, CheckpointAge: values.CheckpointAge,
	})
	b.must(err)
	store := partition.NewStore(partition.Options{Host: host, FS: b.disks[id], Settings: values, Logger: logger})
	c, err := cluster.Start(b.Context(), cluster.Options{Host: host, Store: store, Settings: values, Advertise: cluster.Address{Host: hostOf(id), Port: 9092}, Logger: logger})
	b.must(err)
	b.nodes[id] = New(Options{Cluster: c, Host: host, Store: store, Authorizer: auth.NewAuthorizer(c, auth.Policy{Enforced: true}), Admit: refuseForbidden, Logger: logger})
	host.Ready()
}

// cut takes a node's power.
func (b *testbed) cut(id int32) {
	e := b.nodes[id]
	if e == nil {
		return
	}
	b.network.Kill(hostOf(id))
	b.disks[id], b.nodes[id] = b.disks[id].Reboot(), nil
	e.Close()
	e.cluster.Close()
	_ = e.host.Close() // its disk is gone
	e.store.Close()
}

func (b *testbed) cutAll() {
	for id := range b.nodes {
		b.cut(int32(id))
	}
}

func (b *testbed) eventually(what string, holds func() bool) {
	b.Helper()
	for began := time.Now(); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			b.Fatalf("never happened: %s", what)
		}
	}
}

// leader waits for one of a topic's first partition.
func (b *testbed) leader(topic string) (e *Engine, p *partition.Partition) {
	b.eventually("a leader", func() bool {
		for _, e = range b.nodes {
			if e != nil {
				if p, _ = e.cluster.Local(e.cluster.Image().Topic(topic), 0); p != nil {
					return true
				}
			}
		}
		return false
	})
	return e, p
}

// failOver cuts the queue's leader, and returns when another leads.
func (b *testbed) failOver() {
	e, _ := b.leader("q")
	b.cut(e.cluster.Self())
	b.leader("q")
	synctest.Wait()
}

// door is a node that does not lead the queue, if there is one.
func (b *testbed) door() (door *Engine) {
	for _, e := range b.nodes {
		if e != nil && (door == nil || len(e.cluster.Led("q")) == 0) {
			door = e
		}
	}
	return door
}

func (b *testbed) dispatcher(group string) *Dispatcher {
	e, p := b.leader("q")
	d, err := e.Open(b.Context(), p, group)
	b.must(err)
	return d
}

func (b *testbed) create(spec Spec) {
	b.Helper()
	spec.Name = "q"
	b.must(b.door().Create(b.Context(), spec))
}

// createTopic makes q an ordinary topic.
func (b *testbed) createTopic(configs map[string]string) {
	b.must(b.door().cluster.CreateTopics(b.Context(), []cluster.NewTopic{{Name: "q", Partitions: 1, ReplicationFactor: cluster.Default, Configs: configs}}, false)[0].Err)
}

func topicResource(name string) cluster.Resource {
	return cluster.Resource{Kind: kmsg.ConfigResourceTypeTopic, Name: name}
}

func (b *testbed) configure(resource cluster.Resource, configs map[string]string) {
	b.Helper()
	alteration := cluster.Alteration{Resource: resource}
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		alteration.Edits = append(alteration.Edits, settings.Edit{Name: name, Op: kmsg.IncrementalAlterConfigOpSet, Value: configs[name]})
	}
	b.must(b.door().cluster.AlterConfigs(b.Context(), []cluster.Alteration{alteration}, false)[0])
}

// job takes a value or KEY=VALUE, and then headers' names and values.
func job(content string, headers ...string) NewJob {
	j := NewJob{Value: []byte(content)}
	if key, value, found := strings.Cut(content, "="); found {
		j.Key, j.Value = []byte(key), []byte(value)
	}
	for pair := range slices.Chunk(headers, 2) {
		j.Headers = append(j.Headers, kmsg.Header{Key: pair[0], Value: []byte(pair[1])})
	}
	return j
}

func (b *testbed) send(jobs ...NewJob) (ids []JobID) {
	b.Helper()
	sent, err := b.door().Send(b.Context(), "q", jobs)
	b.must(err)
	for _, s := range sent {
		b.must(s.Err)
		ids = append(ids, s.ID)
	}
	return ids
}

// produce works on an ordinary topic too, and stores copies of the jobs.
func (b *testbed) produce(copies int, jobs ...NewJob) {
	b.Helper()
	var records []protocol.Record
	for _, j := range jobs {
		records = append(records, protocol.Record{Timestamp: 1, Key: j.Key, Value: j.Value, Headers: protocol.EncodeHeaders(j.Headers)})
	}
	_, p := b.leader("q")
	a := partition.Append{Partition: p, Batch: protocol.NewBatch(records)}
	a.Jobs.Scheduled = true
	for _, result := range p.Shard().Append(b.Context(), slices.Repeat([]partition.Append{a}, copies)).Wait(b.Context()) {
		b.must(result.Err)
	}
}

func (b *testbed) receive(most int, wait time.Duration) []Job {
	b.Helper()
	jobs, err := b.door().Receive(b.Context(), "q", most, wait)
	b.must(err)
	return jobs
}

func valuesOf(jobs []Job) string {
	var values []string
	for _, j := range jobs {
		values = append(values, string(j.Value))
	}
	return strings.Join(values, " ")
}

// expect receives what is ready.
func (b *testbed) expect(want string) []Job {
	b.Helper()
	jobs := b.receive(MaxReceive, 0)
	if got := valuesOf(jobs); got != want {
		b.Fatalf("received %q, want %q", got, want)
	}
	return jobs
}

func (b *testbed) settle(ack Ack, jobs ...Job) {
	b.Helper()
	var receipts []string
	for _, j := range jobs {
		receipts = append(receipts, j.Receipt)
	}
	b.must(errors.Join(b.door().Settle(b.Context(), "q", receipts, ack)...))
}

func (b *testbed) accept(jobs ...Job) { b.Helper(); b.settle(Ack{Outcome: Accept}, jobs...) }

func (b *testbed) expectStats(want Stats) {
	b.Helper()
	synctest.Wait()
	got, err := b.door().Stats(b.Context(), "q")
	b.must(err)
	if got.OldestAge = 0; got != want {
		b.Fatalf("the stats are %+v, want %+v", got, want)
	}
}

func (b *testbed) deadLetters() []Job {
	b.Helper()
	synctest.Wait()
	letters, err := b.door().DeadLetters(b.Context(), "q", JobID{}, MaxReceive)
	b.must(err)
	return letters
}

// drain has a share group accept all that is ready, and checks what that was.
func (b *testbed) drain(group, want string) {
	b.Helper()
	d := b.dispatcher(group)
	var values []string
	for wake := make(chan struct{}, 1); ; {
		delivery, err := d.Acquire(b.Context(), Want{Member: "m", MaxRecords: 100, MaxBytes: 1 << 20, Wake: wake})
		b.must(err)
		var acks []Ack
		for _, r := range delivery.Ranges {
			acks = append(acks, Ack{First: r.First, Last: r.Last, Outcome: Accept})
		}
		for rest := delivery.Batches; len(rest) > 0; {
			var batch protocol.Batch
			batch, rest, err = protocol.NextBatch(rest)
			b.must(errors.Join(err, batch.CheckCRC(), batch.Records(func(record protocol.Record) error {
				if delivery.attemptAt(record.Offset) > 0 {
					values = append(values, string(record.Value))
				}
				return nil
			})))
		}
		commit, err := d.Acknowledge("m", acks)
		b.must(errors.Join(err, commit.Wait(b.Context())))
		if synctest.Wait(); delivery.Count == 0 && len(wake) == 0 {
			break
		} else if len(wake) > 0 {
			<-wake
		}
	}
	if got := strings.Join(values, " "); got != want {
		b.Fatalf("%s got %q, want %q", group, got, want)
	}
}

func (b *testbed) expectLag(group string, want int64) {
	b.Helper()
	e := b.door()
	progress, err := e.Progress(b.Context(), group, e.cluster.Image().Topic("q"), 0)
	if b.must(err); progress.Lag != want {
		b.Fatalf("%s is at %+v, want a lag of %d", group, progress, want)
	}
}

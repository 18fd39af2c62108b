package console

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"splav"
	"splav/console"
	"splav/splavtest"
)

// fixture stages data with ordinary clients, and reads back what the console did.
type fixture struct {
	t      testing.TB
	node   *splav.Node
	client *kgo.Client
	admin  *kadm.Client
}

func start(t testing.TB, settings ...string) *fixture {
	return attach(t, splavtest.Start(t, settings...))
}

func attach(t testing.TB, node *splav.Node, options ...kgo.Opt) *fixture {
	f := &fixture{t: t, node: node}
	f.client = f.connect(append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	f.admin = kadm.NewClient(f.client)
	return f
}

func (f *fixture) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(f.node.Address()), kgo.RetryTimeout(patience))...)
	check(f.t, err)
	f.t.Cleanup(client.Close)
	return client
}

func (f *fixture) open(refusals ...int) *tab { return openTab(f.t, f.node.HTTPURL(), refusals...) }

func (f *fixture) createTopic(name string, partitions int32) {
	f.t.Helper()
	_, err := f.admin.CreateTopic(f.t.Context(), partitions, -1, nil, name)
	check(f.t, err)
}

func (f *fixture) produce(records ...*kgo.Record) {
	f.t.Helper()
	check(f.t, f.client.ProduceSync(f.t.Context(), records...).FirstErr())
}

// commit takes the offset of each partition in turn.
func (f *fixture) commit(group, topic string, offsets ...int64) {
	f.t.Helper()
	var all kadm.Offsets
	for partition, offset := range offsets {
		all.AddOffset(topic, int32(partition), offset, -1)
	}
	check(f.t, f.admin.CommitAllOffsets(f.t.Context(), group, all))
}

// register returns what begins a record of the schema.
func (f *fixture) register(subject string, schema sr.Schema) []byte {
	f.t.Helper()
	registry, err := sr.NewClient(sr.URLs(f.node.HTTPURL()))
	check(f.t, err)
	version, err := registry.CreateSchema(f.t.Context(), subject, schema)
	check(f.t, err)
	prefix, err := new(sr.ConfluentHeader).AppendEncode(nil, version.ID, nil)
	check(f.t, err)
	return prefix[:len(prefix):len(prefix)]
}

func call[Reply, Request any](f *fixture, method, path string, body Request) (reply Reply) {
	f.t.Helper()
	encoded, err := json.Marshal(body)
	check(f.t, err)
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.node.HTTPURL()+path, bytes.NewReader(encoded))
	check(f.t, err)
	response, err := http.DefaultClient.Do(request)
	check(f.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusBadRequest {
		f.t.Fatalf("%s %s: %s %s %v", method, path, response.Status, text, err)
	}
	check(f.t, json.Unmarshal(text, &reply))
	return reply
}

func (f *fixture) createQueue(name string) {
	call[console.Queue](f, http.MethodPost, console.QueuesPath, console.NewQueue{Name: name, Partitions: 1})
}

func (f *fixture) sendJob(queue, value, delay string) {
	job := console.NewJob{KeyValue: console.KeyValue{Value: &value}, Delay: delay}
	call[console.SentJobs](f, http.MethodPost, console.QueuesPath+"/"+queue+"/batch", console.NewJobs{Jobs: []console.NewJob{job}})
}

func (f *fixture) receive(queue string) console.Job {
	f.t.Helper()
	jobs := call[console.ReceivedJobs](f, http.MethodPost, console.QueuesPath+"/"+queue+"/receive?wait=50s", struct{}{}).Jobs
	if len(jobs) == 0 {
		f.t.Fatalf("%s has no job", queue)
	}
	return jobs[0]
}

// bury makes a dead letter in a queue that has no ready job.
func (f *fixture) bury(queue, value, reason string) {
	f.t.Helper()
	path := console.QueuesPath + "/" + queue
	dead := func() int { return len(call[console.DeadLetters](f, http.MethodGet, path+"/dead", struct{}{}).Jobs) }
	before := dead()
	f.sendJob(queue, value, "")
	call[console.Refusals](f, http.MethodPost, path+"/nack", console.Nack{Receipts: console.Receipts{Receipt: f.receive(queue).Receipt}, Reason: reason, Dead: true})
	if !eventually(f.t, func() bool { return dead() > before }) {
		f.t.Fatal("the job never became a dead letter")
	}
}

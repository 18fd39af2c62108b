// Package queues tests jobs as users meet them: through share consumers, HTTP
// and the command line, against three splav processes.
package queues

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/console"
	"splav/test/target"
)

// patience bounds a whole test. Only a failing one uses it up.
const patience = 3 * time.Minute

var shared = target.Shared{Nodes: 3}

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // the tests mostly wait
	os.Exit(target.Run(m, &shared))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%.3000s", what, diff)
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.500q", err, text)
	}
	return value
}

// queue is one of a test's own, with the three ways to it.
type queue struct {
	t       *testing.T
	ctx     context.Context
	name    string
	brokers []string
	urls    []string
	calls   int
}

func newQueue(t *testing.T, flags ...string) *queue {
	t.Helper()
	t.Parallel()
	return queueOn(t, shared.Brokers(t), shared.HTTPURLs(t), flags...)
}

func queueOn(t *testing.T, brokers, urls []string, flags ...string) *queue {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	q := &queue{t: t, ctx: ctx, name: target.UniqueName(t), brokers: brokers, urls: urls}
	q.run("", "create", flags...)
	return q
}

func (q *queue) await(what string, holds func() bool) {
	q.t.Helper()
	for !holds() {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-q.ctx.Done():
			q.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// command is `splav queue VERB QUEUE ARGS`.
func (q *queue) command(verb string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(q.ctx, target.Binary(q.t), append(append(strings.Fields("queue "+verb), q.name), args...)...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), "SPLAV_BROKERS="+strings.Join(q.brokers, ",")), q.t.Output(), time.Second
	return cmd
}

func (q *queue) run(input, verb string, args ...string) string {
	q.t.Helper()
	cmd := q.command(verb, args...)
	cmd.Stdin = strings.NewReader(input)
	printed, err := cmd.Output()
	check(q.t, err)
	return string(printed)
}

// start runs a worker. finish waits for its end, and returns what it printed.
func (q *queue) start(args ...string) (process *os.Process, finish func() string) {
	q.t.Helper()
	var printed bytes.Buffer
	cmd := q.command("work", args...)
	cmd.Stdout = &printed
	check(q.t, cmd.Start())
	q.t.Cleanup(func() { _ = cmd.Wait() }) // the test's end has killed it
	return cmd.Process, func() string {
		q.t.Helper()
		check(q.t, cmd.Wait())
		return printed.String()
	}
}

// try calls the nodes in turn, since any must do.
func (q *queue) try(method, path, body string, headers ...string) (status int, reply string) {
	q.t.Helper()
	q.calls++
	request, err := http.NewRequestWithContext(q.ctx, method, q.urls[q.calls%len(q.urls)]+console.QueuesPath+"/"+q.name+path, strings.NewReader(body))
	check(q.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	check(q.t, err)
	defer response.Body.Close()
	read, err := io.ReadAll(response.Body)
	check(q.t, err)
	return response.StatusCode, string(read)
}

func (q *queue) call(method, path, body string, headers ...string) string {
	q.t.Helper()
	status, reply := q.try(method, path, body, headers...)
	if status >= http.StatusMultipleChoices {
		q.t.Fatalf("%s %s: status %d, %s", method, path, status, reply)
	}
	return reply
}

func (q *queue) receive(query string) []console.Job {
	q.t.Helper()
	return decode[console.ReceivedJobs](q.t, q.call("POST", "/receive?"+query, "")).Jobs
}

func values(jobs []console.Job) (values []string) {
	for _, job := range jobs {
		_, value := job.Bytes()
		values = append(values, string(value))
	}
	return values
}

// counts are the ready, delayed, running and dead jobs.
type counts [4]int64

func (q *queue) counts() counts {
	q.t.Helper()
	stats := decode[console.QueueStats](q.t, q.run("", "stats", "--json"))
	return counts{stats.Ready, stats.Delayed, stats.Running, stats.Dead}
}

func (q *queue) awaitCounts(want counts) {
	q.t.Helper()
	var got counts
	defer func() { wantEqual(q.t, "ready, delayed, running, dead", got, want) }()
	q.await("the counts are right", func() bool { got = q.counts(); return got == want })
}

func (q *queue) client(options ...kgo.Opt) *kgo.Client {
	q.t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(q.brokers...), kgo.DefaultProduceTopic(q.name), kgo.MetadataMinAge(100*time.Millisecond))...)
	check(q.t, err)
	q.t.Cleanup(client.Close)
	return client
}

// shareConsumer takes one job at a time.
func (q *queue) shareConsumer() *kgo.Client {
	return q.client(kgo.ShareGroup(q.name), kgo.ConsumeTopics(q.name), kgo.ShareMaxRecords(1), kgo.ShareMaxRecordsStrict(), kgo.FetchMaxWait(time.Second))
}

func (q *queue) poll(client *kgo.Client) *kgo.Record {
	q.t.Helper()
	for {
		fetches := client.PollRecords(q.ctx, 1)
		check(q.t, fetches.Err())
		if records := fetches.Records(); len(records) > 0 {
			return records[0]
		}
	}
}

package splav_test

import (
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"

	"splav/queue"
)

const fixtureSchema = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"}]}`

func (f *fixture) registry() *sr.Client {
	return must(sr.NewClient(sr.URLs(f.node.HTTPURL()), sr.BasicAuth("admin", fixturePassword)))(f.T)
}

func (f *fixture) registerSchema() {
	must(f.registry().CreateSchema(f.Context(), "orders-value", sr.Schema{Schema: fixtureSchema}))(f.T)
}

func (f *fixture) checkSchema() {
	if got := must(f.registry().SchemaByVersion(f.Context(), "orders-value", 1))(f.T); got.ID != 1 || got.Schema.Schema != fixtureSchema {
		f.Errorf("the schema is %+v", got)
	}
}

// fillQueue leaves a job that is done, one that is dead, one that waits for its
// second attempt, and one that nobody has seen.
func (f *fixture) fillQueue(name string) {
	ctx, queues := f.Context(), f.node.Queues()
	must(0, queues.Create(ctx, queue.Spec{Name: name, Partitions: 1, Retry: []time.Duration{time.Second}}))(f.T)
	send := func(value string) {
		job := queue.NewJob{Value: []byte(value), Headers: []kmsg.Header{{Key: "h"}}}
		must(0, must(queues.Send(ctx, name, []queue.NewJob{job}))(f.T)[0].Err)(f.T)
	}
	for _, step := range []queue.Ack{{Outcome: queue.Accept, Reason: "done"}, {Outcome: queue.Reject, Reason: "dead"}, {Outcome: queue.Release, Reason: "again"}} {
		send(step.Reason)
		job := must(queues.Receive(ctx, name, 1, 20*time.Second))(f.T)[0]
		must(0, queues.Settle(ctx, name, []string{job.Receipt}, step)[0])(f.T)
	}
	send("unseen")
	for len(must(queues.DeadLetters(ctx, name, queue.JobID{}, 1))(f.T)) == 0 {
		must(queues.Stats(ctx, name))(f.T)
	}
}

func (f *fixture) checkQueue(name string) {
	ctx, queues := f.Context(), f.node.Queues()
	attempts := map[string]int{}
	for len(attempts) < 2 {
		jobs := must(queues.Receive(ctx, name, 10, 20*time.Second))(f.T)
		if len(jobs) == 0 {
			break
		}
		for _, job := range jobs {
			attempts[string(job.Value)] = job.Attempts
		}
	}
	if len(attempts) != 2 || attempts["again"] != 2 || attempts["unseen"] != 1 {
		f.Errorf("%s delivered %v", name, attempts)
	}
	if dead := must(queues.DeadLetters(ctx, name, queue.JobID{}, 10))(f.T); len(dead) != 1 || !strings.Contains(dead[0].Reason, "dead") {
		f.Errorf("%s has the dead letters %+v", name, dead)
	}
}

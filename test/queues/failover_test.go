package queues

import (
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/bench/launch"
	"splav/test/target"
)

// stoppable is a queue on a cluster of its own.
func stoppable(t *testing.T, flags ...string) (q *queue, leader *launch.Node) {
	t.Parallel()
	cluster := target.Start(t, 3, nil)
	var urls []string
	for _, node := range cluster.Nodes() {
		urls = append(urls, node.HTTPURL())
	}
	q = queueOn(t, cluster.Brokers(), urls, flags...)
	q.counts() // there is a leader now
	topics, err := kadm.NewClient(q.client()).ListTopics(q.ctx, q.name)
	check(t, err)
	return q, cluster.Node(topics[q.name].Partitions[0].Leader)
}

func (q *queue) kill(node *launch.Node) {
	node.Kill()
	q.urls = slices.DeleteFunc(q.urls, func(url string) bool { return url == node.HTTPURL() })
}

func TestReadyJobPassesAMillionDelayedOnes(t *testing.T) {
	const million = 1_000_000
	q, leader := stoppable(t)
	producer := q.client()
	for i := range million {
		delay := []kgo.RecordHeader{{Key: "splav-delay", Value: []byte(strconv.Itoa(3600+i%80_000) + "s")}}
		producer.Produce(q.ctx, &kgo.Record{Value: []byte("later"), Headers: delay}, nil)
	}
	check(t, producer.Flush(q.ctx))
	passes := func(when string) {
		wantEqual(t, "counts "+when, q.counts(), counts{0, million, 0, 0})
		q.call("POST", "/jobs", "now")
		jobs := q.receive("max=1000&wait=0s")
		wantEqual(t, "what a receive that does not wait gets "+when, values(jobs), []string{"now"})
		q.call("POST", "/ack", `{"receipt":"`+jobs[0].Receipt+`"}`)
	}
	passes("at first")
	q.kill(leader)
	passes("after a failover")
}

// The worker knows only the node that dies, which also leads the queue. The lock
// dies with it, so the running job is delivered again.
func TestWorkerOutlivesItsNode(t *testing.T) {
	q, leader := stoppable(t)
	command, open := gate(t)
	_, finish := q.start(append([]string{"--brokers", leader.Address(), "--max", "3"}, command...)...)
	q.run("during\n", "send")
	q.awaitCounts(counts{0, 0, 1, 0})
	q.kill(leader)
	open()
	q.run("after\n", "send", "--id", "after")
	wantEqual(t, "the worker's jobs", finish(), "during\nduring\nafter\n")
	wantEqual(t, "what is left", q.counts(), counts{})
}

func TestShareConsumerOutlivesTheLeader(t *testing.T) {
	q, leader := stoppable(t, "--retry", "0s,0s")
	consumer := q.shareConsumer()
	settle := func(status kgo.AckStatus) string {
		job := q.poll(consumer)
		job.Ack(status)
		check(t, consumer.FlushAcks(q.ctx))
		return string(job.Value)
	}
	q.run("done\n", "send")
	wantEqual(t, "the first job", settle(kgo.AckAccept), "done")
	q.awaitCounts(counts{})
	q.kill(leader)
	q.run("next\n", "send", "--id", "next")
	wantEqual(t, "the job after the failover", settle(kgo.AckAccept), "next")
	q.awaitCounts(counts{})
}

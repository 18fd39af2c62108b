package fault

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	manyPartitions = 600
	probePause     = 20 * time.Millisecond
)

// The times are virtual, with links of 1 ms and syncs of 2 ms.
func TestFailoverIsQuickAndRejoiningDisturbsNothing(t *testing.T) {
	for _, test := range []struct {
		name    string
		goal    time.Duration
		inflict func(*nemesis, int32)
	}{
		{"kill", 500 * time.Millisecond, (*nemesis).kill},
		{"hang", 1500 * time.Millisecond, (*nemesis).pause},
		{"partition", 1500 * time.Millisecond, (*nemesis).isolate},
		{"power cut", 1500 * time.Millisecond, (*nemesis).cutPower},
		{"graceful stop", 100 * time.Millisecond, (*nemesis).stop},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				f := newFailover(t)
				for _, node := range Nodes {
					before := f.leaderships(node)
					var fault sync.WaitGroup
					began := time.Now()
					fault.Go(func() { test.inflict(f.nemesis, node) })
					f.writeToAll(others(node))
					took := time.Since(began)
					if t.Logf("node %d: acknowledged again after %v", node, took); took > test.goal {
						t.Errorf("node %d: the goal is %v", node, test.goal)
					}
					fault.Wait()

					// It stays away for longer than any of Raft's timers, and falls behind.
					time.Sleep(10 * time.Second)
					away := f.leaderships(others(node)[0])
					f.cluster.Heal()
					f.startAll()
					time.Sleep(10 * time.Second)
					f.checkRejoin(node, before, away, f.leaderships(node))
				}
			})
		})
	}
}

type failover struct {
	*nemesis
	t     *testing.T
	topic *Topic
}

func newFailover(t *testing.T) *failover {
	s := newSimulation(1)
	s.latency, s.syncTime, s.settings = time.Millisecond, 2*time.Millisecond, nil
	s.Heal()
	trial := newTrial(s, Options{Patience: time.Minute})
	t.Cleanup(func() {
		trial.admin.Close()
		if s.close(); s.Err() != nil || t.Failed() {
			t.Errorf("%v\n%s\n%s", s.Err(), trial.schedule.String(), s.journal)
		}
	})
	f := &failover{&nemesis{Trial: trial, hardware: s}, t, &Topic{Name: "many", Partitions: manyPartitions}}
	f.startAll()
	if err := f.awaitWhole(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := f.CreateTopic(t.Context(), f.admin, f.topic); err != nil {
		t.Fatal(err)
	}
	f.writeToAll(Nodes)
	time.Sleep(5 * time.Second)
	return f
}

// writeToAll returns once one of the nodes has acknowledged a record for each partition.
func (f *failover) writeToAll(nodes []int32) {
	ctx, cancel := context.WithTimeout(f.t.Context(), f.Patience)
	defer cancel()
	client := f.NewClient()
	defer client.Close()
	left := map[int32]*kgo.Record{}
	for index := range f.topic.Partitions {
		left[index] = &kgo.Record{Partition: index}
	}
	for {
		for _, node := range nodes {
			response, err := produceRequest(f.topic, slices.Collect(maps.Values(left))).RequestWith(ctx, client.Node(node))
			if err != nil {
				f.t.Fatalf("node %d, with %d partitions to go: %v", node, len(left), err)
			}
			for _, answer := range response.Topics[0].Partitions {
				if answer.ErrorCode == 0 {
					delete(left, answer.Partition)
				}
			}
			if len(left) == 0 {
				return
			}
		}
		time.Sleep(probePause)
	}
}

func (f *failover) leaderships(asked int32) []kmsg.MetadataResponseTopicPartition {
	client := f.NewClient()
	defer client.Close()
	topics, err := client.topics(f.t.Context(), asked, len(Nodes))
	if len(topics) != 1 {
		f.t.Fatalf("got %d topics: %v", len(topics), err)
	}
	return topics[0].Partitions
}

// checkRejoin allows one new epoch, for handing the node's own partitions back.
func (f *failover) checkRejoin(node int32, before, away, after []kmsg.MetadataResponseTopicPartition) {
	for i, p := range after {
		want := before[i].LeaderEpoch
		if p.Replicas[0] == node {
			want = away[i].LeaderEpoch + 1
		}
		if before[i].Leader != p.Replicas[0] || p.Leader != p.Replicas[0] || p.LeaderEpoch != want || len(p.ISR) != len(Nodes) {
			describe := func(p kmsg.MetadataResponseTopicPartition) string {
				return fmt.Sprintf("leader %d in epoch %d with %v in sync", p.Leader, p.LeaderEpoch, p.ISR)
			}
			f.t.Fatalf("partition %d had %s; without node %d, %s; and then %s", i, describe(before[i]), node, describe(away[i]), describe(p))
		}
	}
}

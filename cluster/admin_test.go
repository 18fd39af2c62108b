package cluster

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestChangesAreUsableEverywhereWhenTheyReturn(t *testing.T) {
	withCluster(t, 5, nil, func(t *testing.T, c *testCluster) {
		for _, n := range c.nodes {
			name := n.name()
			topic := c.create(n, topicOf(name, 2, 3))
			c.wantUsable(name, 2)
			c.wantNextOffset(topic, 0)

			must(t, n.CreatePartitions(t.Context(), []NewPartitions{{Topic: name, Count: 7}}, false)[0])
			c.wantUsable(name, 7)
			if result := appendRecord(t.Context(), c.served(topic, 0)); result.BaseOffset != 1 {
				t.Fatalf("after growing: %+v", result)
			}

			deleted := n.DeleteTopics(t.Context(), []TopicRef{{ID: topic.ID}})[0]
			if deleted != (Deleted{TopicRef: TopicRef{name, topic.ID}}) {
				t.Fatalf("got %+v", deleted)
			}
			c.wantGone(topic)
			for _, other := range c.nodes {
				_, err := other.Local(other.Image().Topic(name), 0)
				wantError(t, err, kerr.UnknownTopicOrPartition)
			}
		}
	})
}

func TestManyPartitionsAndTopicsInOneRequest(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		topics := []NewTopic{topicOf("wide", 10_000, Default)}
		for i := range 500 {
			topics = append(topics, topicOf(fmt.Sprint("narrow.", i), 1, Default))
		}
		version := c.metadataLeader().Image().version
		for _, created := range c.node(2).CreateTopics(t.Context(), topics, false) {
			must(t, created.Err)
		}
		if changes := c.node(2).Image().version - version; changes != 1 {
			t.Errorf("took %d changes", changes)
		}
		c.wantUsable("wide", 10_000)
		c.wantUsable("narrow.499", 1)
	})
}

func TestCreateTopicsRefusesWhatKafkaRefuses(t *testing.T) {
	withConfig := func(name, key, value string) NewTopic {
		topic := topicOf(name, 1, 1)
		topic.Configs = map[string]string{key: value}
		return topic
	}
	one := []int32{1}
	cases := []struct {
		topic NewTopic
		want  error
	}{
		{topicOf("", 1, 1), kerr.InvalidTopicException},
		{topicOf(".", 1, 1), kerr.InvalidTopicException},
		{topicOf("..", 1, 1), kerr.InvalidTopicException},
		{topicOf("a/b", 1, 1), kerr.InvalidTopicException},
		{topicOf("caf\xe9", 1, 1), kerr.InvalidTopicException},
		{topicOf(strings.Repeat("x", 250), 1, 1), kerr.InvalidTopicException},
		{topicOf(strings.Repeat("x", 249), 1, 1), nil},
		{topicOf("old_one", 1, 1), kerr.InvalidTopicException},
		{topicOf("new.one", 1, 1), nil},
		{topicOf("new_one", 1, 1), kerr.InvalidTopicException},
		{topicOf("old.one", 1, 1), kerr.TopicAlreadyExists},
		{topicOf("old", 0, 0), kerr.TopicAlreadyExists},
		{topicOf("twice", 1, 1), kerr.InvalidRequest},
		{topicOf("twice", 2, 1), kerr.InvalidRequest},
		{topicOf(OffsetsTopic, 1, 1), kerr.InvalidRequest},
		{topicOf("__consumer.offsets", 1, 1), kerr.InvalidRequest},
		{topicOf("no-partitions", 0, 1), kerr.InvalidPartitions},
		{topicOf("negative-partitions", -2, 1), kerr.InvalidPartitions},
		{topicOf("huge", math.MaxInt32, 1), kerr.PolicyViolation},
		{topicOf("no-replicas", 1, 0), kerr.InvalidReplicationFactor},
		{topicOf("negative-replicas", 1, -2), kerr.InvalidReplicationFactor},
		{topicOf("many-replicas", 1, 4), kerr.InvalidReplicationFactor},
		{withConfig("unknown-config", "retention.days", "1"), kerr.InvalidConfig},
		{withConfig("bad-config", "retention.ms", "soon"), kerr.InvalidConfig},
		{NewTopic{Name: "both", Partitions: 1, ReplicationFactor: Default, Assignments: []Assignment{{0, one}}}, kerr.InvalidRequest},
		{NewTopic{Name: "gap", Partitions: Default, ReplicationFactor: Default, Assignments: []Assignment{{0, one}, {2, one}}}, kerr.InvalidReplicaAssignment},
		{NewTopic{Name: "again", Partitions: Default, ReplicationFactor: Default, Assignments: []Assignment{{0, one}, {0, one}}}, kerr.InvalidReplicaAssignment},
		{assigned("empty", nil), kerr.InvalidReplicaAssignment},
		{assigned("stranger", []int32{1, 9}), kerr.InvalidReplicaAssignment},
		{assigned("doubled", []int32{1, 1}), kerr.InvalidReplicaAssignment},
		{assigned("uneven", []int32{1, 2}, one), kerr.InvalidReplicaAssignment},
	}
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		n := c.except(c.metadataLeader())[0]
		c.create(n, topicOf("old", 1, 1))
		c.create(n, topicOf("old.one", 1, 1))
		var topics []NewTopic
		for _, tc := range cases {
			topics = append(topics, tc.topic)
		}
		for _, step := range []struct {
			validateOnly bool
			stored       int
		}{{true, 2}, {false, 4}} {
			for i, created := range n.CreateTopics(t.Context(), topics, step.validateOnly) {
				if !errors.Is(created.Err, cases[i].want) {
					t.Errorf("%q: got %v, want %v", topics[i].Name, created.Err, cases[i].want)
				}
			}
			if got := len(n.Image().Topics()); got != step.stored {
				t.Errorf("%d topics are stored, want %d", got, step.stored)
			}
		}
	})
}

func TestReplicationFactorTwoBecomesThreeUnlessAssigned(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		n := c.node(1)
		wanted := [][]int32{{3, 1, 2}, {3, 2, 1}}
		created := n.CreateTopics(t.Context(), []NewTopic{topicOf("two", 1, 2), assigned("pair", []int32{3, 1}), assigned("ordered", wanted...)}, false)
		for i, name := range []string{"two", "pair", "ordered"} {
			must(t, created[i].Err)
			want := []int16{3, 2, 3}[i]
			if stored := n.Image().Topic(name).Partitions[0].Replicas; created[i].ReplicationFactor != want || len(stored) != int(want) {
				t.Errorf("%s: replied %d, stored %v, want %d", name, created[i].ReplicationFactor, stored, want)
			}
		}
		for index, p := range n.Image().Topic("ordered").Partitions {
			if l := n.Leadership(p); !slices.Equal(p.Replicas, wanted[index]) || l.Leader != 3 {
				t.Errorf("partition %d has replicas %v and %+v", index, p.Replicas, l)
			}
		}
	})
}

func TestCreatePartitionsAndDeleteTopicsRefuseWhatKafkaRefuses(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		n := c.node(2)
		topic := c.create(n, topicOf("a", 2, 1))
		_, err := n.EnsureOffsetsTopic(t.Context())
		must(t, err)
		for _, tc := range []struct {
			request []NewPartitions
			want    error
		}{
			{[]NewPartitions{{"missing", 3, nil}}, kerr.UnknownTopicOrPartition},
			{[]NewPartitions{{"a", 2, nil}}, kerr.InvalidPartitions},
			{[]NewPartitions{{"a", -1, nil}}, kerr.InvalidPartitions},
			{[]NewPartitions{{"a", math.MaxInt32, nil}}, kerr.PolicyViolation},
			{[]NewPartitions{{"a", 3, nil}, {"a", 4, nil}}, kerr.InvalidRequest},
			{[]NewPartitions{{"a", 3, [][]int32{}}}, kerr.InvalidReplicaAssignment},
			{[]NewPartitions{{"a", 4, [][]int32{{1}}}}, kerr.InvalidReplicaAssignment},
			{[]NewPartitions{{"a", 3, [][]int32{{1, 2}}}}, kerr.InvalidReplicaAssignment},
			{[]NewPartitions{{"a", 3, [][]int32{{9}}}}, kerr.InvalidReplicaAssignment},
			{[]NewPartitions{{OffsetsTopic, 51, nil}}, kerr.InvalidRequest},
		} {
			for _, err := range n.CreatePartitions(t.Context(), tc.request, false) {
				if !errors.Is(err, tc.want) {
					t.Errorf("%v: got %v, want %v", tc.request, err, tc.want)
				}
			}
		}
		must(t, n.CreatePartitions(t.Context(), []NewPartitions{{"a", 3, [][]int32{{1}}}}, true)[0])

		for _, tc := range []struct {
			request []TopicRef
			want    error
		}{
			{[]TopicRef{{Name: "missing"}}, kerr.UnknownTopicOrPartition},
			{[]TopicRef{{ID: [16]byte{1}}}, kerr.UnknownTopicID},
			{[]TopicRef{{}}, kerr.InvalidRequest},
			{[]TopicRef{{"a", topic.ID}}, kerr.InvalidRequest},
			{[]TopicRef{{Name: "a"}, {Name: "a"}}, kerr.InvalidRequest},
			{[]TopicRef{{Name: "a"}, {ID: topic.ID}}, kerr.InvalidRequest},
			{[]TopicRef{{Name: OffsetsTopic}}, kerr.InvalidRequest},
		} {
			for _, deleted := range n.DeleteTopics(t.Context(), tc.request) {
				if !errors.Is(deleted.Err, tc.want) {
					t.Errorf("%v: got %v, want %v", tc.request, deleted.Err, tc.want)
				}
			}
		}
		c.wantUsable("a", 2)
		c.wantUsable(OffsetsTopic, 50)
	})
}

func TestDeletionCanBeDisabled(t *testing.T) {
	withCluster(t, 1, map[string]string{"delete.topic.enable": "false"}, func(t *testing.T, c *testCluster) {
		c.create(c.node(1), topicOf("kept", 1, 1))
		wantError(t, c.delete(c.node(1), "kept"), kerr.TopicDeletionDisabled)
		c.wantUsable("kept", 1)
	})
}

func TestOnlyOneOfConcurrentCreationsWins(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		errs := make([]error, 3)
		var requests sync.WaitGroup
		for i, n := range c.nodes {
			requests.Go(func() { errs[i] = n.CreateTopics(t.Context(), []NewTopic{topicOf("contested", 3, 3)}, false)[0].Err })
		}
		requests.Wait()
		losers := slices.DeleteFunc(errs, func(err error) bool { return err == nil })
		if len(losers) != 2 {
			t.Fatalf("%d lost: %v", len(losers), losers)
		}
		for _, err := range losers {
			wantError(t, err, kerr.TopicAlreadyExists)
		}
	})
}

func TestOffsetsTopicIsCompactedAndNeedsOnlyAMajority(t *testing.T) {
	withCluster(t, 3, map[string]string{"min.insync.replicas": "3", "offsets.topic.num.partitions": "4"}, func(t *testing.T, c *testCluster) {
		var requests sync.WaitGroup
		for _, n := range c.nodes {
			requests.Go(func() {
				if topic, err := n.EnsureOffsetsTopic(t.Context()); err != nil || !topic.Internal {
					t.Errorf("got %+v, %v", topic, err)
				}
			})
		}
		requests.Wait()
		c.wantUsable(OffsetsTopic, 4)
		if config := c.served(c.node(1).Image().Topic(OffsetsTopic), 0).Config(); !config.Compact || config.Delete || config.RequiredReplicas(3) != 2 {
			t.Errorf("config %+v", config)
		}
		if config := c.served(c.create(c.node(1), topicOf("plain", 1, 3)), 0).Config(); config.RequiredReplicas(3) != 3 {
			t.Errorf("config %+v", config)
		}
	})
}

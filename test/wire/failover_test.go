package wire

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/bench/launch"
	"splav/test/target"
)

// stoppable is a cluster whose nodes a test may stop.
type stoppable struct {
	cluster
	nodes *launch.Cluster
}

// TestFailover runs its cases one by one on a cluster of their own, which each
// leaves whole.
func TestFailover(t *testing.T) {
	settings := map[string]string{"group.initial.rebalance.delay.ms": "0"}
	if target.IsKafka() {
		// Kafka would otherwise take minutes to hand leadership back.
		settings["leader.imbalance.check.interval.seconds"] = "1"
	}
	nodes := target.Start(t, 3, settings)
	for _, test := range []struct {
		name string
		run  func(*testing.T, stoppable)
	}{
		{"resent batches are recognised", resentBatchesAreRecognised},
		{"epochs tell where each leader stopped", epochsTellWhereEachLeaderStopped},
		{"reader follows moving leadership", readerFollowsMovingLeadership},
		{"group survives its coordinator", groupSurvivesItsCoordinator},
		{"consumer group survives its coordinator", consumerGroupSurvivesItsCoordinator},
		{"log start and configs survive", logStartAndConfigsSurvive},
		{"preferred leader is elected", preferredLeaderIsElected},
		{"partition without a leader", partitionWithoutALeader},
		{"too few replicas in sync", tooFewReplicasInSync},
		{"everything survives a restart", everythingSurvivesARestart},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := stoppable{cluster{t, nodes.Brokers()}, nodes}
			s.revive()
			test.run(t, s)
		})
	}
}

// without is the cluster as reached through all nodes but one.
func (s stoppable) without(node int32) cluster {
	gone := s.nodes.Node(node).Address()
	return cluster{s.t, slices.DeleteFunc(s.nodes.Brokers(), func(address string) bool { return address == gone })}
}

func (s stoppable) kill(node int32) cluster {
	s.nodes.Node(node).Kill()
	return s.without(node)
}

func (s stoppable) terminate(node int32) cluster {
	s.t.Helper()
	// A JVM ends with a status other than zero even when all went well.
	if err := s.nodes.Node(node).Terminate(s.t.Context()); err != nil && !target.IsKafka() {
		s.t.Fatal(err)
	}
	return s.without(node)
}

// revive starts the stopped nodes and waits until, as far as any node knows,
// every replica is in sync and every preferred leader leads.
func (s stoppable) revive() {
	s.t.Helper()
	check(s.t, s.nodes.Start(s.t.Context()))
	for _, node := range s.dialEach() {
		eventually(s.t, func() error {
			reply := call(node, kmsg.NewPtrMetadataRequest())
			err := differs("brokers", len(reply.Brokers), len(s.brokers))
			for _, described := range reply.Topics {
				for _, p := range described.Partitions {
					err = cmp.Or(err,
						differs("ISR of "+*described.Topic, sorted(p.ISR), sorted(p.Replicas)),
						differs("leader of "+*described.Topic, p.Leader, p.Replicas[0]))
				}
			}
			return err
		})
	}
}

// Kafka's snapshots keep only a producer's last batch; splav's keep all five.
func batchesKnownAfterARestart() int32 {
	if target.IsKafka() {
		return 1
	}
	return 5
}

func resentBatchesAreRecognised(t *testing.T, s stoppable) {
	tp := s.newTopic(1)
	p := s.dial().newProducer()
	tp.leader(0).sendPairs(tp, p, 0, 6)
	// resend repeats the batches before end, then adds a new one.
	resend := func(c cluster, count, end int32) {
		t.Helper()
		node := tp.through(c).leader(0)
		node.sendPairs(tp, p, end-count, end)
		wantEqual(t, "end offset", node.offset(tp, 0, latest), int64(2*end))
		node.sendPairs(tp, p, end, end+1)
	}
	resend(s.kill(tp.partition(0).Leader), 5, 6)
	s.revive()
	resend(s.cluster, batchesKnownAfterARestart(), 7)
}

func epochsTellWhereEachLeaderStopped(t *testing.T, s stoppable) {
	tp := s.newTopic(1)
	first := tp.partition(0)
	tp.leader(0).wantStored(tp, 0, batchOf("a", "b"), 0)

	moved := tp.through(s.terminate(first.Leader))
	moved.leader(0).wantStored(tp, 0, batchOf("c"), 2)
	second := moved.partition(0)

	s.revive()
	node := tp.leader(0)
	node.wantStored(tp, 0, batchOf("d"), 3)
	third := tp.partition(0)

	epochs := []int32{first.LeaderEpoch, second.LeaderEpoch, third.LeaderEpoch}
	if epochs[0] >= epochs[1] || epochs[1] >= epochs[2] {
		t.Fatalf("the epochs do not rise: %v", epochs)
	}
	var stamped []int32
	for _, b := range decodeBatches(t, node.fetch(tp, 0, 0).RecordBatches) {
		stamped = append(stamped, b.PartitionLeaderEpoch)
	}
	wantEqual(t, "epochs of the batches", stamped, epochs)
	node.wantValues(tp, 0, "a", "b", "c", "d")
	node.wantEpochEnd(tp, epochs[0], epochs[0], 2)
	node.wantEpochEnd(tp, epochs[1], epochs[1], 3)
	node.wantEpochEnd(tp, epochs[2], epochs[2], 4)
	node.wantEpochEnd(tp, epochs[2]+1, -1, -1)
	wantEqual(t, "epoch of the earliest offset", node.listOffset(tp, 0, earliest).LeaderEpoch, epochs[0])
	node.wantEpochCheck(tp, epochs[1], kerr.FencedLeaderEpoch)
}

// The reader does what KIP-320 has a consumer do after each change of leader.
func readerFollowsMovingLeadership(t *testing.T, s stoppable) {
	tp := s.newTopic(1)
	var position int64
	lastEpoch := tp.partition(0).LeaderEpoch
	step := func(c cluster) {
		t.Helper()
		node := tp.through(c).leader(0)
		wantEqual(t, "latest offset", node.offset(tp, 0, latest), position)
		wantEqual(t, "end of the epoch last read", node.epochEnd(tp, -1, lastEpoch).EndOffset, position)
		node.wantStored(tp, 0, batchOf(fmt.Sprint(position)), position)
		wanted := fetchPartition(0, position)
		if position > 0 {
			wanted.LastFetchedEpoch = lastEpoch
		}
		reply := only(t, node.allFetched(call(node, fetchRequest(tp, wanted))))
		wantCode(t, "Fetch", reply.ErrorCode, nil)
		wantEqual(t, "offset of a reported truncation", reply.DivergingEpoch.EndOffset, -1)
		wantEqual(t, "values", values(t, reply.RecordBatches), []string{fmt.Sprint(position)})
		epoch := only(t, decodeBatches(t, reply.RecordBatches)).PartitionLeaderEpoch
		if position > 0 && epoch <= lastEpoch {
			t.Fatalf("epoch %d follows %d", epoch, lastEpoch)
		}
		position, lastEpoch = position+1, epoch
	}
	step(s.cluster)
	for range 3 {
		step(s.terminate(tp.partition(0).Leader))
		s.revive()
		step(s.cluster)
	}
}

func groupSurvivesItsCoordinator(t *testing.T, s stoppable) {
	tp, g := s.newTopic(2), s.newGroup()
	s.revive() // The offsets topic may be new.
	g = s.group(g.name)
	leader, follower := g.newMember(tp.name), g.newStaticMember("static")
	g.stabilize(leader, follower)
	kept := commit{Offset: 42, LeaderEpoch: 7, Metadata: "note"}
	wantCode(t, "OffsetCommit", leader.commit(tp, kept), nil)

	g = s.kill(g.coordinator).group(g.name)
	// A new coordinator of Kafka's answers before its high watermark has caught up.
	atOnce(t, func() error { return g.commitsDiffer(tp, kept, noCommit(1)) })
	wantEqual(t, "state", g.describe().State, "Stable")
	for _, m := range []*member{leader, follower} {
		m.conn = g.newMember().conn
		wantCode(t, "Heartbeat", m.heartbeat(), nil)
		wantEqual(t, "assignment", m.sync(), m.id)
	}
	wantCode(t, "OffsetCommit", leader.commit(tp, commitAt(1, 9)), nil)
	restarted := g.newStaticMember("static")
	wantEqual(t, "generation", restarted.join().Generation, leader.generation)

	s.revive()
	g = s.group(g.name)
	atOnce(t, func() error { return g.commitsDiffer(tp, kept, commitAt(1, 9)) })
	follower.conn = g.newMember().conn
	wantCode(t, "Heartbeat of the replaced member", follower.heartbeat(), kerr.FencedInstanceID)
}

func partitionWithoutALeader(t *testing.T, s stoppable) {
	const host = 3
	spec := assigned(target.UniqueName(t), map[int32][]int32{0: {host}})
	tp := topic{s.cluster, spec.Topic, s.dial().createTopic(spec).TopicID}
	tp.wantUsable(1)
	tp.leader(0).wantStored(tp, 0, batchOf("a"), 0)
	before := tp.partition(0)

	orphan := tp.through(s.terminate(host))
	eventually(t, func() error {
		described := orphan.partition(0)
		return cmp.Or(
			differs("leader", described.Leader, -1),
			differs("offline replicas", described.OfflineReplicas, []int32{host}),
			codeDiffers("Metadata", described.ErrorCode, kerr.LeaderNotAvailable))
	})
	// Clients discard metadata whose epoch is older than one they have seen.
	if epoch := orphan.partition(0).LeaderEpoch; epoch != -1 && epoch < before.LeaderEpoch {
		t.Fatalf("the epoch went back from %d to %d", before.LeaderEpoch, epoch)
	}
	node := orphan.dial()
	node.wantRefusal(node.produce(tp, 0, batchOf("b")), kerr.NotLeaderForPartition)

	s.revive()
	tp.leader(0).wantValues(tp, 0, "a")
}

func tooFewReplicasInSync(t *testing.T, s stoppable) {
	const follower = 3
	tp := s.newTopic(1, "min.insync.replicas=3")
	node := tp.leader(0)
	node.wantStored(tp, 0, batchOf("a"), 0)
	s.terminate(follower)
	eventually(t, func() error { return differs("ISR", sorted(tp.partition(0).ISR), []int32{1, 2}) })
	node = tp.leader(0)
	node.wantRefusal(node.produce(tp, 0, batchOf("refused")), kerr.NotEnoughReplicas)
	node.wantValues(tp, 0, "a")

	s.revive()
	tp.leader(0).wantStored(tp, 0, batchOf("b"), 1)
}

func everythingSurvivesARestart(t *testing.T, s stoppable) {
	tp, deleted, g := s.newTopic(1, "retention.ms=999999999"), s.newTopic(1), s.newGroup()
	p := s.dial().newProducer()
	tp.leader(0).sendPairs(tp, p, 0, 6)
	kept := commit{Offset: 4, LeaderEpoch: 0, Metadata: "note"}
	wantCode(t, "OffsetCommit", g.newMember().commit(tp, kept), nil)
	wantCode(t, "DeleteTopics", s.dial().deleteTopic(deleted.name).ErrorCode, nil)
	before, clusterID := tp.partition(0), s.metadata().ClusterID

	s.nodes.Kill()
	s.revive()

	// No write comes first to bring the end of the log into view.
	node := tp.leader(0)
	atOnce(t, func() error { return differs("end offset", node.offset(tp, 0, latest), 12) })
	node.wantValues(tp, 0, slices.Repeat([]string{"a", "b"}, 6)...)
	node.sendPairs(tp, p, 6-batchesKnownAfterARestart(), 6)
	wantEqual(t, "end offset", node.offset(tp, 0, latest), 12)
	g = s.group(g.name)
	atOnce(t, func() error { return g.commitsDiffer(tp, kept) })
	s.wantAbsent(deleted.name)
	wantEqual(t, "cluster id", s.metadata().ClusterID, clusterID)
	wantEqual(t, "retention.ms", node.settings(kmsg.ConfigResourceTypeTopic, tp.name)["retention.ms"], setting{"999999999", setOnTopic})
	if epoch := tp.partition(0).LeaderEpoch; epoch < before.LeaderEpoch {
		t.Errorf("the epoch went back from %d to %d", before.LeaderEpoch, epoch)
	}
	for _, node := range s.dialEach() {
		if node.newProducer().id == p.id {
			t.Errorf("producer id %d was given out again", p.id)
		}
	}
}

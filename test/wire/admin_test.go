package wire

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func exerciseDescribeTopicPartitions(t *testing.T, c cluster, _ int16) {
	topics := []topic{c.newTopic(3), c.newTopic(3)}
	slices.SortFunc(topics, func(a, b topic) int { return cmp.Compare(a.name, b.name) })
	node := c.dial()
	describe := func(limit int32, cursor *kmsg.DescribeTopicPartitionsRequestCursor, names ...string) *kmsg.DescribeTopicPartitionsResponse {
		req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit, Cursor: cursor}
		for _, name := range names {
			req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
		}
		return call(node, req)
	}
	for limit, want := range map[int32][]string{
		2: {"a0 a1 ", "a2 b0 ", "b1 b2 "}, 3: {"a0 a1 a2 ", "b0 b1 b2 "}, 2000: {"a0 a1 a2 b0 b1 b2 "},
	} {
		var pages []string
		for cursor := (*kmsg.DescribeTopicPartitionsRequestCursor)(nil); len(pages) == 0 || cursor != nil; {
			reply, page := describe(limit, cursor, topics[1].name, topics[0].name), ""
			for _, described := range reply.Topics {
				at := slices.IndexFunc(topics, func(tp topic) bool { return tp.name == *described.Topic })
				wantEqual(t, "topic id", described.TopicID, topics[at].id)
				for _, p := range described.Partitions {
					known := topics[at].partition(p.Partition)
					wantEqual(t, "leader and epoch", [2]int32{p.LeaderID, p.LeaderEpoch}, [2]int32{known.Leader, known.LeaderEpoch})
					wantEqual(t, "replicas", p.Replicas, known.Replicas)
					page += fmt.Sprintf("%c%d ", 'a'+at, p.Partition)
				}
			}
			pages, cursor = append(pages, page), (*kmsg.DescribeTopicPartitionsRequestCursor)(reply.NextCursor)
		}
		wantEqual(t, "pages", pages, want)
	}
	wantCode(t, "unknown topic", only(t, describe(9, nil, c.unknown().name).Topics).ErrorCode, kerr.UnknownTopicOrPartition)
	wantCode(t, "illegal topic", only(t, describe(9, nil, "a b").Topics).ErrorCode, kerr.InvalidTopicException)
	for _, stray := range []kmsg.DescribeTopicPartitionsRequestCursor{{Topic: topics[1].name}, {Topic: topics[0].name, Partition: -1}} {
		wantCode(t, "stray cursor", only(t, describe(9, &stray, topics[0].name).Topics).ErrorCode, kerr.InvalidRequest)
	}
	ofAll := describe(1, &kmsg.DescribeTopicPartitionsRequestCursor{Topic: topics[0].name, Partition: 2})
	wantEqual(t, "partition at the cursor", only(t, ofAll.Topics[0].Partitions).Partition, 2)
}

func exerciseDescribeLogDirs(t *testing.T, c cluster, version int16) {
	tp, stored := c.newTopic(3), batchOf("a", "b")
	tp.leader(0).wantStored(tp, 0, stored, 0)
	for _, node := range c.dialEach() {
		node.pin(kmsg.DescribeLogDirs, version)
		eventually(t, func() error {
			dir := only(t, call(node, &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{
				{Topic: tp.name, Partitions: []int32{0, 1, 7}}, {Topic: c.unknown().name, Partitions: []int32{0}},
			}}).Dirs)
			sizes := map[int32]int64{}
			for _, described := range dir.Topics {
				for _, p := range described.Partitions {
					sizes[p.Partition] = p.Size
				}
			}
			return cmp.Or(
				codeDiffers("directory", dir.ErrorCode, nil),
				differs("has a volume", dir.UsableBytes > 0 && dir.TotalBytes >= dir.UsableBytes, version >= 4),
				differs("sizes", sizes, map[int32]int64{0: int64(len(stored.encode())), 1: 0}))
		})
	}
	all := only(t, call(c.dial(), &kmsg.DescribeLogDirsRequest{}).Dirs).Topics
	wantEqual(t, "listed among all", slices.ContainsFunc(all, func(d kmsg.DescribeLogDirsResponseDirTopic) bool { return d.Topic == tp.name }), true)
}

func (c *conn) describeQuorum(topic string) kmsg.DescribeQuorumResponseTopicPartition {
	c.t.Helper()
	reply := call(c, &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic: topic, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}},
	}}})
	wantCode(c.t, "DescribeQuorum", reply.ErrorCode, nil)
	return only(c.t, only(c.t, reply.Topics).Partitions)
}

func exerciseDescribeQuorum(t *testing.T, c cluster, version int16) {
	const metadata = "__cluster_metadata"
	before := c.dial().describeQuorum(metadata).HighWatermark
	c.newTopic(1)
	for _, node := range c.dialEach() {
		quorum := node.pin(kmsg.DescribeQuorum, version).describeQuorum(metadata)
		var voters []int32
		current := 0
		for _, voter := range quorum.CurrentVoters {
			if voters = append(voters, voter.ReplicaID); voter.LogEndOffset >= quorum.HighWatermark {
				current++
			}
		}
		wantEqual(t, "voters", sorted(voters), c.nodeIDs())
		if !slices.Contains(voters, quorum.LeaderID) || quorum.LeaderEpoch < 1 || quorum.HighWatermark <= before || current <= len(voters)/2 {
			t.Fatalf("after a high watermark of %d and a change, the quorum is %+v", before, quorum)
		}
	}
	wantCode(t, "another topic", c.dial().describeQuorum("other").ErrorCode, kerr.UnknownTopicOrPartition)
}

const preferredElection, uncleanElection = 0, 1

func (c *conn) elect(election int8, tp topic, partition int32) int16 {
	c.t.Helper()
	return only(c.t, only(c.t, call(c, &kmsg.ElectLeadersRequest{
		ElectionType: election, TimeoutMillis: forever, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: tp.name, Partitions: []int32{partition}}},
	}).Topics).Partitions).ErrorCode
}

func exerciseElectLeaders(t *testing.T, c cluster, version int16) {
	tp, node := c.newTopic(1), c.dial().pin(kmsg.ElectLeaders, version)
	eventually(t, func() error {
		return codeDiffers("preferred", node.elect(preferredElection, tp, 0), kerr.ElectionNotNeeded)
	})
	wantCode(t, "unclean", node.elect(uncleanElection, tp, 0), kerr.ElectionNotNeeded)
	wantCode(t, "unknown partition", node.elect(preferredElection, tp, 1), kerr.UnknownTopicOrPartition)
	wantCode(t, "unknown topic", node.elect(preferredElection, c.unknown(), 0), kerr.UnknownTopicOrPartition)
	for _, listed := range call(node, &kmsg.ElectLeadersRequest{TimeoutMillis: forever}).Topics {
		for _, p := range listed.Partitions {
			wantEqual(t, "among all, a partition that needs nothing is listed", p.ErrorCode == kerr.ElectionNotNeeded.Code, false)
		}
	}
}

func preferredLeaderIsElected(t *testing.T, s stoppable) {
	tp := s.newTopic(1)
	preferred := tp.partition(0).Replicas[0]
	node := tp.through(s.kill(preferred)).leader(0)
	wantCode(t, "while it is down", node.elect(preferredElection, tp, 0), kerr.PreferredLeaderNotAvailable)
	check(t, s.nodes.Start(t.Context()))
	eventually(t, func() error {
		// The cluster may get there first by itself.
		if code := node.elect(preferredElection, tp, 0); code != kerr.ElectionNotNeeded.Code {
			return codeDiffers("ElectLeaders", code, nil)
		}
		return nil
	})
	atOnce(t, func() error { return differs("leader", node.describeTopic(tp.name).Partitions[0].Leader, preferred) })
}

func TestMetadataVersionIsThatOfKafka44(t *testing.T) {
	reply := call(parallel(t).dial(), apiVersionsRequest())
	levels := map[string]int16{}
	for _, feature := range reply.FinalizedFeatures {
		levels[feature.Name] = feature.MaxVersionLevel
	}
	wantEqual(t, "metadata.version", levels["metadata.version"], 33)
}

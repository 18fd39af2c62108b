package wire

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

func exerciseShareMembership(t *testing.T, c cluster, _ int16) {
	j := c.newJobs()
	wantCode(t, "describing no group", j.describeShare().ErrorCode, kerr.GroupIDNotFound)
	a, b := j.newWorker().join(), j.newWorker().join()
	a.join()

	described := j.describeShare()
	wantEqual(t, "state and assignor", []string{described.GroupState, described.Assignor}, []string{"Stable", "simple"})
	wantEqual(t, "members", len(described.Members), 2)
	for _, member := range described.Members {
		assigned := only(t, member.Assignment.TopicPartitions)
		wantEqual(t, "subscription", member.SubscribedTopicNames, []string{j.topic.name})
		wantEqual(t, "client and topic", []string{member.ClientID, assigned.Topic}, []string{clientID, j.topic.name})
		wantEqual(t, "each member's partitions", assigned.Partitions, []int32{0})
	}
	listed, _ := j.list(&kmsg.ListGroupsRequest{TypesFilter: []string{"Share"}})
	wantEqual(t, "listing", []string{listed.GroupType, listed.ProtocolType, listed.GroupState}, []string{"share", "share", "Stable"})
	if quiet := a.beat(a.epoch); quiet.ErrorCode != 0 || quiet.Assignment != nil || quiet.HeartbeatIntervalMillis != 5000 {
		t.Errorf("a heartbeat without news got %+v", quiet)
	}

	wantCode(t, "deleting a group with members", j.delete(), kerr.NonEmptyGroup)
	a.leave()
	b.leave()
	wantEqual(t, "state", j.describeShare().GroupState, "Empty")
	wantCode(t, "DeleteGroups", j.delete(), nil)
	wantCode(t, "describing a deleted group", j.describeShare().ErrorCode, kerr.GroupIDNotFound)
}

func TestRefusedShareHeartbeats(t *testing.T) {
	j := parallel(t).newJobs()
	w, stranger := j.newWorker(), j.newWorker()
	wantCode(t, "a member of no group", w.beat(1).ErrorCode, kerr.GroupIDNotFound)
	wantCode(t, "joining without topics", w.beat(0).ErrorCode, kerr.InvalidRequest)
	w.join()
	wantCode(t, "a future epoch", w.beat(w.epoch+100).ErrorCode, kerr.FencedMemberEpoch)
	wantCode(t, "no epoch at all", w.beat(-2).ErrorCode, kerr.InvalidRequest)
	wantCode(t, "a stranger", stranger.beat(1).ErrorCode, kerr.UnknownMemberID)
	stranger.id = ""
	wantCode(t, "no member id", stranger.beat(0, j.topic.name).ErrorCode, kerr.InvalidRequest)
}

func TestShareGroupsAndConsumerGroupsKeepApart(t *testing.T) {
	c := parallel(t)
	j := c.newJobs()
	j.newWorker().join().leave()
	wantCode(t, "DescribeGroups", j.describe().ErrorCode, kerr.GroupIDNotFound)
	wantCode(t, "ConsumerGroupDescribe", j.describeConsumers().ErrorCode, kerr.GroupIDNotFound)
	wantCode(t, "ConsumerGroupHeartbeat", call(j.conn, j.newConsumer(j.topic.name).beatRequest()).ErrorCode, kerr.GroupIDNotFound)
	outsider := &member{conn: j.conn, group: j.name, generation: -1}
	wantCode(t, "OffsetCommit", outsider.commit(j.topic, commitAt(0, 0)), kerr.GroupIDNotFound)

	consumers := jobs{c.newGroup(), j.topic}
	consumers.newConsumer(j.topic.name).beat()
	wantCode(t, "ShareGroupHeartbeat", consumers.newWorker().beat(0, j.topic.name).ErrorCode, kerr.GroupIDNotFound)
	wantCode(t, "ShareGroupDescribe", consumers.describeShare().ErrorCode, kerr.GroupIDNotFound)
	wantCode(t, "AlterShareGroupOffsets", consumers.alterOffset(j.topic.name, 0, 0).ErrorCode, kerr.GroupIDNotFound)
}

func exerciseShareOffsets(key kmsg.Key) func(*testing.T, cluster, int16) {
	return func(t *testing.T, c cluster, version int16) {
		j := c.newJobs()
		j.pin(key, version)
		j.add("a", "b", "c")
		w := j.newWorker().join()
		w.wantJobs("a#1", "b#1", "c#1")
		w.closeSession(ack(0, 1, accept))
		j.awaitOffset(2, 1)
		wantCode(t, "altering a group with members", j.alterOffset(j.topic.name, 0, 1).ErrorCode, kerr.NonEmptyGroup)
		wantCode(t, "deleting from a group with members", j.deleteOffsets(j.topic.name).ErrorCode, kerr.NonEmptyGroup)
		w.leave()

		altered := j.alterOffset(j.topic.name, 0, 1)
		wantCode(t, "AlterShareGroupOffsets", only(t, only(t, altered.Topics).Partitions).ErrorCode, nil)
		j.awaitOffset(1, 2)
		w = j.newWorker().join()
		w.wantJobs("b#1", "c#1")
		w.closeSession()
		w.leave()

		wantCode(t, "DeleteShareGroupOffsets", only(t, j.deleteOffsets(j.topic.name).Topics).ErrorCode, nil)
		wantEqual(t, "topics with offsets", len(j.describeOffsets().Topics), 0)
	}
}

func TestShareOffsetsOfWhatDoesNotExist(t *testing.T) {
	j := parallel(t).newJobs()
	missing := target.UniqueName(t)
	all := j.describeOffsets()
	wantCode(t, "the offsets of no group", all.ErrorCode, nil)
	wantEqual(t, "its topics", len(all.Topics), 0)
	wantCode(t, "deleting from no group", j.deleteOffsets(j.topic.name).ErrorCode, kerr.GroupIDNotFound)

	wantCode(t, "making a group by its offsets", j.alterOffset(j.topic.name, 0, 0).ErrorCode, nil)
	wantEqual(t, "its state", j.describeShare().GroupState, "Empty")
	wantCode(t, "altering no topic", only(t, only(t, j.alterOffset(missing, 0, 0).Topics).Partitions).ErrorCode, kerr.UnknownTopicOrPartition)
	wantCode(t, "altering no partition", only(t, only(t, j.alterOffset(j.topic.name, 7, 0).Topics).Partitions).ErrorCode, kerr.UnknownTopicOrPartition)
	wantCode(t, "deleting no topic", only(t, j.deleteOffsets(missing).Topics).ErrorCode, kerr.UnknownTopicOrPartition)

	unknown := only(t, only(t, j.describeOffsets(kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: missing, Partitions: []int32{0}}).Topics).Partitions)
	wantCode(t, "describing no topic", unknown.ErrorCode, nil)
	wantEqual(t, "its start and lag", []int64{unknown.StartOffset, unknown.Lag}, []int64{-1, -1})
}

func TestDeletedShareGroupStartsAfresh(t *testing.T) {
	j := parallel(t).newJobs()
	j.add("a")
	w := j.newWorker().join()
	w.wantJobs("a#1")
	w.closeSession(ack(0, 0, accept))
	w.leave()
	wantCode(t, "DeleteGroups", j.delete(), nil)
	j.newWorker().join().wantJobs("a#1")
}

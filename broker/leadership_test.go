package broker_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestALeaderThatIsCutOffDoesNotVouchForTheEndsOfTheLog(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.createTopic("t")
		expect(t, "the produce", c.dial(1).produce("t", plainBatch("a"))[0].ErrorCode, nil)
		epoch := c.dial(1).metadata("t").Topics[0].Partitions[0].LeaderEpoch
		latest := &kmsg.ListOffsetsRequest{Version: 11, Topics: []kmsg.ListOffsetsRequestTopic{
			{Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: -1}}},
		}}
		earliest := &kmsg.ListOffsetsRequest{Version: 11, Topics: []kmsg.ListOffsetsRequestTopic{
			{Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: -2}}},
		}}
		epochEnd := &kmsg.OffsetForLeaderEpochRequest{Version: 4, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
			{Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1, LeaderEpoch: epoch}}},
		}}
		pastTheEnd := fetchRequest("t", 2)
		// All four are asked in the same instant, before the leader can have noticed anything.
		codes := func() [4]int16 {
			e, a, b, f := c.dial(1), c.dial(1), c.dial(1), c.dial(1)
			e.send(earliest)
			a.send(latest)
			b.send(epochEnd)
			f.send(pastTheEnd)
			return [4]int16{
				answer[*kmsg.ListOffsetsResponse](e, earliest).Topics[0].Partitions[0].ErrorCode,
				answer[*kmsg.ListOffsetsResponse](a, latest).Topics[0].Partitions[0].ErrorCode,
				answer[*kmsg.OffsetForLeaderEpochResponse](b, epochEnd).Topics[0].Partitions[0].ErrorCode,
				answer[*kmsg.FetchResponse](f, pastTheEnd).Topics[0].Partitions[0].ErrorCode,
			}
		}
		if got := codes(); got != [4]int16{0, 0, 0, kerr.OffsetOutOfRange.Code} {
			t.Fatalf("a true leader answered %v", got)
		}
		c.isolate(1)
		for _, code := range codes() {
			expect(t, "once cut off", code, kerr.NotLeaderForPartition)
		}
	})
}

func TestAFollowerNamesTheLeader(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.createTopic("t")
		follower := c.dial(2)
		topic := follower.metadata("t").Topics[0]
		expect(t, "a new topic on another node", topic.ErrorCode, nil)
		epoch := topic.Partitions[0].LeaderEpoch

		produced := ask[*kmsg.ProduceResponse](follower, produceRequest("t", plainBatch("a")))
		p := produced.Topics[0].Partitions[0]
		expect(t, "Produce", p.ErrorCode, kerr.NotLeaderForPartition)
		if p.CurrentLeader.LeaderID != 1 || p.CurrentLeader.LeaderEpoch != epoch || len(produced.Brokers) != 1 || produced.Brokers[0].Host != hostOf(1) {
			t.Errorf("Produce got %+v", produced)
		}

		request := fetchRequest("t", 0)
		request.Version, request.Topics[0].TopicID = 16, topic.TopicID
		fetched := ask[*kmsg.FetchResponse](follower, request)
		f := fetched.Topics[0].Partitions[0]
		expect(t, "Fetch", f.ErrorCode, kerr.NotLeaderForPartition)
		if f.CurrentLeader.LeaderID != 1 || f.CurrentLeader.LeaderEpoch != epoch || len(fetched.Brokers) != 1 || fetched.Brokers[0].Host != hostOf(1) {
			t.Errorf("Fetch got %+v", fetched)
		}

		old := produceRequest("t", plainBatch("a"))
		old.Version = 9
		if produced := ask[*kmsg.ProduceResponse](follower, old); produced.Topics[0].Partitions[0].CurrentLeader.LeaderID != -1 || produced.Brokers != nil {
			t.Errorf("a version without hints got %+v", produced)
		}
	})
}

func TestMetadataNamesOnlyNodesThatItLists(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.createTopic("t")
		client := c.dial(2)
		c.isolate(1)
		c.eventually("node 1 is dropped and another leads", func() bool {
			response := client.metadata("t")
			listed := func(id int32) bool {
				return slices.ContainsFunc(response.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == id })
			}
			p := response.Topics[0].Partitions[0]
			if !listed(response.ControllerID) || listed(p.Leader) != (p.ErrorCode == 0) {
				t.Fatalf("got %+v", response)
			}
			return !listed(1) && listed(p.Leader)
		})
		for includeFenced, want := range map[bool]int{false: 2, true: 3} {
			request := &kmsg.DescribeClusterRequest{Version: 2, EndpointType: 1, IncludeFencedBrokers: includeFenced}
			if brokers := ask[*kmsg.DescribeClusterResponse](client, request).Brokers; len(brokers) != want || brokers[0].IsFenced != includeFenced {
				t.Errorf("including fenced %v: %+v", includeFenced, brokers)
			}
		}
	})
}

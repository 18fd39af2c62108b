package fault

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	latestTimestamp   = -1
	earliestTimestamp = -2

	// electionPoll is short enough to catch a leader in its first moments.
	electionPoll = 8 * time.Millisecond
)

// onEveryNode runs a task for each node, so that one that was deposed and does
// not know it is asked too.
func (t *Trial) onEveryNode(name string, task func(ctx context.Context, random *rand.Rand, node int32, to kmsg.Requestor)) {
	for _, node := range t.reach {
		t.GoWrite(fmt.Sprint(name, " of node ", node), func(ctx context.Context, random *rand.Rand) error {
			client := t.NewClient()
			defer client.Close()
			task(ctx, random, node, client.Node(node))
			return nil
		})
	}
}

func (t *Trial) pollOffsets(topic *Topic) {
	t.Expect("offsets listed")
	t.onEveryNode("offsets of "+topic.Name, func(ctx context.Context, random *rand.Rand, node int32, to kmsg.Requestor) {
		for t.Rest(random, 3) {
			quantity, timestamp := LatestOffset, int64(latestTimestamp)
			if random.IntN(4) == 0 || topic.shrinks() && random.IntN(2) == 0 {
				quantity, timestamp = LogStart, earliestTimestamp
			}
			begin := t.Now()
			response, err := listOffsetsRequest(topic, timestamp, topic.Each()...).RequestWith(ctx, to)
			if err != nil {
				continue
			}
			for _, answer := range response.Topics[0].Partitions {
				if answer.ErrorCode != 0 {
					continue
				}
				r := Report{Partition: Partition{topic, answer.Partition}, Span: Span{begin, t.Now()}, Node: node, Quantity: quantity, Value: answer.Offset}
				t.AddReport(r)
				t.Count("offsets listed", 1)
				if quantity == LatestOffset && answer.LeaderEpoch != unknownEpoch {
					r.Quantity, r.Value = LeaderEpoch, int64(answer.LeaderEpoch)
					t.AddReport(r)
				}
			}
		}
	})
}

func listOffsetsRequest(topic *Topic, timestamp int64, partitions ...Partition) *kmsg.ListOffsetsRequest {
	request := kmsg.NewPtrListOffsetsRequest()
	request.TimeoutMillis, request.Topics = int32(requestTimeout.Milliseconds()), []kmsg.ListOffsetsRequestTopic{{Topic: topic.Name}}
	for _, p := range partitions {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions,
			kmsg.ListOffsetsRequestTopicPartition{Partition: p.Index, CurrentLeaderEpoch: unknownEpoch, Timestamp: timestamp})
	}
	return request
}

// pollWatermarks fetches in a stated epoch, which ties each high watermark to one.
func (t *Trial) pollWatermarks(topic *Topic) {
	t.Expect("watermarks fetched")
	t.onEveryNode("watermarks of "+topic.Name, func(ctx context.Context, random *rand.Rand, node int32, to kmsg.Requestor) {
		request := fetchRequest(topic, topic.Each()...)
		request.MaxBytes = 1
		asked := request.Topics[0].Partitions
		for i := range asked {
			asked[i].CurrentLeaderEpoch = 0
		}
		for pause := t.Pace; sleep(t.Busy, pause); {
			pause = upTo(random, 4*t.Pace)
			begin := t.Now()
			response, err := request.RequestWith(ctx, to)
			if err != nil || len(response.Topics) == 0 {
				continue
			}
			for i, answer := range response.Topics[0].Partitions {
				switch hint := answer.CurrentLeader; {
				case answer.ErrorCode == 0:
					t.AddReport(Report{Partition{topic, answer.Partition}, Span{begin, t.Now()}, node, HighWatermark, answer.HighWatermark, asked[i].CurrentLeaderEpoch})
					t.Count("watermarks fetched", 1)
				case hint.LeaderEpoch > asked[i].CurrentLeaderEpoch:
					asked[i].CurrentLeaderEpoch, pause = hint.LeaderEpoch, 0
				case answer.ErrorCode == kerr.NotLeaderForPartition.Code && hint.LeaderID < 0:
					pause = min(pause, electionPoll)
				}
			}
		}
	})
}

// fetchRequest asks from offset 0, and does not wait.
func fetchRequest(topic *Topic, partitions ...Partition) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic.Name, TopicID: topic.ID}}
	for _, p := range partitions {
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition, asked.PartitionMaxBytes = p.Index, 1<<20
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, asked)
	}
	return request
}

func (t *Trial) pollCommits(group string, topic *Topic) {
	t.Expect("commits looked up")
	t.onEveryNode("commits of "+group, func(ctx context.Context, random *rand.Rand, node int32, to kmsg.Requestor) {
		for t.Rest(random, 3) {
			_ = t.lookUp(ctx, to, node, group, topic) // only the coordinator answers
		}
	})
	t.GoRead("last commits of "+group, func(ctx context.Context, random *rand.Rand) error {
		<-t.Written.Done()
		return Retry(ctx, func() error {
			node := t.anyInReach(random)
			return t.lookUp(ctx, t.admin.Node(node), node, group, topic)
		})
	})
}

func (t *Trial) lookUp(ctx context.Context, to kmsg.Requestor, node int32, group string, topic *Topic) error {
	asked := kmsg.OffsetFetchRequestGroupTopic{Topic: topic.Name, TopicID: topic.ID}
	for index := range topic.Partitions {
		asked.Partitions = append(asked.Partitions, index)
	}
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Groups = []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{asked}}}
	begin := t.Now()
	response, err := request.RequestWith(ctx, to)
	if err == nil {
		err = kerr.ErrorForCode(response.Groups[0].ErrorCode)
	}
	if err != nil {
		return err
	}
	for _, answer := range response.Groups[0].Topics[0].Partitions {
		if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
			return err
		}
		l := Lookup{Position: Position{group, Partition{topic, answer.Partition}}, Span: Span{begin, t.Now()}, Node: node, Offset: answer.Offset}
		if answer.Metadata != nil {
			l.Token = *answer.Metadata
		}
		t.AddLookup(l)
		t.Count("commits looked up", 1)
	}
	return nil
}

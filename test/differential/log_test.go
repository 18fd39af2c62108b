package differential

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/raw"
)

const (
	partitions = 2
	megabyte   = 1 << 20

	latest, earliest = -1, -2
)

// logs makes the requests that read or trim a topic's partitions.
type logs struct {
	*side
	topic topic
}

func (s *side) newLogs(configs ...string) logs {
	return logs{s, s.newTopic("t", partitions, configs...)}
}

// anywhere is now and then a topic or partition that does not exist.
func (l logs) anywhere() (topic, int32) {
	if l.oneIn(12) {
		return pick(l.side, l.topic, l.unknownTopic()), pick[int32](l.side, partitions, -1)
	}
	return l.topic, l.Int32N(partitions)
}

func (l logs) bound(partition int32, which int64) int64 {
	asked := kmsg.ListOffsetsRequestTopicPartition{Partition: partition, Timestamp: which}
	req := &kmsg.ListOffsetsRequest{Version: 1, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{Topic: l.topic.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{asked}}}}
	return max(peek(l.side, req).Topics[0].Partitions[0].Offset, 0)
}

// offset reaches one beyond each end of a partition.
func (l logs) offset(partition int32) int64 {
	end := l.bound(partition, latest)
	return pick(l.side, 0, end, l.Int64N(end+1), l.Int64N(end+1), l.Int64N(end+3)-1)
}

func (l logs) currentEpoch() int32 {
	return pick(l.side, -1, -1, l.firstEpoch, l.firstEpoch, l.firstEpoch+1)
}

func (l logs) wanted(partition int32) kmsg.FetchRequestTopicPartition {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, l.offset(partition), megabyte
	return wanted
}

func (l logs) fetchRequest(tp topic, wanted ...kmsg.FetchRequestTopicPartition) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.MaxBytes, req.IsolationLevel = -1, pick[int32](l.side, megabyte, megabyte, 1), int8(l.IntN(2))
	req.Topics = []kmsg.FetchRequestTopic{{Topic: tp.name, TopicID: tp.id, Partitions: wanted}}
	return req
}

func (l logs) fetch() {
	tp, partition := l.anywhere()
	wanted := []kmsg.FetchRequestTopicPartition{l.wanted(partition), l.wanted(l.Int32N(partitions))}[:1+l.IntN(2)]
	wanted[0].CurrentLeaderEpoch = l.currentEpoch()
	// A limit that falls among recompressed batches, or markers, would compare their sizes.
	wanted[0].PartitionMaxBytes = pick[int32](l.side, megabyte, megabyte, 0, 1, 65)
	reply, surplus := ask(l.side, "", l.fetchRequest(tp, wanted...)), false
	for _, topic := range reply.Topics {
		for i := range topic.Partitions {
			surplus = trimAborted(&topic.Partitions[i]) || surplus
		}
	}
	l.amend(reply)["AbortedAfterTheRecords"] = fmt.Sprint(surplus)
}

// trimAborted drops the aborted transactions that begin after the records sent.
func trimAborted(fetched *kmsg.FetchResponseTopicPartition) (trimmed bool) {
	end, listed := int64(0), len(fetched.AbortedTransactions)
	batches, _, _ := raw.DecodeBatches(fetched.RecordBatches) // an error shows when the batches are compared
	for _, b := range batches {
		end = b.FirstOffset + int64(b.LastOffsetDelta) + 1
	}
	fetched.AbortedTransactions = slices.DeleteFunc(fetched.AbortedTransactions, func(aborted kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
		return aborted.FirstOffset >= end
	})
	return len(fetched.AbortedTransactions) < listed
}

func (l logs) listOffsets() {
	tp, partition := l.anywhere()
	asked := kmsg.ListOffsetsRequestTopicPartition{Partition: partition, CurrentLeaderEpoch: l.currentEpoch()}
	note := "by time"
	if asked.Timestamp = l.timestamp() + pick[int64](l.side, 0, 5, 200); l.oneIn(2) {
		asked.Timestamp = pick[int64](l.side, -1, -1, -2, -2, -3, -3, -4, -5, -6, -7)
		note = fmt.Sprint("at ", asked.Timestamp)
	}
	if l.bound(partition, earliest) > 0 {
		note += ", after DeleteRecords"
	}
	ask(l.side, note, &kmsg.ListOffsetsRequest{
		ReplicaID: -1, IsolationLevel: int8(l.IntN(2)), TimeoutMillis: timeoutMillis,
		Topics: []kmsg.ListOffsetsRequestTopic{{Topic: tp.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{asked}}},
	})
}

func (l logs) endOfEpoch() {
	tp, partition := l.anywhere()
	asked := kmsg.OffsetForLeaderEpochRequestTopicPartition{
		Partition: partition, CurrentLeaderEpoch: l.currentEpoch(), LeaderEpoch: pick(l.side, -1, l.firstEpoch, l.firstEpoch, l.firstEpoch+1),
	}
	ask(l.side, "", &kmsg.OffsetForLeaderEpochRequest{
		ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: tp.name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{asked}}},
	})
}

func (l logs) deleteRecords() {
	tp, partition := l.anywhere()
	asked := kmsg.DeleteRecordsRequestTopicPartition{Partition: partition, Offset: pick(l.side, l.offset(partition), l.offset(partition)/2, -2)}
	ask(l.side, "", &kmsg.DeleteRecordsRequest{
		TimeoutMillis: timeoutMillis, Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: tp.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{asked}}},
	})
}

func (l logs) describeProducers() {
	tp, partition := l.anywhere()
	ask(l.side, "", &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: tp.name, Partitions: []int32{partition}}}})
}

func logScript(s *side) {
	config := pick(s, "retention.ms=-1", "retention.ms=-1", "cleanup.policy=compact", "max.message.bytes=2000", "compression.type=gzip",
		"compression.type=uncompressed", "message.timestamp.type=LogAppendTime", "message.timestamp.after.max.ms=99999999999")
	l := s.newLogs(config)
	produce := func() {
		tp, partition := l.anywhere()
		data, note := s.anyBatch()
		ask(s, note+", "+config, produceRequest(tp, partition, data))
	}
	acks := func() {
		req := produceRequest(l.topic, 0, raw.Encode(s.batch(1)))
		req.Acks = pick[int16](s, 1, 2, -2)
		ask(s, fmt.Sprint("acks=", req.Acks), req)
	}
	s.steps(80, acks, produce, produce, produce, produce, produce, l.fetch, l.fetch, l.listOffsets, l.listOffsets, l.listOffsets, l.endOfEpoch, l.deleteRecords)
}

func sessionScript(s *side) {
	l := s.newLogs()
	var id, epoch int32
	within := pick(s, versions{7, 12}, from(13))
	fetch := func() {
		req := l.fetchRequest(l.topic)
		req.SessionID, req.SessionEpoch = id, epoch
		if epoch > 0 && s.oneIn(8) {
			req.SessionEpoch = pick(s, -1, 0, epoch+1)
		}
		for partition := range int32(partitions + 1) {
			switch missing := partition == partitions; {
			case missing && !s.oneIn(6):
			case req.SessionEpoch <= 0 || s.oneIn(3):
				req.Topics[0].Partitions = append(req.Topics[0].Partitions, l.wanted(partition))
			case s.oneIn(6) || missing:
				req.ForgottenTopics = append(req.ForgottenTopics, kmsg.FetchRequestForgottenTopic{Topic: l.topic.name, TopicID: l.topic.id, Partitions: []int32{partition}})
			}
		}
		if reply := askAt(s, within, "in a session", req); reply.ErrorCode == 0 {
			if id, epoch = reply.SessionID, max(req.SessionEpoch, 0)+1; id == 0 {
				epoch = 0
			}
		}
	}
	produce := func() { ask(s, "good", produceRequest(l.topic, s.Int32N(partitions), raw.Encode(s.batch(2)))) }
	s.steps(60, fetch, fetch, fetch, fetch, fetch, produce, produce, produce, l.deleteRecords)
	askAt(s, within, "closing a session", &kmsg.FetchRequest{ReplicaID: -1, ReplicaState: kmsg.NewFetchRequestReplicaState(), SessionID: id, SessionEpoch: -1})
}

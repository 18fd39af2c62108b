package wire

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// longPoll waits longer than the test does, so only a wake-up ends it in time.
func longPoll(req *kmsg.FetchRequest, minBytes int32) *kmsg.FetchRequest {
	req.MaxWaitMillis, req.MinBytes = forever, minBytes
	return req
}

func exerciseFetch(t *testing.T, c cluster, version int16) {
	tp := c.newTopic(2)
	node := tp.leader(0).pin(kmsg.Fetch, version)
	node.wantStored(tp, 1, batchOf("a", "b"), 0)
	replies := node.allFetched(call(node, fetchRequest(tp, fetchPartition(0, 0), fetchPartition(1, 0), fetchPartition(2, 0))))
	wantEqual(t, "partitions", len(replies), 3)
	for _, reply := range replies {
		if reply.Partition == 2 {
			wantCode(t, "Fetch", reply.ErrorCode, kerr.UnknownTopicOrPartition)
			wantEqual(t, "high watermark of a failed partition", reply.HighWatermark, -1)
			continue
		}
		want := [][]string{nil, {"a", "b"}}[reply.Partition]
		wantCode(t, "Fetch", reply.ErrorCode, nil)
		wantEqual(t, "values", values(t, reply.RecordBatches), want)
		wantEqual(t, "high watermark", reply.HighWatermark, int64(len(want)))
		wantEqual(t, "last stable offset", reply.LastStableOffset, int64(len(want)))
		wantEqual(t, "preferred replica", reply.PreferredReadReplica, -1)
		if version >= 5 {
			wantEqual(t, "log start", reply.LogStartOffset, 0)
		}
	}
}

func TestFetchStartsAtTheBatchHoldingTheOffset(t *testing.T) {
	tp := parallel(t).newTopic(1)
	node := tp.leader(0)
	node.wantStored(tp, 0, batchOf("0", "1"), 0)
	node.wantStored(tp, 0, batchOf("2", "3"), 2)
	for offset, want := range [][]int64{{0, 2}, {0, 2}, {2}, {2}, nil} {
		reply := node.fetch(tp, 0, int64(offset))
		wantCode(t, "Fetch", reply.ErrorCode, nil)
		wantEqual(t, fmt.Sprint("batches from offset ", offset), baseOffsets(t, reply.RecordBatches), want)
	}
}

func TestFetchErrorsEndALongPoll(t *testing.T) {
	c := parallel(t)
	tp := c.newTopic(1)
	node := tp.leader(0)
	node.wantStored(tp, 0, batchOf("a"), 0)
	poll := func(tp topic, partition int32, offset int64) int16 {
		return only(t, node.allFetched(call(node, longPoll(fetchRequest(tp, fetchPartition(partition, offset)), 1)))).ErrorCode
	}
	wantCode(t, "past the end", poll(tp, 0, 2), kerr.OffsetOutOfRange)
	wantCode(t, "negative offset", poll(tp, 0, -1), kerr.OffsetOutOfRange)
	wantCode(t, "unknown partition", poll(tp, 1, 0), kerr.UnknownTopicOrPartition)
	wantCode(t, "unknown id", poll(c.unknown(), 0, 0), kerr.UnknownTopicID)
	node.pin(kmsg.Fetch, 12)
	wantCode(t, "unknown name", poll(c.unknown(), 0, 0), kerr.UnknownTopicOrPartition)
}

func TestLimitsOfOneByteYieldOneWholeBatch(t *testing.T) {
	tp := parallel(t).newTopic(3)
	node := tp.leader(0)
	want := map[int32][]string{}
	for i := range int64(4) {
		for _, partition := range []int32{1, 2} {
			value := fmt.Sprint(partition, "/", i)
			node.wantStored(tp, partition, batchOf(value), i)
			want[partition] = append(want[partition], value)
		}
	}
	got := map[int32][]string{}
	for round := range 8 {
		req := fetchRequest(tp)
		req.MaxBytes = 1
		for partition := range int32(3) {
			wanted := fetchPartition(partition, int64(len(got[partition])))
			wanted.PartitionMaxBytes = 1
			req.Topics[0].Partitions = append(req.Topics[0].Partitions, wanted)
		}
		var served []int32
		for _, reply := range node.allFetched(call(node, req)) {
			wantCode(t, "Fetch", reply.ErrorCode, nil)
			if len(reply.RecordBatches) > 0 {
				served = append(served, reply.Partition)
				got[reply.Partition] = append(got[reply.Partition], only(t, values(t, reply.RecordBatches)))
			}
		}
		wantEqual(t, "partitions served", served, []int32{1 + int32(round/4)})
	}
	wantEqual(t, "values", got, want)
}

func TestFetchKeepsWithinItsLimits(t *testing.T) {
	tp := parallel(t).newTopic(2)
	node := tp.leader(0)
	b := batchOf(strings.Repeat("x", 1000))
	size := int32(len(b.encode()))
	for i := range int64(5) {
		node.wantStored(tp, 0, b, i)
		node.wantStored(tp, 1, b, i)
	}
	req := fetchRequest(tp, fetchPartition(1, 0), fetchPartition(0, 0))
	req.MaxBytes, req.Topics[0].Partitions[0].PartitionMaxBytes = 5*size, 2*size
	got := map[int32][]int64{}
	for _, reply := range node.allFetched(call(node, req)) {
		got[reply.Partition] = baseOffsets(t, reply.RecordBatches)
	}
	wantEqual(t, "batches", got, map[int32][]int64{1: {0, 1}, 0: {0, 1, 2}})
}

func TestLongPollWakesOnAWriteToAnyOfItsPartitions(t *testing.T) {
	tp := parallel(t).newTopic(3)
	reader, writer := tp.leader(0), tp.leader(0)
	for i := range int64(10) {
		receive := send(reader, longPoll(fetchRequest(tp, fetchPartition(0, 0), fetchPartition(1, 0), fetchPartition(2, i)), 1))
		writer.wantStored(tp, 2, batchOf("wake"), i)
		wantEqual(t, "batches", baseOffsets(t, reader.allFetched(receive())[2].RecordBatches), []int64{i})
	}
}

func TestLongPollWaitsForMinBytes(t *testing.T) {
	tp := parallel(t).newTopic(1)
	reader, writer := tp.leader(0), tp.leader(0)
	b := batchOf("a")
	receive := send(reader, longPoll(fetchRequest(tp, fetchPartition(0, 0)), int32(3*len(b.encode()))))
	for i := range int64(3) {
		writer.wantStored(tp, 0, b, i)
	}
	wantEqual(t, "batches", baseOffsets(t, only(t, reader.allFetched(receive())).RecordBatches), []int64{0, 1, 2})
}

func TestLongPollEndsWithWhatThereIs(t *testing.T) {
	tp := parallel(t).newTopic(1)
	node := tp.leader(0)
	node.wantStored(tp, 0, batchOf("a"), 0)
	for offset, want := range [][]string{{"a"}, nil} {
		req := fetchRequest(tp, fetchPartition(0, int64(offset)))
		req.MaxWaitMillis, req.MinBytes = 100, megabyte
		reply := only(t, node.allFetched(call(node, req)))
		wantCode(t, "Fetch", reply.ErrorCode, nil)
		wantEqual(t, "values", values(t, reply.RecordBatches), want)
	}
}

func TestLongPollEndsWhenItsTopicIsDeleted(t *testing.T) {
	tp := parallel(t).newTopic(1)
	node := tp.leader(0)
	receive := send(node, longPoll(fetchRequest(tp, fetchPartition(0, 0)), 1))
	wantCode(t, "DeleteTopics", tp.dial().deleteTopic(tp.name).ErrorCode, nil)
	// Which error it is depends on how far the deletion has come.
	if err := kerr.ErrorForCode(only(t, node.allFetched(receive())).ErrorCode); !kerr.IsRetriable(err) {
		t.Fatalf("got %v, want an error that makes the client refresh its metadata", err)
	}
}

func TestReadCommittedWithoutTransactions(t *testing.T) {
	tp := parallel(t).newTopic(1)
	node := tp.leader(0)
	node.wantStored(tp, 0, batchOf("a"), 0)
	req := fetchRequest(tp, fetchPartition(0, 0))
	req.IsolationLevel = 1
	reply := only(t, node.allFetched(call(node, req)))
	wantEqual(t, "values", values(t, reply.RecordBatches), []string{"a"})
	wantEqual(t, "last stable offset", reply.LastStableOffset, 1)
	wantEqual(t, "aborted transactions", len(reply.AbortedTransactions), 0)
}

func TestRetentionMovesTheLogStart(t *testing.T) {
	tp := parallel(t).newTopic(1, "retention.ms=1")
	node := tp.leader(0)
	node.wantStored(tp, 0, batchOf("a", "b"), 0)
	eventually(t, func() error { return differs("log start", node.offset(tp, 0, earliest), 2) })
	wantCode(t, "Fetch below the start", node.fetch(tp, 0, 1).ErrorCode, kerr.OffsetOutOfRange)
	wantEqual(t, "log start in Fetch", node.fetch(tp, 0, 2).LogStartOffset, 2)
	node.wantStored(tp, 0, batchOf("c"), 2)
}

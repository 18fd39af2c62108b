package wire

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The requests built here carry a topic's name and its id, and so can be sent
// at any version.

// Timestamps with a meaning of their own in ListOffsets.
const (
	latest        = -1
	earliest      = -2
	maxTimestamp  = -3
	earliestLocal = -4
	latestTiered  = -5
)

const megabyte = 1 << 20

type (
	produced = kmsg.ProduceResponseTopicPartition
	fetched  = kmsg.FetchResponseTopicPartition
	listed   = kmsg.ListOffsetsResponseTopicPartition
)

func produceRequest(tp topic, partition int32, records []byte) *kmsg.ProduceRequest {
	req := kmsg.NewPtrProduceRequest()
	req.Acks, req.TimeoutMillis = -1, forever
	req.Topics = []kmsg.ProduceRequestTopic{{
		Topic: tp.name, TopicID: tp.id,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}},
	}}
	return req
}

func (c *conn) onlyProduced(response *kmsg.ProduceResponse) produced {
	c.t.Helper()
	return only(c.t, only(c.t, response.Topics).Partitions)
}

func (c *conn) produce(tp topic, partition int32, b batch) produced {
	c.t.Helper()
	return c.onlyProduced(call(c, produceRequest(tp, partition, b.encode())))
}

// wantStored produces a batch and checks where it is said to lie.
func (c *conn) wantStored(tp topic, partition int32, b batch, offset int64) {
	c.t.Helper()
	reply := c.produce(tp, partition, b)
	wantCode(c.t, "Produce", reply.ErrorCode, nil)
	wantEqual(c.t, "base offset", reply.BaseOffset, offset)
}

func (c *conn) wantRefusal(reply produced, want *kerr.Error) {
	c.t.Helper()
	wantCode(c.t, "Produce", reply.ErrorCode, want)
	wantEqual(c.t, "base offset of a refused batch", reply.BaseOffset, -1)
}

func fetchPartition(partition int32, offset int64) kmsg.FetchRequestTopicPartition {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, megabyte
	return wanted
}

// fetchRequest does not wait for records.
func fetchRequest(tp topic, partitions ...kmsg.FetchRequestTopicPartition) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.MaxBytes = -1, 16*megabyte
	req.Topics = []kmsg.FetchRequestTopic{{Topic: tp.name, TopicID: tp.id, Partitions: partitions}}
	return req
}

// allFetched also checks what holds for every reply to a fetch.
func (c *conn) allFetched(response *kmsg.FetchResponse) []fetched {
	c.t.Helper()
	wantCode(c.t, "Fetch", response.ErrorCode, nil)
	partitions := only(c.t, response.Topics).Partitions
	for _, partition := range partitions {
		if partition.RecordBatches == nil {
			c.t.Fatalf("partition %d has null records, which librdkafka cannot parse", partition.Partition)
		}
	}
	return partitions
}

func (c *conn) fetch(tp topic, partition int32, offset int64) fetched {
	c.t.Helper()
	return only(c.t, c.allFetched(call(c, fetchRequest(tp, fetchPartition(partition, offset)))))
}

// wantValues checks the whole of a small, uncompressed partition.
func (c *conn) wantValues(tp topic, partition int32, want ...string) {
	c.t.Helper()
	wantEqual(c.t, "end offset", c.offset(tp, partition, latest), int64(len(want)))
	var got []string
	// Kafka reads one segment at a time.
	for len(got) < len(want) {
		reply := c.fetch(tp, partition, int64(len(got)))
		wantCode(c.t, "Fetch", reply.ErrorCode, nil)
		more := values(c.t, reply.RecordBatches)
		if len(more) == 0 {
			break
		}
		got = append(got, more...)
	}
	wantEqual(c.t, "values", got, want)
}

func listOffsetsRequest(tp topic, partition int32, timestamp int64) *kmsg.ListOffsetsRequest {
	wanted := kmsg.NewListOffsetsRequestTopicPartition()
	wanted.Partition, wanted.Timestamp = partition, timestamp
	req := kmsg.NewPtrListOffsetsRequest()
	req.ReplicaID = -1
	req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: tp.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted}}}
	return req
}

func (c *conn) listOffset(tp topic, partition int32, timestamp int64) listed {
	c.t.Helper()
	return only(c.t, only(c.t, call(c, listOffsetsRequest(tp, partition, timestamp)).Topics).Partitions)
}

func (c *conn) offset(tp topic, partition int32, timestamp int64) int64 {
	c.t.Helper()
	reply := c.listOffset(tp, partition, timestamp)
	wantCode(c.t, "ListOffsets", reply.ErrorCode, nil)
	return reply.Offset
}

// epochEnd asks where an epoch of partition 0 ends. A current epoch of -1 is
// not checked by the node.
func (c *conn) epochEnd(tp topic, current, epoch int32) kmsg.OffsetForLeaderEpochResponseTopicPartition {
	c.t.Helper()
	req := kmsg.NewPtrOffsetForLeaderEpochRequest()
	req.ReplicaID = -1
	req.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic:      tp.name,
		Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: current, LeaderEpoch: epoch}},
	}}
	return only(c.t, only(c.t, call(c, req).Topics).Partitions)
}

func (c *conn) wantEpochEnd(tp topic, asked, wantEpoch int32, wantOffset int64) {
	c.t.Helper()
	reply := c.epochEnd(tp, -1, asked)
	wantCode(c.t, "OffsetForLeaderEpoch", reply.ErrorCode, nil)
	if reply.LeaderEpoch != wantEpoch || reply.EndOffset != wantOffset {
		c.t.Fatalf("end of epoch %d: got (%d, %d), want (%d, %d)", asked, reply.LeaderEpoch, reply.EndOffset, wantEpoch, wantOffset)
	}
}

type producer struct {
	id    int64
	epoch int16
}

func (c *conn) newProducer() producer {
	c.t.Helper()
	var reply *kmsg.InitProducerIDResponse
	atOnce(c.t, func() error {
		reply = call(c, kmsg.NewPtrInitProducerIDRequest())
		return codeDiffers("InitProducerId", reply.ErrorCode, nil)
	})
	return producer{reply.ProducerID, reply.ProducerEpoch}
}

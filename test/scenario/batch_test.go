package scenario

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

// newBatch returns a batch of one record, with no producer.
func newBatch(e entry) []byte {
	return protocol.NewBatch([]protocol.Record{{Timestamp: time.Now().UnixMilli(), Key: []byte(e.Key), Value: []byte(e.Value)}})
}

// newSequencedBatch returns a batch of one record from an idempotent producer.
func (c *cluster) newSequencedBatch(e entry, producer *kmsg.InitProducerIDResponse, sequence int32) []byte {
	const crcStart, crcEnd = 17, 21
	var batch kmsg.RecordBatch
	c.must(batch.ReadFrom(newBatch(e)))
	batch.ProducerID, batch.ProducerEpoch, batch.FirstSequence = producer.ProducerID, producer.ProducerEpoch, sequence
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[crcStart:], crc32.Checksum(encoded[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}

func (c *cluster) initProducer() (producer *kmsg.InitProducerIDResponse) {
	c.t.Helper()
	c.await("a producer id is granted", func() (err error) {
		if producer, err = kmsg.NewPtrInitProducerIDRequest().RequestWith(c.ctx, c.newClient()); err != nil {
			return err
		}
		return kerr.ErrorForCode(producer.ErrorCode)
	})
	return producer
}

// outcome is a node's answer to one batch.
type outcome struct {
	Offset int64
	Err    error
}

// sendBatch makes one acks=all request of one node, with none of a producer's retries.
func (c *cluster) sendBatch(node int32, name string, partition int32, batch []byte) outcome {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.ctx, waitTimeout)
	defer cancel()
	connection := c.newClient().SeedBrokers()[node-1]
	lookUp := kmsg.NewPtrMetadataRequest()
	lookUp.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	metadata, err := lookUp.RequestWith(ctx, connection)
	c.must(err)

	request := kmsg.NewPtrProduceRequest()
	request.Acks = -1
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic: name, TopicID: metadata.Topics[0].TopicID,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}},
	}}
	response, err := request.RequestWith(ctx, connection)
	c.must(err)
	answer := response.Topics[0].Partitions[0]
	return outcome{answer.BaseOffset, kerr.ErrorForCode(answer.ErrorCode)}
}

// sendToLeader repeats a batch only while nodes answer that they do not lead.
func (c *cluster) sendToLeader(name string, partition int32, batch []byte) (answer outcome) {
	c.t.Helper()
	c.await(fmt.Sprintf("the leader of partition %d answers", partition), func() error {
		answer = c.sendBatch(c.awaitInSync(name)[partition].Leader, name, partition, batch)
		if errors.Is(answer.Err, kerr.NotLeaderForPartition) {
			return answer.Err
		}
		return nil
	})
	return answer
}

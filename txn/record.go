package txn

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/partition"
)

// A record is Kafka's TransactionLogKey and TransactionLogValue. What Kafka has no
// field for is in tags, which its readers skip.
const (
	keyVersion   = 0
	valueVersion = 1

	// topicIDTag, on a topic, is its id.
	topicIDTag = 10000
	// previousTag is the previous producer: id (int64) and epoch (int16).
	previousTag = 10000
	// bumpedTag, which is empty, says that the markers' epoch is a new one.
	bumpedTag = 10001
	// endingTag, on an ongoing transaction, is the Prepare value of the one before.
	endingTag = 10002
)

func appendKey(dst []byte, id string) []byte {
	key := kmsg.TxnMetadataKey{Version: keyVersion, TransactionalID: id}
	return key.AppendTo(dst)
}

func (x *transaction) appendValue(dst []byte) []byte {
	value := newValue(x.producer, x.state, x.partitions)
	switch {
	case x.preparing():
		if value = x.ending.value(); value.ProducerID != x.producer.ID {
			value.NextProducerID, value.NextProducerEpoch = x.producer.ID, x.producer.Epoch
		}
	case x.ending != nil:
		before := x.ending.value()
		value.UnknownTags.Set(endingTag, before.AppendTo(nil))
	}
	value.TimeoutMillis, value.StartTimestamp, value.LastUpdateTimestamp = int32(x.timeout.Milliseconds()), x.startedMs, x.updatedMs
	if x.version2 {
		value.ClientTransactionVersion = 2
	}
	if x.previous != NoProducer {
		value.PreviousProducerID = x.previous.ID
		value.UnknownTags.Set(previousTag, kbin.AppendInt16(kbin.AppendInt64(nil, x.previous.ID), x.previous.Epoch))
	}
	return value.AppendTo(dst)
}

func (e *ending) value() kmsg.TxnMetadataValue {
	value := newValue(Producer{e.marker.ProducerID, e.marker.ProducerEpoch}, prepared(e.marker.Commit), e.partitions)
	if e.marker.Bumped {
		value.UnknownTags.Set(bumpedTag, []byte{})
	}
	return value
}

func newValue(producer Producer, state State, partitions []Partition) kmsg.TxnMetadataValue {
	value := kmsg.NewTxnMetadataValue()
	value.Version, value.ProducerID, value.ProducerEpoch, value.State = valueVersion, producer.ID, producer.Epoch, state
	for i := range partitions {
		p := &partitions[i]
		if i == 0 || p.Topic != partitions[i-1].Topic {
			topic := kmsg.TxnMetadataValueTopic{Topic: p.TopicName}
			topic.UnknownTags.Set(topicIDTag, p.Topic[:])
			value.Topics = append(value.Topics, topic)
		}
		topic := &value.Topics[len(value.Topics)-1]
		topic.Partitions = append(topic.Partitions, p.Index)
	}
	return value
}

func decodeTransaction(id string, encoded []byte) (*transaction, error) {
	var value kmsg.TxnMetadataValue
	if err := value.ReadFrom(encoded); err != nil {
		return nil, err
	}
	if value.Version != valueVersion || value.State < empty || value.State > completeAbort {
		return nil, fmt.Errorf("version %d with state %d is unknown to this release", value.Version, value.State)
	}
	x := &transaction{
		id: id, producer: Producer{value.ProducerID, value.ProducerEpoch}, previous: NoProducer,
		timeout: time.Duration(value.TimeoutMillis) * time.Millisecond, state: value.State,
		version2: value.ClientTransactionVersion >= 2, startedMs: value.StartTimestamp, updatedMs: value.LastUpdateTimestamp,
	}
	for _, topic := range value.Topics {
		topicID, _ := tag(&topic.UnknownTags, topicIDTag)
		if len(topicID) != len([16]byte{}) {
			return nil, fmt.Errorf("topic %q has no id", topic.Topic)
		}
		for _, index := range topic.Partitions {
			x.partitions = append(x.partitions, Partition{partition.ID{Topic: [16]byte(topicID), Index: index}, topic.Topic})
		}
	}
	slices.SortFunc(x.partitions, comparePartitions)
	if field, ok := tag(&value.UnknownTags, previousTag); ok {
		reader := kbin.Reader{Src: field}
		if x.previous = (Producer{reader.Int64(), reader.Int16()}); !reader.Ok() {
			return nil, errors.New("the previous producer is cut short")
		}
	}
	return x, x.decodeEnding(&value)
}

func (x *transaction) decodeEnding(value *kmsg.TxnMetadataValue) error {
	if x.preparing() {
		_, bumped := tag(&value.UnknownTags, bumpedTag)
		x.ending, x.partitions = newEnding(x.producer, x.state == prepareCommit, bumped, x.partitions), nil
		if value.NextProducerID != NoProducer.ID {
			x.producer = Producer{value.NextProducerID, value.NextProducerEpoch}
		}
		return nil
	}
	encoded, ok := tag(&value.UnknownTags, endingTag)
	if !ok {
		return nil
	}
	before, err := decodeTransaction(x.id, encoded)
	if err == nil {
		x.ending = before.ending
	}
	return err
}

func tag(tags *kmsg.Tags, wanted uint32) (field []byte, found bool) {
	tags.Each(func(number uint32, content []byte) {
		if number == wanted {
			field, found = content, true
		}
	})
	return field, found
}

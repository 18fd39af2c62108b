package differential

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/raw"
)

// transactionProtocol is chosen by the versions at which a client sends three requests.
type transactionProtocol struct {
	produce, commit, end versions
	// implicit says that partitions join a transaction without being added.
	implicit bool
}

var (
	oldTransactions = transactionProtocol{versions{3, 11}, versions{0, 4}, versions{0, 4}, false}
	newTransactions = transactionProtocol{from(12), from(5), from(5), true}
)

// transactor is one transactional id.
type transactor struct {
	group
	protocol transactionProtocol
	name     string
	producer int64
	epoch    int16
	next     [partitions]int32
}

// transactionScript has the protocols take turns. Side by side, Kafka may answer one
// client with an error code meant for the other's version.
func transactionScript(s *side) {
	g, protocol := s.newGroup(), []transactionProtocol{oldTransactions, newTransactions}[s.seed%2]
	var steps []func()
	for _, name := range []string{"x", "y"} {
		x := &transactor{group: g, protocol: protocol, name: s.name(name)}
		x.restart()
		steps = append(steps, x.produce, x.produce, x.produce, x.produce, x.commitOffset, x.end, x.end, x.describe, pick(s, x.restart, x.bump, x.list))
	}
	s.steps(70, append(steps, g.fetch, g.fetch, g.fetch, g.listOffsets, g.fetchOffsets, g.fetchOffsets, g.describeProducers)...)
}

// quiesce waits for the markers of a transaction that has ended.
func (x *transactor) quiesce() {
	x.await("the markers", func() bool {
		described := peek(x.side, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.name}})
		return !strings.HasPrefix(described.TransactionStates[0].State, "Prepare")
	})
}

const inOrder = "in order"

// claim is mostly the producer's own id and epoch.
func (x *transactor) claim() (note string, producer int64, epoch int16) {
	switch x.IntN(16) {
	case 0:
		return "from another producer", x.producer + 1<<40, x.epoch
	case 1:
		return "in a later epoch", x.producer, x.epoch + 1
	case 2:
		if x.epoch > 0 {
			return "in an earlier epoch", x.producer, x.epoch - 1
		}
	}
	return inOrder, x.producer, x.epoch
}

func (x *transactor) adopt(producer int64, epoch int16) {
	if producer != x.producer || epoch != x.epoch {
		x.producer, x.epoch, x.next = producer, epoch, [partitions]int32{}
	}
}

func (x *transactor) init(within versions, note string, producer int64, epoch int16) {
	req := &kmsg.InitProducerIDRequest{TransactionalID: &x.name, TransactionTimeoutMillis: 600_000, ProducerID: producer, ProducerEpoch: epoch}
	reply := askAt(x.side, within, note, req)
	if x.quiesce(); reply.ErrorCode == kerr.ConcurrentTransactions.Code && (producer < 0 || note == inOrder) {
		// Kafka aborts the open transaction, and has the client ask again. splav does both at once.
		x.transcript = x.transcript[:len(x.transcript)-1]
		reply = start(x.side, x.main, note, req)()
	}
	if reply.ErrorCode == 0 {
		x.adopt(reply.ProducerID, reply.ProducerEpoch)
	}
}

func (x *transactor) restart() {
	if x.oneIn(4) {
		ask(x.side, "with a bad time-out", &kmsg.InitProducerIDRequest{
			TransactionalID: &x.name, TransactionTimeoutMillis: pick[int32](x.side, 0, 1<<30), ProducerID: -1, ProducerEpoch: -1,
		})
	}
	x.init(from(0), "as a new instance", -1, -1)
}

func (x *transactor) bump() {
	note, producer, epoch := x.claim()
	x.init(from(3), note, producer, epoch)
}

func (x *transactor) produce() {
	partition := x.Int32N(partitions)
	if !x.protocol.implicit && !x.oneIn(8) {
		note, producer, epoch := x.claim()
		askAt(x.side, versions{0, 3}, note, &kmsg.AddPartitionsToTxnRequest{
			TransactionalID: x.name, ProducerID: producer, ProducerEpoch: epoch,
			Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: x.topic.name, Partitions: []int32{partition, partitions}[:pick(x.side, 1, 1, 1, 1, 1, 2)]}},
		})
	}
	note, producer, epoch := x.claim()
	b := x.batch(1 + x.IntN(2))
	b.Attributes, b.ProducerID, b.ProducerEpoch, b.FirstSequence = raw.TransactionalBit, producer, epoch, x.next[partition]
	if x.oneIn(12) {
		note, b.FirstSequence = note+", after a gap", b.FirstSequence+3
	}
	req := produceRequest(x.topic, partition, raw.Encode(b))
	req.TransactionID = &x.name
	if stored(askAt(x.side, x.protocol.produce, note, req)) {
		x.next[partition] = b.FirstSequence + b.NumRecords
	}
}

func (x *transactor) commitOffset() {
	if !x.protocol.implicit && !x.oneIn(8) {
		note, producer, epoch := x.claim()
		ask(x.side, note, &kmsg.AddOffsetsToTxnRequest{TransactionalID: x.name, ProducerID: producer, ProducerEpoch: epoch, Group: x.id})
	}
	note, producer, epoch := x.claim()
	tp, partition := x.anywhere()
	offset := kmsg.TxnOffsetCommitRequestTopicPartition{Partition: partition, Offset: x.Int64N(100), LeaderEpoch: -1, Metadata: x.metadata()}
	askAt(x.side, x.protocol.commit, note, &kmsg.TxnOffsetCommitRequest{
		TransactionalID: x.name, Group: x.id, ProducerID: producer, ProducerEpoch: epoch, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: tp.name, TopicID: tp.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset}}},
	})
}

func (x *transactor) end() {
	note, producer, epoch := x.claim()
	req := &kmsg.EndTxnRequest{TransactionalID: x.name, ProducerID: producer, ProducerEpoch: epoch, Commit: x.oneIn(2)}
	reply := askAt(x.side, x.protocol.end, fmt.Sprint(note, ", commit=", req.Commit), req)
	if x.quiesce(); reply.ErrorCode == 0 && x.protocol.implicit {
		x.adopt(reply.ProducerID, reply.ProducerEpoch)
	}
}

func (x *transactor) describe() {
	reply := ask(x.side, "", &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{pick(x.side, x.name, x.name, x.name, x.name+"-unknown", "")}})
	for _, state := range reply.TransactionStates {
		for _, topic := range state.Topics {
			if topic.Topic == "__consumer_offsets" {
				clear(topic.Partitions) // which it is depends on how many there are
			}
		}
	}
	x.amend(reply)
}

func (x *transactor) list() {
	ask(x.side, "", &kmsg.ListTransactionsRequest{
		StateFilters:      pick(x.side, nil, []string{"Ongoing"}, []string{"Empty", "CompleteAbort", "Unheard"}),
		ProducerIDFilters: []int64{x.producer}, DurationFilterMillis: -1,
	})
}

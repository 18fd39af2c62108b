package wire

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

const (
	transactionalAttribute = 0x10
	controlAttribute       = 0x20
)

// transactor is a transactional producer, connected to its coordinator.
type transactor struct {
	*conn
	producer
	name      string
	node      int32
	version2  bool
	timeout   time.Duration
	sequences map[string]int32
}

// bothProtocols runs a test under the old transaction protocol and under version 2.
func bothProtocols(t *testing.T, test func(*testing.T, cluster, *transactor)) {
	c := parallel(t)
	for name, version2 := range map[string]bool{"old": false, "v2": true} {
		c.run(name, func(t *testing.T, c cluster) { test(t, c, c.newTransactor(version2, time.Minute)) })
	}
}

func (c cluster) newTransactor(version2 bool, timeout time.Duration) *transactor {
	c.t.Helper()
	return (&transactor{name: target.UniqueName(c.t), version2: version2, timeout: timeout}).restart(c)
}

// restart is a new instance of the same transactional id.
func (x *transactor) restart(c cluster) *transactor {
	c.t.Helper()
	next := &transactor{name: x.name, version2: x.version2, timeout: x.timeout, sequences: map[string]int32{}}
	next.reconnect(c)
	reply := next.init(producer{-1, -1})
	wantCode(c.t, "InitProducerId", reply.ErrorCode, nil)
	next.producer = producer{reply.ProducerID, reply.ProducerEpoch}
	return next
}

// reconnect waits until a coordinator has loaded the id.
func (x *transactor) reconnect(c cluster) {
	c.t.Helper()
	bootstrap := c.dial()
	eventually(c.t, func() error {
		found := only(c.t, call(bootstrap, &kmsg.FindCoordinatorRequest{CoordinatorType: 1, CoordinatorKeys: []string{x.name}}).Coordinators)
		address := hostPort(found.Host, found.Port)
		if found.ErrorCode != 0 || !slices.Contains(c.brokers, address) {
			return fmt.Errorf("no coordinator among %v: %+v", c.brokers, found)
		}
		x.conn, x.node = x.speak(dial(c.t, address)), found.NodeID
		if code := x.describe().ErrorCode; code != 0 && code != kerr.TransactionalIDNotFound.Code {
			x.socket.Close()
			return kerr.ErrorForCode(code)
		}
		return nil
	})
}

// speak pins a connection to the transactor's protocol.
func (x *transactor) speak(c *conn) *conn {
	if c.pin(kmsg.AddPartitionsToTxn, 3); x.version2 {
		return c
	}
	return c.pin(kmsg.Produce, 11).pin(kmsg.EndTxn, 4).pin(kmsg.TxnOffsetCommit, 4)
}

// patiently repeats a request that Kafka refuses while markers are being written; splav waits for them instead.
func (x *transactor) patiently(attempt func() int16) (code int16) {
	x.t.Helper()
	atOnce(x.t, func() error {
		switch code = attempt(); code {
		case kerr.ConcurrentTransactions.Code, kerr.CoordinatorLoadInProgress.Code, kerr.NotEnoughReplicas.Code:
			return kerr.ErrorForCode(code)
		}
		return nil
	})
	return code
}

func (x *transactor) init(held producer) (reply *kmsg.InitProducerIDResponse) {
	x.t.Helper()
	x.patiently(func() int16 {
		reply = call(x.conn, &kmsg.InitProducerIDRequest{
			TransactionalID: &x.name, TransactionTimeoutMillis: int32(x.timeout.Milliseconds()), ProducerID: held.id, ProducerEpoch: held.epoch,
		})
		return reply.ErrorCode
	})
	return reply
}

func (x *transactor) add(tp topic, partitions ...int32) (codes []int16) {
	x.t.Helper()
	x.patiently(func() int16 {
		reply := call(x.conn, &kmsg.AddPartitionsToTxnRequest{
			Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
				TransactionalID: x.name, ProducerID: x.id, ProducerEpoch: x.epoch,
				Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: tp.name, Partitions: partitions}},
			}},
			TransactionalID: x.name, ProducerID: x.id, ProducerEpoch: x.epoch,
			Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: tp.name, Partitions: partitions}},
		})
		codes = make([]int16, len(partitions))
		if reply.Version >= 4 {
			for _, answer := range only(x.t, only(x.t, reply.Transactions).Topics).Partitions {
				codes[slices.Index(partitions, answer.Partition)] = answer.ErrorCode
			}
			return codes[0]
		}
		for _, answer := range only(x.t, reply.Topics).Partitions {
			codes[slices.Index(partitions, answer.Partition)] = answer.ErrorCode
		}
		return codes[0]
	})
	return codes
}

func (x *transactor) request(tp topic, partition, sequence int32, b batch) *kmsg.ProduceRequest {
	b.Attributes |= transactionalAttribute
	req := produceRequest(tp, partition, b.from(x.producer, sequence).encode())
	req.TransactionID = &x.name
	return req
}

// try sends the producer's next batch, without adding the partition.
func (x *transactor) try(tp topic, partition int32, b batch) (reply produced) {
	x.t.Helper()
	node, stream := x.speak(tp.leader(partition)), fmt.Sprint(tp.name, partition, x.producer)
	defer node.socket.Close()
	code := x.patiently(func() int16 {
		reply = node.onlyProduced(call(node, x.request(tp, partition, x.sequences[stream], b)))
		return reply.ErrorCode
	})
	if code == 0 {
		x.sequences[stream] += b.NumRecords
	}
	return reply
}

func (x *transactor) store(tp topic, partition int32, b batch) (offset int64) {
	x.t.Helper()
	if !x.version2 {
		wantCode(x.t, "AddPartitionsToTxn", x.add(tp, partition)[0], nil)
	}
	reply := x.try(tp, partition, b)
	wantCode(x.t, "Produce", reply.ErrorCode, nil)
	return reply.BaseOffset
}

func (x *transactor) endAs(p producer, commit bool) (reply *kmsg.EndTxnResponse) {
	x.t.Helper()
	x.patiently(func() int16 {
		reply = call(x.conn, &kmsg.EndTxnRequest{TransactionalID: x.name, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit})
		return reply.ErrorCode
	})
	return reply
}

func (x *transactor) end(commit bool) {
	x.t.Helper()
	reply := x.endAs(x.producer, commit)
	if wantCode(x.t, "EndTxn", reply.ErrorCode, nil); x.version2 {
		x.producer = producer{reply.ProducerID, reply.ProducerEpoch}
	}
}

// finish ends the transaction and waits for its markers.
func (x *transactor) finish(commit bool) {
	x.t.Helper()
	x.end(commit)
	x.awaitState(map[bool]string{true: "CompleteCommit", false: "CompleteAbort"}[commit])
}

func (x *transactor) describe() kmsg.DescribeTransactionsResponseTransactionState {
	x.t.Helper()
	return only(x.t, call(x.conn, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.name}}).TransactionStates)
}

func (x *transactor) awaitState(state string) {
	x.t.Helper()
	eventually(x.t, func() error { return differs("state", x.describe().State, state) })
}

func (x *transactor) addOffsets(g group) int16 {
	x.t.Helper()
	return x.patiently(func() int16 {
		return call(x.conn, &kmsg.AddOffsetsToTxnRequest{TransactionalID: x.name, ProducerID: x.id, ProducerEpoch: x.epoch, Group: g.name}).ErrorCode
	})
}

// tryOffset commits an offset of partition 0 for a member, without adding the group.
func (x *transactor) tryOffset(g group, memberID string, generation int32, tp topic, offset int64) int16 {
	x.t.Helper()
	if _, pinned := g.pinned[kmsg.TxnOffsetCommit]; !pinned {
		x.speak(g.conn)
	}
	return x.patiently(func() int16 {
		reply := call(g.conn, &kmsg.TxnOffsetCommitRequest{
			TransactionalID: x.name, Group: g.name, ProducerID: x.id, ProducerEpoch: x.epoch, MemberID: memberID, Generation: generation,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{
				Topic: tp.name, TopicID: tp.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}},
			}},
		})
		return only(x.t, only(x.t, reply.Topics).Partitions).ErrorCode
	})
}

func (x *transactor) stage(g group, tp topic, offset int64) {
	x.t.Helper()
	if !x.version2 {
		wantCode(x.t, "AddOffsetsToTxn", x.addOffsets(g), nil)
	}
	wantCode(x.t, "TxnOffsetCommit", x.tryOffset(g, "", -1, tp, offset), nil)
}

// stableOffset asks for the offset of partition 0 as a read_committed consumer does.
func (g group) stableOffset(tp topic) (offset int64, code int16) {
	g.t.Helper()
	wanted := kmsg.NewOffsetFetchRequestGroup()
	wanted.Group, wanted.Topics = g.name, []kmsg.OffsetFetchRequestGroupTopic{{Topic: tp.name, TopicID: tp.id, Partitions: []int32{0}}}
	reply := call(g.conn, &kmsg.OffsetFetchRequest{RequireStable: true, Groups: []kmsg.OffsetFetchRequestGroup{wanted}})
	answer := only(g.t, only(g.t, only(g.t, reply.Groups).Topics).Partitions)
	return answer.Offset, answer.ErrorCode
}

func (g group) awaitStableOffset(tp topic, want int64) {
	g.t.Helper()
	eventually(g.t, func() error {
		_, code := g.stableOffset(tp)
		return codeDiffers("OffsetFetch", code, nil)
	})
	offset, _ := g.stableOffset(tp)
	wantEqual(g.t, "stable offset", offset, want)
}

func (c *conn) fetchCommitted(tp topic, partition int32, offset int64, maxBytes int32) fetched {
	c.t.Helper()
	req := fetchRequest(tp, fetchPartition(partition, offset))
	req.IsolationLevel, req.Topics[0].Partitions[0].PartitionMaxBytes = 1, maxBytes
	reply := only(c.t, c.allFetched(call(c, req)))
	wantCode(c.t, "Fetch", reply.ErrorCode, nil)
	return reply
}

// committedValues reads up to the last stable offset, skipping what a read_committed consumer does.
func (c *conn) committedValues(tp topic, partition int32, offset int64, maxBytes int32) (found []string) {
	c.t.Helper()
	for {
		reply, aborting := c.fetchCommitted(tp, partition, offset, maxBytes), map[int64]bool{}
		batches, waiting := decodeBatches(c.t, reply.RecordBatches), reply.AbortedTransactions
		if len(batches) == 0 {
			return found
		}
		for _, b := range batches {
			offset = b.FirstOffset + int64(b.LastOffsetDelta) + 1
			waiting = slices.DeleteFunc(waiting, func(a kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
				aborting[a.ProducerID] = aborting[a.ProducerID] || a.FirstOffset < offset
				return a.FirstOffset < offset
			})
			if b.Attributes&controlAttribute != 0 {
				delete(aborting, b.ProducerID)
			} else if b.Attributes&transactionalAttribute == 0 || !aborting[b.ProducerID] {
				found = append(found, values(c.t, b.encode())...)
			}
		}
	}
}

// awaitCommitted waits until partition 0 has no open transaction, and checks what it shows.
func (tp topic) awaitCommitted(want ...string) {
	tp.t.Helper()
	node := tp.leader(0)
	eventually(tp.t, func() error {
		reply := node.fetchCommitted(tp, 0, 0, 1)
		return differs("last stable offset", reply.LastStableOffset, reply.HighWatermark)
	})
	wantEqual(tp.t, "committed values", node.committedValues(tp, 0, 0, megabyte), want)
}

func (c *conn) committedOffset(tp topic, timestamp int64) int64 {
	c.t.Helper()
	req := listOffsetsRequest(tp, 0, timestamp)
	req.IsolationLevel = 1
	reply := only(c.t, only(c.t, call(c, req).Topics).Partitions)
	wantCode(c.t, "ListOffsets", reply.ErrorCode, nil)
	return reply.Offset
}

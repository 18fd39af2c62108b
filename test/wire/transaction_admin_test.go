package wire

import (
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *conn) producers(tp topic) []kmsg.DescribeProducersResponseTopicPartitionActiveProducer {
	c.t.Helper()
	reply := call(c, &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: tp.name, Partitions: []int32{0}}}})
	answer := only(c.t, only(c.t, reply.Topics).Partitions)
	wantCode(c.t, "DescribeProducers", answer.ErrorCode, nil)
	return answer.ActiveProducers
}

func exerciseDescribeProducers(t *testing.T, c cluster, version int16) {
	tp, x := c.newTopic(1), c.newTransactor(false, time.Minute)
	node := tp.leader(0).pin(kmsg.DescribeProducers, version)
	node.wantStored(tp, 0, batchOf("plain"), 0)
	x.store(tp, 0, batchOf("a", "b"))
	p := only(t, node.producers(tp))
	wantEqual(t, "id, epoch, sequence, coordinator epoch and start",
		[]int64{p.ProducerID, int64(p.ProducerEpoch), int64(p.LastSequence), int64(p.CoordinatorEpoch), p.CurrentTxnStartOffset}, []int64{x.id, 0, 1, -1, 1})
	x.finish(true)
	if p = only(t, node.producers(tp)); p.CurrentTxnStartOffset != -1 || p.CoordinatorEpoch < 0 || p.LastTimestamp <= 0 {
		t.Fatalf("after the commit: %+v", p)
	}
}

func exerciseDescribeTransactions(t *testing.T, c cluster, version int16) {
	tp, x := c.newTopic(3), c.newTransactor(false, time.Minute)
	x.pin(kmsg.DescribeTransactions, version)
	wantEqual(t, "start before the first transaction", x.describe().StartTimestamp, -1)
	x.add(tp, 2, 0)
	d := x.describe()
	if d.State != "Ongoing" || d.ProducerID != x.id || d.TimeoutMillis != 60_000 || time.Since(time.UnixMilli(d.StartTimestamp)) > patience {
		t.Fatalf("got %+v", d)
	}
	wantEqual(t, "partitions", sorted(only(t, d.Topics).Partitions), []int32{0, 2})
	x.finish(false)
	wantEqual(t, "topics afterwards", len(x.describe().Topics), 0)
}

func exerciseListTransactions(t *testing.T, c cluster, version int16) {
	tp, x := c.newTopic(1), c.newTransactor(false, time.Minute)
	x.pin(kmsg.ListTransactions, version)
	x.add(tp, 0)
	list := func(change func(*kmsg.ListTransactionsRequest)) (reply *kmsg.ListTransactionsResponse) {
		req := kmsg.NewPtrListTransactionsRequest()
		change(req)
		x.patiently(func() int16 {
			reply = call(x.conn, req)
			return reply.ErrorCode
		})
		return reply
	}
	for _, test := range []struct {
		name   string
		since  int16
		change func(*kmsg.ListTransactionsRequest)
		listed bool
	}{
		{"no filter", 0, func(*kmsg.ListTransactionsRequest) {}, true},
		{"its state", 0, func(r *kmsg.ListTransactionsRequest) { r.StateFilters = []string{"Ongoing"} }, true},
		{"another state", 0, func(r *kmsg.ListTransactionsRequest) { r.StateFilters = []string{"Empty"} }, false},
		{"its producer", 0, func(r *kmsg.ListTransactionsRequest) { r.ProducerIDFilters = []int64{x.id} }, true},
		{"another producer", 0, func(r *kmsg.ListTransactionsRequest) { r.ProducerIDFilters = []int64{x.id + 1} }, false},
		{"an hour old", 1, func(r *kmsg.ListTransactionsRequest) { r.DurationFilterMillis = 3_600_000 }, false},
		{"its name", 2, func(r *kmsg.ListTransactionsRequest) {
			r.TransactionalIDPattern = new(regexp.QuoteMeta(x.name[:9]) + ".*")
		}, true},
		{"part of its name", 2, func(r *kmsg.ListTransactionsRequest) { r.TransactionalIDPattern = new(x.name[:9]) }, false},
	} {
		if version >= test.since {
			wantEqual(t, test.name, slices.ContainsFunc(list(test.change).TransactionStates, func(s kmsg.ListTransactionsResponseTransactionState) bool {
				return s.TransactionalID == x.name && s.ProducerID == x.id && s.TransactionState == "Ongoing"
			}), test.listed)
		}
	}
	unknown := list(func(r *kmsg.ListTransactionsRequest) { r.StateFilters = []string{"Asleep"} })
	wantEqual(t, "unknown states", unknown.UnknownStateFilters, []string{"Asleep"})
	wantEqual(t, "transactions in an unknown state", len(unknown.TransactionStates), 0)
	if version >= 2 {
		wantCode(t, "a bad pattern", list(func(r *kmsg.ListTransactionsRequest) { r.TransactionalIDPattern = new("(") }).ErrorCode, kerr.InvalidRegularExpression)
	}
}

// exerciseWriteTxnMarkers does what kafka-transactions abort does.
func exerciseWriteTxnMarkers(t *testing.T, c cluster, version int16) {
	tp, x := c.newTopic(1), c.newTransactor(true, time.Minute)
	x.store(tp, 0, batchOf("a"))
	x.end(true)
	x.store(tp, 0, batchOf("hanging"))
	node := tp.leader(0).pin(kmsg.WriteTxnMarkers, version)
	p := only(t, node.producers(tp))
	abort := func(partition int32, epoch int16, coordinatorEpoch int32) int16 {
		reply := call(node, &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: x.id, ProducerEpoch: epoch, CoordinatorEpoch: coordinatorEpoch,
			Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: tp.name, Partitions: []int32{partition}}},
		}}})
		return only(t, only(t, only(t, reply.Markers).Topics).Partitions).ErrorCode
	}
	wantCode(t, "a missing partition", abort(1, x.epoch, p.CoordinatorEpoch), kerr.UnknownTopicOrPartition)
	wantCode(t, "an old producer", abort(0, x.epoch-1, p.CoordinatorEpoch), kerr.InvalidProducerEpoch)
	wantCode(t, "an old coordinator", abort(0, x.epoch, p.CoordinatorEpoch-1), kerr.TransactionCoordinatorFenced)
	wantCode(t, "WriteTxnMarkers", abort(0, x.epoch, p.CoordinatorEpoch), nil)
	tp.awaitCommitted("a")
}

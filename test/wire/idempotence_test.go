package wire

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

func exerciseInitProducerID(t *testing.T, c cluster, version int16) {
	seen := map[int64]bool{}
	for _, node := range c.dialEach() {
		for range 3 {
			p := node.pin(kmsg.InitProducerID, version).newProducer()
			if p.id < 0 || p.epoch != 0 || seen[p.id] {
				t.Fatalf("got %+v after the ids %v", p, seen)
			}
			seen[p.id] = true
		}
	}
}

// sendPairs produces the producer's batches from first up to but not including
// end, two records each, and checks that each lies at its sequence number.
func (c *conn) sendPairs(tp topic, p producer, first, end int32) {
	c.t.Helper()
	for i := first; i < end; i++ {
		c.wantStored(tp, 0, batchOf("a", "b").from(p, 2*i), int64(2*i))
	}
}

func TestLastFiveBatchesAreRecognised(t *testing.T) {
	tp := parallel(t).newTopic(1)
	node := tp.leader(0)
	p := node.newProducer()
	node.sendPairs(tp, p, 0, 7)
	node.sendPairs(tp, p, 2, 7)
	tp.leader(0).sendPairs(tp, p, 2, 7)
	node.wantRefusal(node.produce(tp, 0, batchOf("a", "b").from(p, 2)), kerr.OutOfOrderSequenceNumber)
	wantEqual(t, "end offset", node.offset(tp, 0, latest), 14)
}

func TestSequencesMustFollowOn(t *testing.T) {
	tp := parallel(t).newTopic(1)
	node := tp.leader(0)
	p := node.newProducer()
	node.sendPairs(tp, p, 0, 1)
	node.wantRefusal(node.produce(tp, 0, batchOf("gap").from(p, 3)), kerr.OutOfOrderSequenceNumber)
	node.wantRefusal(node.produce(tp, 0, batchOf("overlap", "new").from(p, 1)), kerr.OutOfOrderSequenceNumber)
	node.wantRefusal(node.produce(tp, 0, batchOf("part of a batch").from(p, 0)), kerr.OutOfOrderSequenceNumber)
	node.wantStored(tp, 0, batchOf("c").from(p, 2), 2)
	node.wantValues(tp, 0, "a", "b", "c")
}

func TestSequencesArePerProducerAndPartition(t *testing.T) {
	tp := parallel(t).newTopic(2)
	node := tp.leader(0)
	one, other := node.newProducer(), node.newProducer()
	node.wantStored(tp, 0, batchOf("a").from(one, 0), 0)
	node.wantStored(tp, 0, batchOf("b").from(other, 0), 1)
	node.wantStored(tp, 1, batchOf("c").from(one, 0), 0)
	node.wantValues(tp, 0, "a", "b")
	node.wantValues(tp, 1, "c")
}

func TestNewProducerEpochRestartsSequencesAndFencesTheOld(t *testing.T) {
	tp := parallel(t).newTopic(1)
	node := tp.leader(0)
	old := node.newProducer()
	bumped := producer{old.id, old.epoch + 1}
	node.wantStored(tp, 0, batchOf("old").from(old, 0), 0)
	node.wantRefusal(node.produce(tp, 0, batchOf("x").from(bumped, 1)), kerr.OutOfOrderSequenceNumber)
	node.wantStored(tp, 0, batchOf("new").from(bumped, 0), 1)
	node.wantRefusal(node.produce(tp, 0, batchOf("x").from(old, 1)), kerr.InvalidProducerEpoch)
	node.wantValues(tp, 0, "old", "new")
}

func TestUnknownProducerMayStartAnywhereAndSequencesWrap(t *testing.T) {
	tp := parallel(t).newTopic(1)
	node := tp.leader(0)
	p := node.newProducer()
	node.wantStored(tp, 0, batchOf("someone else's"), 0)
	across := batchOf("a", "b", "c").from(p, math.MaxInt32-1)
	node.wantStored(tp, 0, across, 1)
	node.wantStored(tp, 0, batchOf("d").from(p, 1), 4)
	node.wantStored(tp, 0, across, 1)
}

func TestPipelinedBatchesAndTheirResends(t *testing.T) {
	tp := parallel(t).newTopic(1)
	node := tp.leader(0)
	p := node.newProducer()
	var replies []func() *kmsg.ProduceResponse
	for i := range int32(10) {
		replies = append(replies, send(node, produceRequest(tp, 0, batchOf("v").from(p, i%5).encode())))
	}
	for i, receive := range replies {
		reply := node.onlyProduced(receive())
		wantCode(t, "Produce", reply.ErrorCode, nil)
		wantEqual(t, "base offset", reply.BaseOffset, int64(i%5))
	}
	wantEqual(t, "end offset", node.offset(tp, 0, latest), 5)
}

func TestBatchBehindARefusedFirstBatchCannotOvertakeItOnSplav(t *testing.T) {
	tp := parallel(t).newTopic(1)
	node := tp.leader(0)
	p := node.newProducer()
	first, second := batchOf("first").from(p, 0), batchOf("second").from(p, 1)
	damaged := first.encode()
	damaged[len(damaged)-2] ^= 1
	refused := send(node, produceRequest(tp, 0, damaged))
	behind := send(node, produceRequest(tp, 0, second.encode()))
	node.wantRefusal(node.onlyProduced(refused()), kerr.CorruptMessage)
	if target.IsKafka() {
		// Kafka stores the second batch, and can then never store the first.
		wantEqual(t, "base offset", node.onlyProduced(behind()).BaseOffset, 0)
		node.wantRefusal(node.produce(tp, 0, first), kerr.OutOfOrderSequenceNumber)
		return
	}
	node.wantRefusal(node.onlyProduced(behind()), kerr.OutOfOrderSequenceNumber)
	node.wantStored(tp, 0, first, 0)
	node.wantStored(tp, 0, second, 1)
}

func TestProducerReturnsAfterItsStateExpired(t *testing.T) {
	c := singleNode(t, map[string]string{
		"producer.id.expiration.ms":                "500",
		"producer.id.expiration.check.interval.ms": "100",
	})
	tp := c.newTopic(1)
	node := tp.leader(0)
	returning, witness := node.newProducer(), node.newProducer()
	node.wantStored(tp, 0, batchOf("a").from(returning, 0), 0)
	node.wantStored(tp, 0, batchOf("b").from(witness, 0), 1)
	// A gap is accepted only once the witness, who wrote last, is forgotten.
	eventually(t, func() error {
		fresh := c.dial()
		defer fresh.socket.Close()
		return codeDiffers("Produce with a gap", fresh.produce(tp, 0, batchOf("c").from(witness, 9)).ErrorCode, nil)
	})
	node.wantStored(tp, 0, batchOf("d").from(returning, 1), 3)
}

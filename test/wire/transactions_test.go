package wire

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

// exerciseTransaction copies a record and an offset with one API at a given version.
func exerciseTransaction(key kmsg.Key) func(*testing.T, cluster, int16) {
	return func(t *testing.T, c cluster, version int16) {
		tp, g := c.newTopic(1), c.newGroup()
		x := c.newTransactor((key == kmsg.EndTxn || key == kmsg.TxnOffsetCommit) && version >= 5, time.Minute)
		x.pin(key, version)
		g.pin(key, version)
		x.store(tp, 0, batchOf("a"))
		x.stage(g, tp, 7)
		x.end(true)
		tp.awaitCommitted("a")
		g.awaitStableOffset(tp, 7)
	}
}

func TestTransactionVersionTwoIsAnnounced(t *testing.T) {
	reply := call(parallel(t).dial(), &kmsg.ApiVersionsRequest{ClientSoftwareName: "wire", ClientSoftwareVersion: "1", NodeID: -1})
	at := slices.IndexFunc(reply.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool { return f.Name == "transaction.version" })
	if at < 0 || reply.FinalizedFeatures[at].MaxVersionLevel != 2 || reply.FinalizedFeaturesEpoch < 0 {
		t.Fatalf("features at epoch %d: %+v", reply.FinalizedFeaturesEpoch, reply.FinalizedFeatures)
	}
}

func TestRecordsAndAMarkerTakeOneOffsetEach(t *testing.T) {
	bothProtocols(t, func(t *testing.T, c cluster, x *transactor) {
		tp := c.newTopic(2)
		x.store(tp, 0, batchOf("a", "b"))
		x.store(tp, 0, batchOf("c"))
		x.finish(true)
		node := tp.leader(0)
		wantEqual(t, "end", node.offset(tp, 0, latest), 4)
		wantEqual(t, "end of the other partition", node.offset(tp, 1, latest), 0)
		marker := only(t, decodeBatches(t, node.fetch(tp, 0, 3).RecordBatches))
		wantEqual(t, "attributes", marker.Attributes, controlAttribute|transactionalAttribute)
		wantEqual(t, "id, epoch and sequence", []int64{marker.ProducerID, int64(marker.ProducerEpoch), int64(marker.FirstSequence)}, []int64{x.id, int64(x.epoch), -1})
	})
}

func TestIsolationLevelsFromEveryOffset(t *testing.T) {
	bothProtocols(t, func(t *testing.T, c cluster, x *transactor) {
		tp, other := c.newTopic(1), c.newTransactor(x.version2, time.Minute)
		node, committedAt := tp.leader(0), map[string]int64{}
		x.store(tp, 0, batchOf("long abort"))
		committedAt["a"] = other.store(tp, 0, batchOf("a"))
		other.finish(true)
		other.store(tp, 0, batchOf("short abort"))
		other.finish(false)
		committedAt["b"] = node.produce(tp, 0, batchOf("b")).BaseOffset
		x.store(tp, 0, batchOf("long abort"))
		committedAt["c"] = other.store(tp, 0, batchOf("c"))
		x.finish(false)
		committedAt["d"] = x.store(tp, 0, batchOf("d"))
		x.finish(true)
		other.finish(true)

		everything := node.fetch(tp, 0, 0)
		wantEqual(t, "batches under read_uncommitted", len(decodeBatches(t, everything.RecordBatches)), 12)
		wantEqual(t, "aborted list under read_uncommitted", len(everything.AbortedTransactions), 0)
		for from := range int64(13) {
			want := slices.DeleteFunc([]string{"a", "b", "c", "d"}, func(value string) bool { return committedAt[value] < from })
			for _, maxBytes := range []int32{1, 200, megabyte} {
				wantEqual(t, "committed values", node.committedValues(tp, 0, from, maxBytes), want)
			}
		}
	})
}

func TestAnOpenTransactionHoldsReadersBack(t *testing.T) {
	bothProtocols(t, func(t *testing.T, c cluster, x *transactor) {
		tp, now := c.newTopic(1), time.Now().UnixMilli()
		node := tp.leader(0)
		node.wantStored(tp, 0, batchAt(now), 0)
		x.store(tp, 0, batchAt(now+2))
		node.wantStored(tp, 0, batchAt(now+4), 2)

		reply := node.fetchCommitted(tp, 0, 0, megabyte)
		wantEqual(t, "batches", baseOffsets(t, reply.RecordBatches), []int64{0})
		wantEqual(t, "stable offset and end", []int64{reply.LastStableOffset, reply.HighWatermark}, []int64{1, 3})
		wantEqual(t, "stable offset under read_uncommitted", node.fetch(tp, 0, 0).LastStableOffset, 1)
		wantEqual(t, "bytes beyond the stable offset", len(node.fetchCommitted(tp, 0, 2, megabyte).RecordBatches), 0)
		wantEqual(t, "latest", node.committedOffset(tp, latest), 1)
		wantEqual(t, "a time before the transaction", node.committedOffset(tp, now), 0)
		wantEqual(t, "a time in the transaction", node.committedOffset(tp, now+1), -1)
		wantEqual(t, "the same under read_uncommitted", node.offset(tp, 0, now+1), 1)
		wantEqual(t, "the largest time", node.committedOffset(tp, maxTimestamp), -1)

		poll := fetchRequest(tp, fetchPartition(0, 1))
		poll.IsolationLevel, poll.MinBytes, poll.MaxWaitMillis = 1, 1, forever
		receive := send(node, poll)
		x.end(true)
		wantEqual(t, "batches after the commit", baseOffsets(t, only(t, node.allFetched(receive())).RecordBatches), []int64{1, 2, 3})
	})
}

func TestANewInstanceFencesTheOld(t *testing.T) {
	bothProtocols(t, func(t *testing.T, c cluster, old *transactor) {
		tp, g := c.newTopic(2), c.newGroup()
		old.store(tp, 0, batchOf("old"))
		x := old.restart(c)
		if x.id != old.id || x.epoch <= old.epoch {
			t.Fatalf("%+v follows %+v", x.producer, old.producer)
		}
		for partition := range int32(2) {
			old.wantRefusal(old.try(tp, partition, batchOf("old")), kerr.InvalidProducerEpoch)
		}
		wantCode(t, "AddPartitionsToTxn", old.add(tp, 1)[0], kerr.ProducerFenced)
		wantCode(t, "AddOffsetsToTxn", old.addOffsets(g), kerr.ProducerFenced)
		wantCode(t, "TxnOffsetCommit", old.tryOffset(g, "", -1, tp, 1), kerr.InvalidProducerEpoch)
		wantCode(t, "EndTxn", old.endAs(old.producer, true).ErrorCode, kerr.ProducerFenced)
		wantCode(t, "InitProducerId", old.init(old.producer).ErrorCode, kerr.ProducerFenced)
		old.pin(kmsg.EndTxn, 1).pin(kmsg.InitProducerID, 3)
		wantCode(t, "EndTxn v1", old.endAs(old.producer, true).ErrorCode, kerr.InvalidProducerEpoch)
		wantCode(t, "InitProducerId v3", old.init(old.producer).ErrorCode, kerr.InvalidProducerEpoch)

		x.store(tp, 0, batchOf("new"))
		x.end(true)
		tp.awaitCommitted("new")
	})
}

func TestAProducerMayRaiseItsOwnEpochAndRepeatTheRequest(t *testing.T) {
	x := parallel(t).newTransactor(false, time.Minute)
	for range 2 {
		reply := x.init(x.producer)
		wantCode(t, "InitProducerId", reply.ErrorCode, nil)
		wantEqual(t, "id and epoch", []int64{reply.ProducerID, int64(reply.ProducerEpoch)}, []int64{x.id, int64(x.epoch + 1)})
	}
}

func TestBadTransactionRequests(t *testing.T) {
	c := parallel(t)
	tp, x := c.newTopic(1), c.newTransactor(false, time.Minute)
	wantCode(t, "EndTxn with nothing begun", x.endAs(x.producer, false).ErrorCode, kerr.InvalidTxnState)
	wantCode(t, "EndTxn from another producer", x.endAs(producer{x.id + 1, 0}, true).ErrorCode, kerr.InvalidProducerIDMapping)
	wantEqual(t, "adding a missing partition", x.add(tp, 0, 1), []int16{kerr.OperationNotAttempted.Code, kerr.UnknownTopicOrPartition.Code})
	wantEqual(t, "state", x.describe().State, "Empty")

	x.store(tp, 0, batchOf("a"))
	node := tp.leader(0)
	node.wantRefusal(node.produce(tp, 0, batchOf("outside").from(x.producer, 1)), kerr.InvalidTxnState)
	nameless := x.request(tp, 0, 1, batchOf("nameless"))
	nameless.TransactionID = nil
	node.wantRefusal(node.onlyProduced(call(node, nameless)), kerr.TransactionalIDAuthorizationFailed)
	for _, x.timeout = range []time.Duration{0, 16 * time.Minute} {
		wantCode(t, "InitProducerId", x.init(producer{-1, -1}).ErrorCode, kerr.InvalidTransactionTimeout)
	}
	x.name = ""
	wantCode(t, "InitProducerId without a name", x.init(producer{-1, -1}).ErrorCode, kerr.InvalidRequest)
}

func TestALateBatchCannotOpenATransaction(t *testing.T) {
	c := parallel(t)
	tp, g, x := c.newTopic(1), c.newGroup(), c.newTransactor(false, time.Minute)
	x.wantRefusal(x.try(tp, 0, batchOf("never added")), kerr.TransactionAbortable)
	wantCode(t, "TxnOffsetCommit", x.tryOffset(g, "", -1, tp, 1), kerr.TransactionAbortable)
	x.store(tp, 0, batchOf("a"))
	x.finish(true)
	x.wantRefusal(x.try(tp, 0, batchOf("late")), kerr.TransactionAbortable)
	node := tp.leader(0).pin(kmsg.Produce, 10)
	node.wantRefusal(node.onlyProduced(call(node, x.request(tp, 0, 1, batchOf("late")))), kerr.InvalidTxnState)
	tp.awaitCommitted("a")
}

func TestEndTxnMayBeRepeatedButNotReversed(t *testing.T) {
	bothProtocols(t, func(t *testing.T, c cluster, x *transactor) {
		tp, held := c.newTopic(1), x.producer
		x.store(tp, 0, batchOf("a"))
		x.finish(true)
		again := x.endAs(held, true)
		if wantCode(t, "the same again", again.ErrorCode, nil); x.version2 {
			wantEqual(t, "epochs", []int16{again.ProducerEpoch, x.epoch}, []int16{held.epoch + 1, held.epoch + 1})
		}
		wantCode(t, "the opposite", x.endAs(held, false).ErrorCode, kerr.InvalidTxnState)
		wantEqual(t, "end", tp.leader(0).offset(tp, 0, latest), 2)
	})
}

func TestVersionTwoMayAbortWhatNeverBegan(t *testing.T) {
	x := parallel(t).newTransactor(true, time.Minute)
	wantCode(t, "commit", x.endAs(x.producer, true).ErrorCode, kerr.InvalidTxnState)
	for want := x.epoch + 1; want < 3; want++ {
		x.finish(false)
		wantEqual(t, "epoch", x.epoch, want)
	}
}

func TestADelayedEndTxnLeavesTheNextTransactionAlone(t *testing.T) {
	c := parallel(t)
	tp, x := c.newTopic(1), c.newTransactor(true, time.Minute)
	held := x.producer
	x.store(tp, 0, batchOf("aborted"))
	x.end(false)
	x.store(tp, 0, batchOf("a"))
	wantCode(t, "the delayed copy", x.endAs(held, false).ErrorCode, kerr.ProducerFenced)
	x.store(tp, 0, batchOf("b"))
	x.end(true)
	tp.awaitCommitted("a", "b")
}

func TestBatchesWaitingForConsentKeepTheirOrderOnSplav(t *testing.T) {
	if target.IsKafka() {
		t.Skip("Kafka may refuse the first batch while markers are being written")
	}
	c := parallel(t)
	tp, x := c.newTopic(1), c.newTransactor(true, time.Minute)
	node := tp.leader(0)
	for round := range int64(20) {
		var replies []func() *kmsg.ProduceResponse
		for sequence := range int32(5) {
			replies = append(replies, send(node, x.request(tp, 0, sequence, batchOf("v"))))
		}
		for i, receive := range replies {
			reply := node.onlyProduced(receive())
			wantCode(t, "Produce", reply.ErrorCode, nil)
			wantEqual(t, "offset", reply.BaseOffset, 6*round+int64(i))
		}
		x.end(true)
	}
}

func TestATransactionTimesOut(t *testing.T) {
	bothProtocols(t, func(t *testing.T, c cluster, x *transactor) {
		tp := c.newTopic(1)
		x.timeout = 2 * time.Second
		x = x.restart(c)
		x.store(tp, 0, batchOf("slow"))
		x.awaitState("CompleteAbort")
		tp.awaitCommitted()
		x.wantRefusal(x.try(tp, 0, batchOf("slower")), kerr.InvalidProducerEpoch)
		if refusal := x.endAs(x.producer, true).ErrorCode; x.version2 {
			wantCode(t, "commit", refusal, kerr.InvalidTxnState)
			x.end(false)
		} else {
			wantCode(t, "commit", refusal, kerr.ProducerFenced)
			reply := x.init(x.producer)
			wantCode(t, "InitProducerId", reply.ErrorCode, nil)
			x.epoch = reply.ProducerEpoch
		}
		x.store(tp, 0, batchOf("a"))
		x.end(true)
		tp.awaitCommitted("a")
	})
}

// Each commit races the time-out. Whichever wins, the reply must tell the truth.
func TestCommitsAtTheTimeOutAreReadableExactlyIfAcknowledged(t *testing.T) {
	c := parallel(t)
	tp := c.newTopic(1)
	var racers []*transactor
	var begun []time.Time
	for i := range 16 {
		racers = append(racers, c.newTransactor(i%2 == 0, time.Second))
	}
	for _, x := range racers {
		if !x.version2 {
			x.add(tp, 0)
		}
		x.try(tp, 0, batchOf(x.name)) // on a slow machine even this may be too late
		begun = append(begun, time.UnixMilli(x.describe().StartTimestamp))
	}
	var acknowledged []string
	for i, x := range racers {
		time.Sleep(time.Until(begun[i].Add(time.Second + time.Duration(i-12)*time.Millisecond)))
		if x.endAs(x.producer, true).ErrorCode == 0 {
			acknowledged = append(acknowledged, x.name)
		}
	}
	tp.awaitCommitted(acknowledged...)
}

func TestATransactionEndsThoughItsTopicIsGone(t *testing.T) {
	bothProtocols(t, func(t *testing.T, c cluster, x *transactor) {
		gone, kept := c.newTopic(1), c.newTopic(1)
		x.store(gone, 0, batchOf("gone"))
		x.store(kept, 0, batchOf("kept"))
		wantCode(t, "DeleteTopics", c.dial().deleteTopic(gone.name).ErrorCode, nil)
		x.finish(true)
		kept.awaitCommitted("kept")
	})
}

func TestOffsetsCountOnceTheirTransactionCommits(t *testing.T) {
	bothProtocols(t, func(t *testing.T, c cluster, x *transactor) {
		tp, g := c.newTopic(1), c.newGroup()
		x.stage(g, tp, 5)
		_, code := g.stableOffset(tp)
		wantCode(t, "OffsetFetch", code, kerr.UnstableOffsetCommit)
		g.wantCommits(tp, noCommit(0))
		x.end(true)
		g.awaitStableOffset(tp, 5)

		x.stage(g, tp, 9)
		x.end(false)
		g.awaitStableOffset(tp, 5)

		x.stage(g, tp, 11)
		wantCode(t, "a later plain commit", g.newMember().commit(tp, commitAt(0, 10)), nil)
		x.end(true)
		g.awaitStableOffset(tp, 10)
	})
}

func TestStagedOffsetsAreFencedByTheGeneration(t *testing.T) {
	bothProtocols(t, func(t *testing.T, c cluster, x *transactor) {
		tp, g := c.newTopic(1), c.newGroup()
		m := g.newMember(tp.name)
		g.stabilize(m)
		x.stage(g, tp, 1) // a producer that names no member is let in
		wantCode(t, "another generation", x.tryOffset(g, m.id, m.generation+1, tp, 2), kerr.IllegalGeneration)
		wantCode(t, "a stranger", x.tryOffset(g, "stranger", m.generation, tp, 3), kerr.UnknownMemberID)
		wantCode(t, "the member", x.tryOffset(g, m.id, m.generation, tp, 4), nil)
		x.end(true)
		g.awaitStableOffset(tp, 4)
	})
}

func TestOpenTransactionsOutliveExpiry(t *testing.T) {
	c := singleNode(t, map[string]string{
		"producer.id.expiration.ms": "500", "producer.id.expiration.check.interval.ms": "100",
		"transactional.id.expiration.ms": "3000", "transaction.remove.expired.transaction.cleanup.interval.ms": "100",
		"offsets.retention.check.interval.ms": "100",
	})
	tp, g, witnesses := c.newTopic(1), c.newGroup(), c.newGroup()
	commitBriefly := func(g group) {
		m := g.newMember()
		req := m.commitRequest(tp, commitAt(0, 1))
		req.RetentionTimeMillis = 2000
		m.pin(kmsg.OffsetCommit, 4)
		wantCode(t, "OffsetCommit", m.sendCommit(req), nil)
	}
	x := c.newTransactor(true, time.Minute)
	x.store(tp, 0, batchOf("a"))
	commitBriefly(g)
	x.stage(g, tp, 5)
	commitBriefly(witnesses)
	witness := c.newTransactor(true, time.Minute)
	witness.store(tp, 0, batchOf("b"))
	witness.end(true)

	eventually(t, func() error {
		return codeDiffers("the idle id", witness.describe().ErrorCode, kerr.TransactionalIDNotFound)
	})
	eventually(t, func() error { return witnesses.commitsDiffer(tp, noCommit(0)) })
	wantEqual(t, "the producer that is left", only(t, tp.leader(0).producers(tp)).ProducerID, x.id)
	wantCode(t, "EndTxn of the expired id", witness.endAs(witness.producer, false).ErrorCode, kerr.InvalidProducerIDMapping)
	x.end(true)
	tp.awaitCommitted("a", "b")
	g.awaitStableOffset(tp, 5)
}

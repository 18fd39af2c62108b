package wire

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

func exerciseProduce(t *testing.T, c cluster, version int16) {
	tp := c.newTopic(1)
	node := tp.leader(0).pin(kmsg.Produce, version)
	if version < 3 {
		// These versions predate v2 batches and are advertised only for
		// librdkafka's sake.
		node.write(node.frame(produceRequest(tp, 0, batchOf("a").encode())))
		node.wantClosed()
		tp.leader(0).wantValues(tp, 0)
		return
	}
	node.wantStored(tp, 0, batchOf("a", "b"), 0)
	reply := node.produce(tp, 0, batchOf("c"))
	wantCode(t, "Produce", reply.ErrorCode, nil)
	wantEqual(t, "base offset", reply.BaseOffset, 2)
	wantEqual(t, "append time of a CreateTime topic", reply.LogAppendTime, -1)
	if version >= 5 {
		wantEqual(t, "log start", reply.LogStartOffset, 0)
	}
	node.wantValues(tp, 0, "a", "b", "c")
}

func TestBatchesAreStoredAsSent(t *testing.T) {
	c := parallel(t)
	records := []kmsg.Record{
		{Key: []byte("k"), Value: bytes.Repeat([]byte("compressible "), 10_000)},
		{Key: []byte{}, Value: []byte{}, Headers: []kmsg.Header{{Key: "h", Value: []byte("1")}, {Key: "h"}}},
		{TimestampDelta64: 5},
	}
	for _, codec := range codecs {
		c.run(codec.Name, func(t *testing.T, c cluster) {
			tp := c.newTopic(1)
			node := tp.leader(0)
			sent := newBatch(time.Now().UnixMilli(), records...).compressed(codec)
			node.wantStored(tp, 0, batchOf("first"), 0)
			node.wantStored(tp, 0, sent, 1)

			sent.FirstOffset, sent.PartitionLeaderEpoch = 1, tp.partition(0).LeaderEpoch
			if got := node.fetch(tp, 0, 1).RecordBatches; !bytes.Equal(got, sent.encode()) {
				t.Fatalf("the batch changed in more than its offset and epoch:\n got %.80x\nwant %.80x", got, sent.encode())
			}
		})
	}
}

func TestBadBatchesAreRefusedAndNothingIsStored(t *testing.T) {
	c := parallel(t)
	good := func() []byte { return batchOf("a", "b").encode() }
	lying := func(with codec, falsify func(*batch)) []byte {
		b := batchOf("a", "b").compressed(with)
		falsify(&b)
		return b.encode()
	}
	patched := func(patch func([]byte)) []byte {
		data := good()
		patch(data)
		return data
	}
	corrupt, invalid := kerr.CorruptMessage, kerr.InvalidRecord
	tp := c.newTopic(1)
	for name, bad := range map[string]struct {
		records []byte
		want    *kerr.Error
	}{
		"flipped bit in a record": {patched(func(data []byte) { data[len(data)-2] ^= 1 }), corrupt},
		"wrong CRC":               {patched(func(data []byte) { data[crcAt] ^= 1 }), corrupt},
		"unknown magic":           {patched(func(data []byte) { data[magicAt] = 3 }), corrupt},
		"old magic":               {patched(func(data []byte) { data[magicAt] = 1 }), invalid},
		"negative length":         {patched(func(data []byte) { binary.BigEndian.PutUint32(data[lengthEnd-4:], 1<<31) }), corrupt},
		"length beyond the data":  {good()[:len(good())-1], invalid},
		"no batch":                {[]byte{}, invalid},
		"two batches":             {slices.Concat(good(), good()), invalid},
		"no records":              {newBatch(0).encode(), invalid},
		"base offset not zero":    {lying(uncompressed, func(b *batch) { b.FirstOffset = 7 }), invalid},
		"control batch":           {lying(uncompressed, func(b *batch) { b.Attributes |= controlBit }), invalid},
		"negative count":          {lying(uncompressed, func(b *batch) { b.NumRecords = -1 }), invalid},
		"last offset too high":    {lying(uncompressed, func(b *batch) { b.LastOffsetDelta = 1000 }), invalid},
		"count too high":          {lying(uncompressed, func(b *batch) { b.NumRecords, b.LastOffsetDelta = 3, 2 }), invalid},
		"count too low":           {lying(uncompressed, func(b *batch) { b.NumRecords, b.LastOffsetDelta = 1, 0 }), invalid},
		"count of billions":       {lying(uncompressed, func(b *batch) { b.NumRecords, b.LastOffsetDelta = 1<<31-1, 1<<31-2 }), invalid},
		"compressed count low":    {lying(gzipCodec, func(b *batch) { b.NumRecords, b.LastOffsetDelta = 1, 0 }), invalid},
		"record beyond the batch": {lying(uncompressed, func(b *batch) { b.Records[0] = 0x7e }), invalid},
		"negative sequence":       {lying(uncompressed, func(b *batch) { b.ProducerID, b.ProducerEpoch = 1, 0 }), invalid},
		"a year ahead":            {batchAt(time.Now().AddDate(1, 0, 0).UnixMilli()).encode(), kerr.InvalidTimestamp},
		"over max.message.bytes":  {batchOf(strings.Repeat("x", megabyte+100)).encode(), kerr.MessageTooLarge},
	} {
		c.run(name, func(_ *testing.T, c cluster) {
			tp := tp.through(c)
			node := tp.leader(0)
			node.wantRefusal(node.onlyProduced(call(node, produceRequest(tp, 0, bad.records))), bad.want)
			node.wantValues(tp, 0)
		})
	}
	tp.leader(0).wantStored(tp, 0, batchOf("good"), 0)
}

// Kafka lets its libraries' exceptions through as UNKNOWN_SERVER_ERROR here;
// splav must blame the batch.
func TestUndecodableBatchesAreRefused(t *testing.T) {
	tp := parallel(t).newTopic(1)
	node := tp.leader(0)
	allowed := []int16{kerr.CorruptMessage.Code, kerr.InvalidRecord.Code, kerr.UnsupportedCompressionType.Code}
	if target.IsKafka() {
		allowed = append(allowed, kerr.UnknownServerError.Code)
	}
	for id := int16(1); id <= 7; id++ {
		garbage := batchOf("not compressed at all")
		garbage.Attributes = id
		if reply := node.produce(tp, 0, garbage); !slices.Contains(allowed, reply.ErrorCode) || reply.BaseOffset != -1 {
			t.Errorf("codec %d: got %v at offset %d", id, kerr.ErrorForCode(reply.ErrorCode), reply.BaseOffset)
		}
	}
	node.wantValues(tp, 0)
}

func TestMaxMessageBytesCountsTheBatchAsSent(t *testing.T) {
	fits := batchOf(strings.Repeat("x", 930))
	wantEqual(t, "size of the test's batch", len(fits.encode()), 1000)
	tp := parallel(t).newTopic(1, "max.message.bytes=1000")
	node := tp.leader(0)
	node.wantRefusal(node.produce(tp, 0, batchOf(strings.Repeat("x", 931))), kerr.MessageTooLarge)
	node.wantStored(tp, 0, fits, 0)
	node.wantStored(tp, 0, batchOf(strings.Repeat("x", 50_000)).compressed(gzipCodec), 1)
}

func TestZstdNeedsProduceV7(t *testing.T) {
	tp := parallel(t).newTopic(1)
	node, packed := tp.leader(0), batchOf("a").compressed(zstdCodec)
	node.wantRefusal(node.pin(kmsg.Produce, 6).produce(tp, 0, packed), kerr.UnsupportedCompressionType)
	node.pin(kmsg.Produce, 7).wantStored(tp, 0, packed, 0)
}

func TestKeylessRecordOnACompactedTopic(t *testing.T) {
	tp := parallel(t).newTopic(1, "cleanup.policy=compact")
	node := tp.leader(0)
	keyed, keyless := kmsg.Record{Key: []byte("k"), Value: []byte("v")}, kmsg.Record{Value: []byte("v")}
	now := time.Now().UnixMilli()
	for _, codec := range codecs {
		reply := node.produce(tp, 0, newBatch(now, keyed, keyless).compressed(codec))
		node.wantRefusal(reply, kerr.InvalidRecord)
		wantEqual(t, "the record to blame", only(t, reply.ErrorRecords).RelativeOffset, 1)
	}
	emptyKey, tombstone := kmsg.Record{Key: []byte{}, Value: []byte("v")}, kmsg.Record{Key: []byte("k")}
	node.wantStored(tp, 0, newBatch(now, keyed, emptyKey, tombstone), 0)
}

func TestPartitionsOfOneProduceFailIndependently(t *testing.T) {
	tp := parallel(t).newTopic(3)
	node := tp.leader(0)
	damaged := batchOf("bad").encode()
	damaged[crcAt] ^= 1
	req := produceRequest(tp, 0, batchOf("zero").encode())
	req.Topics[0].Partitions = append(req.Topics[0].Partitions,
		kmsg.ProduceRequestTopicPartition{Partition: 1, Records: damaged},
		kmsg.ProduceRequestTopicPartition{Partition: 2, Records: batchOf("two").encode()},
		kmsg.ProduceRequestTopicPartition{Partition: 3, Records: batchOf("three").encode()})
	codes := map[int32]int16{}
	for _, reply := range only(t, call(node, req).Topics).Partitions {
		codes[reply.Partition] = reply.ErrorCode
	}
	wantEqual(t, "codes", codes, map[int32]int16{0: 0, 1: kerr.CorruptMessage.Code, 2: 0, 3: kerr.UnknownTopicOrPartition.Code})
	node.wantValues(tp, 0, "zero")
	node.wantValues(tp, 1)
	node.wantValues(tp, 2, "two")
}

func TestProduceToWhatDoesNotExist(t *testing.T) {
	c := parallel(t)
	tp, unknown := c.newTopic(1), c.unknown()
	node := tp.leader(0)
	node.wantRefusal(node.produce(tp, -1, batchOf("a")), kerr.UnknownTopicOrPartition)
	node.wantRefusal(node.produce(unknown, 0, batchOf("a")), kerr.UnknownTopicID)
	node.wantRefusal(node.pin(kmsg.Produce, 12).produce(unknown, 0, batchOf("a")), kerr.UnknownTopicOrPartition)
	c.wantAbsent(unknown.name)
}

func TestClientsCannotWriteToTheOffsetsTopic(t *testing.T) {
	c := parallel(t)
	node := c.newGroup().pin(kmsg.Produce, 12)
	offsets := topic{cluster: c, name: "__consumer_offsets"}
	keyed := newBatch(time.Now().UnixMilli(), kmsg.Record{Key: []byte("k")})
	node.wantRefusal(node.produce(offsets, 0, keyed), kerr.InvalidTopicException)
	wantEqual(t, "internal", node.describeTopic(offsets.name).IsInternal, true)
}

func TestAcks(t *testing.T) {
	tp := parallel(t).newTopic(1)
	node := tp.leader(0)
	withAcks := func(acks int16, value string) *kmsg.ProduceRequest {
		req := produceRequest(tp, 0, batchOf(value).encode())
		req.Acks = acks
		return req
	}
	node.wantRefusal(node.onlyProduced(call(node, withAcks(2, "two"))), kerr.InvalidRequiredAcks)
	// A reply to this one would be taken for the next one's, and fail the test.
	send(node, withAcks(0, "zero"))
	wantEqual(t, "base offset", node.onlyProduced(call(node, withAcks(1, "one"))).BaseOffset, 1)
	// Kafka answers acks=1 before the record is readable; splav commits first.
	atOnce(t, func() error { return differs("end offset", node.offset(tp, 0, latest), 2) })
	node.wantValues(tp, 0, "zero", "one")
}

func TestFailedProduceWithoutAcksClosesTheConnection(t *testing.T) {
	tp := parallel(t).newTopic(1)
	damaged := batchOf("a").encode()
	damaged[crcAt] ^= 1
	for _, req := range []*kmsg.ProduceRequest{produceRequest(tp, 0, damaged), produceRequest(tp, 9, batchOf("a").encode())} {
		req.Acks = 0
		node := tp.leader(0)
		send(node, req)
		node.wantClosed()
	}
	tp.leader(0).wantValues(tp, 0)
}

func TestFollowersPointToTheLeader(t *testing.T) {
	c := parallel(t)
	tp := c.newTopic(1)
	leader, described := tp.leader(0), tp.partition(0)
	for _, node := range c.dialEach() {
		if node.socket.RemoteAddr().String() == leader.socket.RemoteAddr().String() {
			continue
		}
		response := call(node, produceRequest(tp, 0, batchOf("a").encode()))
		reply := node.onlyProduced(response)
		node.wantRefusal(reply, kerr.NotLeaderForPartition)
		wantEqual(t, "hinted leader", reply.CurrentLeader.LeaderID, described.Leader)
		wantEqual(t, "hinted epoch", reply.CurrentLeader.LeaderEpoch, described.LeaderEpoch)
		hinted := only(t, response.Brokers)
		wantEqual(t, "hinted address", hostPort(hinted.Host, hinted.Port), leader.socket.RemoteAddr().String())

		wantCode(t, "ListOffsets", node.listOffset(tp, 0, latest).ErrorCode, kerr.NotLeaderForPartition)
		wantCode(t, "OffsetForLeaderEpoch", node.epochEnd(tp, -1, 0).ErrorCode, kerr.NotLeaderForPartition)
		// From v11 on, Kafka lets a consumer read from a follower.
		wantCode(t, "Fetch", node.pin(kmsg.Fetch, 10).fetch(tp, 0, 0).ErrorCode, kerr.NotLeaderForPartition)
	}
	leader.wantValues(tp, 0)
}

package differential

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/raw"
)

const hourMillis = 3_600_000

// timestamp is one of few, so that searches hit, miss and tie.
func (s *side) timestamp() int64 { return s.began - hourMillis + 10*s.Int64N(20) }

func (s *side) records(count int) (records []kmsg.Record) {
	for range count {
		record := kmsg.Record{
			Key:   fmt.Append(nil, "key", s.IntN(5)),
			Value: pick(s, nil, []byte{}, []byte(strings.Repeat("timber ", s.IntN(10)))),
		}
		if len(records) > 0 {
			record.TimestampDelta64 = 10 * (s.Int64N(5) - 1)
		}
		if s.oneIn(4) {
			record.Headers = []kmsg.Header{{Key: "h", Value: pick(s, nil, []byte("v"))}}
		}
		records = append(records, record)
	}
	return records
}

func (s *side) batch(count int) kmsg.RecordBatch {
	return raw.NewBatch(s.timestamp(), s.records(count)...)
}

// flaw spoils a batch before it is compressed, or after it is encoded.
type flaw struct {
	name  string
	batch func(*side, *kmsg.RecordBatch)
	bytes func([]byte) []byte
}

var flaws = []flaw{
	{name: "no key", batch: func(s *side, b *kmsg.RecordBatch) { *b = raw.NewBatch(s.timestamp(), kmsg.Record{Value: []byte("v")}) }},
	{name: "large", batch: func(s *side, b *kmsg.RecordBatch) {
		*b = raw.NewBatch(s.timestamp(), kmsg.Record{Key: []byte("k"), Value: make([]byte, 3000)})
	}},
	{name: "no records", batch: func(s *side, b *kmsg.RecordBatch) { *b = s.batch(0) }},
	{name: "count too high", batch: func(_ *side, b *kmsg.RecordBatch) { b.NumRecords++ }},
	{name: "last delta too high", batch: func(_ *side, b *kmsg.RecordBatch) { b.LastOffsetDelta++ }},
	{name: "base offset", batch: func(_ *side, b *kmsg.RecordBatch) { b.FirstOffset = 7 }},
	{name: "leader epoch", batch: func(_ *side, b *kmsg.RecordBatch) { b.PartitionLeaderEpoch = 77 }},
	{name: "wrong max timestamp", batch: func(_ *side, b *kmsg.RecordBatch) { b.MaxTimestamp -= 1000 }},
	{name: "far future", batch: func(_ *side, b *kmsg.RecordBatch) {
		b.FirstTimestamp, b.MaxTimestamp = b.FirstTimestamp+9*hourMillis, b.MaxTimestamp+9*hourMillis
	}},
	{name: "control", batch: func(_ *side, b *kmsg.RecordBatch) { b.Attributes |= raw.ControlBit }},
	{name: "producer without sequence", batch: func(_ *side, b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch = 1<<40, 0 }},
	{name: "wrong CRC", bytes: func(data []byte) []byte { data[raw.CRCAt] ^= 1; return data }},
	{name: "old magic", bytes: func(data []byte) []byte { data[raw.MagicAt] = 1; return data }},
	{name: "unknown magic", bytes: func(data []byte) []byte { data[raw.MagicAt] = 3; return data }},
	{name: "cut short", bytes: func(data []byte) []byte { return data[:len(data)-1] }},
	{name: "two batches", bytes: func(data []byte) []byte { return append(data, data...) }},
	{name: "empty", bytes: func([]byte) []byte { return []byte{} }},
}

// anyBatch is flawed one time in four.
func (s *side) anyBatch() (data []byte, note string) {
	b, codec, spoil := s.batch(1+s.IntN(4)), pick(s, raw.Uncompressed, pick(s, raw.Codecs...)), flaw{name: "good"}
	if s.oneIn(4) {
		// Old versions refuse zstd, and which of two faults is named is not compared.
		spoil, codec = pick(s, flaws...), pick(s, raw.Uncompressed, raw.Gzip)
	}
	if spoil.batch != nil {
		spoil.batch(s, &b)
	}
	if data = raw.Encode(raw.Compress(b, codec)); spoil.bytes != nil {
		data = spoil.bytes(data)
	}
	return data, spoil.name + ", " + codec.Name
}

func produceRequest(tp topic, partition int32, data []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: timeoutMillis, Topics: []kmsg.ProduceRequestTopic{
		{Topic: tp.name, TopicID: tp.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: data}}},
	}}
}

func stored(reply *kmsg.ProduceResponse) bool {
	return len(reply.Topics) == 1 && reply.Topics[0].Partitions[0].ErrorCode == 0
}

func idempotenceScript(s *side) {
	l := s.newLogs()
	type producer struct {
		id    int64
		epoch int16
		next  [partitions]int32
		sent  []*kmsg.ProduceRequest
	}
	var producers [2]producer
	renew := func(p *producer) {
		reply := ask(s, "", &kmsg.InitProducerIDRequest{ProducerID: -1, ProducerEpoch: -1})
		*p = producer{id: reply.ProducerID, epoch: reply.ProducerEpoch}
	}
	renew(&producers[0])
	renew(&producers[1])
	send := func(note string, epochStep int16, sequence func(next int32) int32) func() {
		return func() {
			p, partition, b := &producers[s.IntN(2)], s.Int32N(partitions), s.batch(1+s.IntN(3))
			b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.id, max(p.epoch+epochStep, 0), sequence(p.next[partition])
			req := produceRequest(l.topic, partition, raw.Encode(b))
			if stored(ask(s, note, req)) {
				if b.ProducerEpoch > p.epoch {
					p.epoch, p.next = b.ProducerEpoch, [partitions]int32{}
				}
				p.next[partition], p.sent = b.FirstSequence+b.NumRecords, append(p.sent, req)
			}
		}
	}
	resend := func() {
		if p := &producers[s.IntN(2)]; len(p.sent) > 0 {
			ask(s, "again", pick(s, p.sent...))
		}
	}
	same := func(next int32) int32 { return next }
	next := send(inOrder, 0, same)
	s.steps(60, next, next, next, next, next, next, resend, resend, resend,
		send("after a gap", 0, func(next int32) int32 { return next + 2 }),
		send("overlapping", 0, func(next int32) int32 { return max(next-1, 0) }),
		send("new epoch", 1, func(int32) int32 { return 0 }),
		send("new epoch, old sequence", 1, same),
		send("old epoch", -1, same),
		func() { renew(&producers[s.IntN(2)]) },
		l.fetch, l.describeProducers, l.deleteRecords)
}

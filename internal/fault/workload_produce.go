package fault

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

const maxBurst = 8

// produceRefusals are the errors that promise that nothing was stored.
var produceRefusals = []*kerr.Error{
	kerr.NotLeaderForPartition, kerr.NotEnoughReplicas, kerr.KafkaStorageError, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID,
}

func (t *Trial) newProducer(options ...kgo.Opt) *Client {
	return t.NewClient(append(options,
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1))...)
}

// ProduceInOrder starts an idempotent producer. Every one of its records must be acknowledged.
func (t *Trial) ProduceInOrder(ctx context.Context, name string, topic *Topic, options ...kgo.Opt) error {
	client := t.newProducer(append(options, kgo.StopProducerOnDataLossDetected())...)
	// The client asks for its id under a sync.Mutex. Were others to wait for that, virtual time would stop.
	if err := Retry(ctx, func() error { _, _, err := client.ProducerID(ctx); return err }); err != nil {
		client.Close()
		return err
	}
	t.produce(name, client, topic, Write{Producer: name}, 1)
	return nil
}

func (t *Trial) produceWithoutIdempotence(name string, topic *Topic) {
	t.produce(name, t.newProducer(kgo.DisableIdempotentWrite()), topic, Write{MayRepeat: true}, 3)
}

func (t *Trial) produce(name string, client *Client, topic *Topic, template Write, paces float64) {
	t.Expect("writes by " + name)
	t.GoWrite(name, func(ctx context.Context, random *rand.Rand) error {
		defer client.Close()
		failure := kgo.AbortingFirstErrPromise(client.Client)
		for n := 0; t.Rest(random, paces); {
			p := Partition{topic, random.Int32N(topic.Partitions)}
			for range 1 + random.IntN(maxBurst) {
				n++
				record, w, done := NewRecord(random, p, name, n), template, failure.Promise()
				w.Partition, w.Content, w.Number, w.Begin = p, ContentOf(record), n, t.Now()
				client.Produce(ctx, record, func(record *kgo.Record, err error) {
					w.End, w.Outcome, w.Offset = t.Now(), outcomeOf(err), record.Offset
					t.AddWrite(w)
					t.noteWait(w)
					if err == nil {
						t.Count("writes by "+name, 1)
					}
					done(record, err)
				})
			}
		}
		defer context.AfterFunc(ctx, client.Close)()
		return failure.Err()
	})
}

// produceOnce writes to every node, leader or not, and never retries. So it sees
// the refusals that a client hides, and what a deposed leader acknowledges.
func (t *Trial) produceOnce(name string, topic *Topic) {
	t.Expect("single writes refused")
	for _, node := range t.reach {
		name := fmt.Sprint(name, node)
		t.GoWrite(name, func(ctx context.Context, random *rand.Rand) error {
			client := t.NewClient()
			defer client.Close()
			for n := 0; t.Rest(random, 4); n++ {
				t.writeOnce(ctx, client.Node(node), topic, random, name, n)
			}
			return nil
		})
	}
}

// writeOnce sends one request, with a record for each partition.
func (t *Trial) writeOnce(ctx context.Context, to kmsg.Requestor, topic *Topic, random *rand.Rand, writer string, n int) {
	var records []*kgo.Record
	for _, p := range topic.Each() {
		records = append(records, NewRecord(random, p, writer, n))
	}
	begin := t.Now()
	response, err := produceRequest(topic, records).RequestWith(ctx, to)
	for i, p := range topic.Each() {
		w := Write{Partition: p, Content: ContentOf(records[i]), Span: Span{begin, t.Now()}}
		if err == nil {
			answer := response.Topics[0].Partitions[i]
			w.Outcome, w.Offset = outcomeOf(kerr.ErrorForCode(answer.ErrorCode), produceRefusals...), answer.BaseOffset
		}
		t.AddWrite(w)
		t.Count("single writes "+w.Outcome.String(), 1)
	}
}

func produceRequest(topic *Topic, records []*kgo.Record) *kmsg.ProduceRequest {
	requested := kmsg.ProduceRequestTopic{Topic: topic.Name, TopicID: topic.ID}
	for _, record := range records {
		headers := kbin.AppendVarint(nil, int32(len(record.Headers)))
		for _, header := range record.Headers {
			headers = kbin.AppendVarintBytes(kbin.AppendVarintString(headers, header.Key), header.Value)
		}
		batch := protocol.NewBatch([]protocol.Record{{Timestamp: time.Now().UnixMilli(), Key: record.Key, Value: record.Value, Headers: headers}})
		requested.Partitions = append(requested.Partitions, kmsg.ProduceRequestTopicPartition{Partition: record.Partition, Records: batch})
	}
	request := kmsg.NewPtrProduceRequest() // the client fills in acks and the time-out
	request.Topics = []kmsg.ProduceRequestTopic{requested}
	return request
}

package clients

import (
	"context"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

// client is the contract that every Kafka client is held to.
type client interface {
	// produce sends each message with its codec, and with that codec's name as
	// the value of codecHeader.
	produce(ctx context.Context, j job, messages []message) error
	// consume joins the group, reads count records, commits them and leaves.
	consume(ctx context.Context, j job, count int) ([]record, error)
}

var clients = []struct {
	name   string
	client client
	codecs []string
	short  bool
}{
	{"Java", program(java), allCodecs, false},
	{"KafkaJS", node("kafkajs_client.js"), []string{"none", "gzip"}, false},
	{"kafka-python", python("kafka_python_client.py"), allCodecs, false},
	{"confluent-kafka", python("confluent_client.py"), allCodecs, false},
	{"kafka-go", kafkaGo{}, allCodecs, true},
	{"kcat", kcat{}, allCodecs, true},
	{"sarama", saramaClient{}, allCodecs, true},
	{"franz-go", franz{}, allCodecs, true},
}

func TestProduceConsumeResumeAndReplay(t *testing.T) {
	t.Parallel()
	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) {
			if !c.short {
				skipIfShort(t)
			}
			t.Parallel()
			f := newFixture(t, shared.Brokers(t))
			produce := func(sent []message) []record {
				t.Helper()
				check(t, c.client.produce(f.ctx, f.job, sent))
				return f.wantStored(sent)
			}

			first := produce(messages("first", c.codecs, 48))
			f.wantConsumed(c.client, "a new group", first)

			second := produce(messages("second", c.codecs[:1], 48))
			f.wantConsumed(c.client, "resuming", second)

			// Offset 5 is likely to lie inside a batch, which the client must trim.
			const replayFrom = 5
			var reset kadm.Offsets
			for partition := range byPartition(first) {
				reset.AddOffset(f.topic, partition, replayFrom, -1)
			}
			// Only a group that the client has left takes this commit.
			check(t, f.admin.CommitAllOffsets(f.ctx, f.group, reset))
			replayed := slices.DeleteFunc(slices.Concat(first, second), func(r record) bool { return r.Offset < replayFrom })
			f.wantConsumed(c.client, "replaying", replayed)
		})
	}
}

package fault

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// commitSpread is how long idle followers may take to learn what is committed.
const commitSpread = 2100 * time.Millisecond

// audit has every partition take a write, and then reads it through its preferred
// leader and from each node's files.
func (t *Trial) audit(ctx context.Context) error {
	t.Expect("replicas compared")
	var disagreement error
	// Replicas are compared at rest, and one that was merely behind gets more time.
	for settle := commitSpread; settle < t.Patience; settle *= 2 {
		t.startAll()
		listed, err := t.awaitTopics(ctx)
		if err == nil && disagreement == nil {
			err = t.writeEverywhere(ctx)
		}
		settled := time.Now().Add(settle)
		if err == nil {
			err = t.readEverything(ctx, listed)
		}
		if err != nil {
			return err
		}
		sleep(ctx, time.Until(settled))
		t.note("stop all nodes, to read their files")
		t.stopAll()
		if disagreement = t.compareReplicas(listed); disagreement == nil {
			return nil
		}
		t.note("%v", disagreement)
		t.Count("comparisons repeated", 1)
	}
	return disagreement
}

// awaitTopics waits until every node lists the topics that exist, and none that was deleted.
func (t *Trial) awaitTopics(ctx context.Context) (listed []kmsg.MetadataResponseTopic, err error) {
	ctx, cancel := context.WithTimeout(ctx, t.Patience)
	defer cancel()
	err = Retry(ctx, func() error {
		for _, node := range Nodes {
			if listed, err = t.admin.topics(ctx, node, len(Nodes)); err != nil {
				return err
			}
			missing := maps.Clone(t.topics)
			for _, topic := range listed {
				if delete(missing, topic.TopicID); t.deleted[topic.TopicID] {
					return fmt.Errorf("node %d lists the deleted topic %s", node, *topic.Topic)
				}
			}
			for _, topic := range missing {
				return fmt.Errorf("node %d has lost the topic %s", node, topic.Name)
			}
		}
		return nil
	})
	return listed, err
}

func (t *Trial) writeEverywhere(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, t.Patience)
	defer cancel()
	client, random := t.newProducer(kgo.DisableIdempotentWrite()), t.random("last writes")
	defer client.Close()
	for _, topic := range t.topics {
		for _, p := range topic.Each() {
			record := NewRecord(random, p, "last", 0)
			w := Write{Partition: p, Content: ContentOf(record), Span: Span{Begin: t.Now()}, MayRepeat: true}
			err := client.ProduceSync(ctx, record).FirstErr()
			w.End, w.Outcome, w.Offset = t.Now(), outcomeOf(err), record.Offset
			if t.AddWrite(w); err != nil {
				return fmt.Errorf("%s takes no writes after the faults: %w", p, err)
			}
		}
	}
	return nil
}

func (t *Trial) readEverything(ctx context.Context, listed []kmsg.MetadataResponseTopic) error {
	ctx, cancel := context.WithTimeout(ctx, t.Patience)
	defer cancel()
	for _, described := range listed {
		topic, isOurs := t.topics[described.TopicID]
		if !isOurs {
			topic = &Topic{Name: *described.Topic, ID: described.TopicID}
		}
		for _, placed := range described.Partitions {
			p, preferred := Partition{topic, placed.Partition}, placed.Replicas[0]
			var records []Record
			err := Retry(ctx, func() (err error) {
				records, err = t.readPartition(ctx, t.admin.Node(preferred), p)
				return err
			})
			if err != nil {
				return fmt.Errorf("reading %s from its preferred leader, node %d: %w", p, preferred, err)
			}
			if isOurs {
				t.AddRecords(Reader{Partition: p, Name: "the last reader", FinishedAt: t.Now()}, records...)
			}
		}
	}
	return nil
}

func (t *Trial) readPartition(ctx context.Context, from kmsg.Requestor, p Partition) (records []Record, err error) {
	starts, err := listOffsetsRequest(p.Topic, earliestTimestamp, p).RequestWith(ctx, from)
	if err != nil {
		return nil, err
	}
	start := starts.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(start.ErrorCode); err != nil {
		return nil, err
	}
	if start.Offset > 0 && !p.Topic.Trimmed {
		t.Count("logs shortened by retention", 1)
	}
	request := fetchRequest(p.Topic, p)
	for offset := start.Offset; ; {
		request.Topics[0].Partitions[0].FetchOffset = offset
		response, err := request.RequestWith(ctx, from)
		if err != nil {
			return nil, err
		}
		fetched, next := decode(&response.Topics[0].Partitions[0], offset)
		if isGarbled(fetched.Err) {
			t.fail(fmt.Errorf("%s: a client was sent damaged data: %w", p, fetched.Err))
		}
		records = append(records, RecordsOf(fetched.Records, t.Now())...)
		switch {
		case fetched.Err != nil || next >= fetched.HighWatermark:
			return records, fetched.Err
		case next == offset:
			return nil, errors.New("a fetch before the end brought nothing")
		}
		offset = next
	}
}

var decompressor = kgo.DefaultDecompressor()

// decode uses the client's parser, not the server's.
func decode(answer *kmsg.FetchResponseTopicPartition, from int64) (fetched kgo.FetchPartition, next int64) {
	return kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: from}, answer, decompressor, nil)
}

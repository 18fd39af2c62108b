package fault

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// trim is a request to delete the records before an offset, whatever came of it.
type trim struct {
	before int64
	at     time.Duration
}

// administeredTopic has its records deleted and its configs changed while it is in use.
func administeredTopic(ctx context.Context, t *Trial) error {
	topic := &Topic{Name: t.Name("administered"), Partitions: 1, Trimmed: true}
	if err := t.CreateTopic(ctx, t.admin, topic); err != nil {
		return err
	}
	t.tail("administered tail", topic)
	t.pollOffsets(topic)
	t.keepTrimming(topic)
	t.keepAltering(kmsg.ConfigResourceTypeTopic, topic.Name, "segment.jitter.ms", "compression.type")
	t.keepAltering(kmsg.ConfigResourceTypeBroker, "", "log.roll.jitter.ms", "")
	return t.ProduceInOrder(ctx, "administered writer", topic)
}

// keepTrimming reports each new start, which the checker then holds every node to.
func (t *Trial) keepTrimming(topic *Topic) {
	const keptRecords = 5
	t.GoWrite("trimmer", func(ctx context.Context, random *rand.Rand) error {
		client := t.NewClient()
		defer client.Close()
		for t.Rest(random, 10) {
			before, begin := max(t.acknowledgedEnd(Partition{topic, 0})-keptRecords, 0), t.Now()
			topic.trims = append(topic.trims, trim{before, begin})
			request := &kmsg.DeleteRecordsRequest{TimeoutMillis: int32(requestTimeout.Milliseconds()), Topics: []kmsg.DeleteRecordsRequestTopic{{
				Topic: topic.Name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: before}},
			}}}
			for _, node := range t.reach {
				response, err := request.RequestWith(ctx, client.Node(node))
				if err != nil {
					continue
				}
				switch answer := response.Topics[0].Partitions[0]; {
				case answer.ErrorCode == kerr.OffsetOutOfRange.Code, answer.ErrorCode == 0 && answer.LowWatermark < before:
					return fmt.Errorf("node %d, asked to delete the acknowledged records before %d, answered %+v", node, before, answer)
				case answer.ErrorCode == 0:
					t.AddReport(Report{Partition: Partition{topic, 0}, Span: Span{begin, t.Now()}, Node: node, Quantity: LogStart, Value: answer.LowWatermark})
					t.Count("records deleted on request", 1)
				}
			}
		}
		return nil
	})
}

func (h *History) acknowledgedEnd(p Partition) int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.acknowledgedEnds[p]
}

// keepAltering counts up in one config, and goes through the codecs in another if
// that is named. A node must show the last value it acknowledged, and in the end all
// must, unless an attempt with an unknown outcome came after it.
func (t *Trial) keepAltering(kind kmsg.ConfigResourceType, name, counter, codec string) {
	// Not zstd: the client's decoder has a finalizer that closes a channel from outside the synctest bubble.
	codecs := []string{"producer", "gzip", "snappy", "uncompressed", "lz4"}
	last, unknown := "", map[string]bool{}
	check := func(ctx context.Context, client *Client, node int32) (asked, wrong error) {
		request := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: []string{counter}}}}
		response, err := request.RequestWith(ctx, client.Node(node))
		if err != nil {
			return err, nil
		}
		described := response.Resources[0]
		if len(described.Configs) != 1 || *described.Configs[0].Value != last && !unknown[*described.Configs[0].Value] {
			return nil, fmt.Errorf("after %s=%s was acknowledged, node %d describes %+v", counter, last, node, described)
		}
		return nil, nil
	}
	t.GoWrite("alterer of "+counter, func(ctx context.Context, random *rand.Rand) error {
		client := t.NewClient()
		defer client.Close()
		for n := 1; t.Rest(random, 20); n++ {
			node, value := t.anyInReach(random), strconv.Itoa(n)
			configs := []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: counter, Value: &value}}
			if codec != "" {
				configs = append(configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: codec, Value: &codecs[n%len(codecs)]})
			}
			request := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kind, ResourceName: name, Configs: configs}}}
			if response, err := request.RequestWith(ctx, client.Node(node)); err != nil || response.Resources[0].ErrorCode != 0 {
				unknown[value] = true
				continue
			}
			last = value
			t.Count("configs changed", 1)
			if _, wrong := check(ctx, client, node); wrong != nil {
				return wrong
			}
		}
		return nil
	})
	t.GoRead("last value of "+counter, func(ctx context.Context, _ *rand.Rand) error {
		<-t.Written.Done()
		return Retry(ctx, func() error {
			for _, node := range Nodes {
				if err := errors.Join(check(ctx, t.admin, node)); last != "" && err != nil {
					return err
				}
			}
			return nil
		})
	})
}

package broker_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestARefusalOfAnyOfFiveBatchesInFlightHoldsBackTheRest(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		for name, test := range map[string]struct {
			firstSequence int32
			stored        string
		}{
			"new":       {0, ""},
			"known":     {1, "-"},
			"forgotten": {100, ""},
			"wrapping":  {math.MaxInt32 - 1, ""},
		} {
			for refused := range 5 {
				topic, client := fmt.Sprint(name, refused), c.dial(1)
				c.createTopic(topic)
				if test.stored != "" {
					expect(t, topic, client.produce(topic, batchOf(7, 0, test.stored))[0].ErrorCode, nil)
				}
				var batches [][]byte
				for i := range int32(5) {
					batches = append(batches, batchOf(7, (test.firstSequence+i)&math.MaxInt32, fmt.Sprint(i)))
				}
				sent := slices.Clone(batches)
				sent[refused] = corrupted(sent[refused])
				for i, answer := range client.produce(topic, sent...) {
					var want *kerr.Error
					if i == refused {
						want = kerr.CorruptMessage
					} else if i > refused {
						want = kerr.OutOfOrderSequenceNumber
					}
					expect(t, fmt.Sprint(topic, ", batch ", i), answer.ErrorCode, want)
				}
				client.expectValues(topic, test.stored+"01234"[:refused])

				for i, answer := range client.produce(topic, batches[refused:]...) {
					expect(t, fmt.Sprint(topic, ", resent batch ", refused+i), answer.ErrorCode, nil)
				}
				client.expectValues(topic, test.stored+"01234")
			}
		}
	})
}

func TestAFirstBatchRefusedBeforeItsTopicExistsHoldsBackTheSecond(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		client, first, second := c.dial(1), batchOf(7, 0, "a"), batchOf(7, 1, "b")
		expect(t, "too early", client.produce("late", first)[0].ErrorCode, kerr.UnknownTopicOrPartition)
		c.createTopic("late")
		expect(t, "the second", client.produce("late", second)[0].ErrorCode, kerr.OutOfOrderSequenceNumber)
		client.produce("late", batchOf(8, 5, "x"), first, second) // another producer is not held back
		client.expectValues("late", "xab")
	})
}

func TestAFirstBatchRefusedForTooFewReplicasHoldsBackTheSecond(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.createTopic("t", kmsg.CreateTopicsRequestTopicConfig{Name: "min.insync.replicas", Value: new("3")})
		client, first, second := c.dial(1), batchOf(7, 0, "a"), batchOf(7, 1, "b")
		inSync := func(count int) {
			c.eventually(fmt.Sprint(count, " in sync"), func() bool {
				p := client.metadata("t").Topics[0].Partitions[0]
				return p.Leader == 1 && len(p.ISR) == count
			})
			synctest.Wait() // Metadata drops an unreachable node a moment before its leader does
		}
		c.isolate(3)
		inSync(2)
		expect(t, "the first", client.produce("t", first)[0].ErrorCode, kerr.NotEnoughReplicas)
		c.network.Heal()
		inSync(3)
		expect(t, "the second", client.produce("t", second)[0].ErrorCode, kerr.OutOfOrderSequenceNumber)
		client.produce("t", first, second)
		client.expectValues("t", "ab")
	})
}

func TestAFailureWithoutAcksClosesTheConnectionBeforeLaterBatches(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		c.createTopic("t")
		var requests []kmsg.Request
		for _, batch := range [][]byte{plainBatch("a"), corrupted(plainBatch("b")), plainBatch("c")} {
			request := produceRequest("t", batch)
			request.Acks = 0
			requests = append(requests, request)
		}
		client, began := c.dial(1), time.Now()
		client.send(requests...)
		if _, err := client.receive(requests[0]); err == nil || time.Since(began) > time.Second {
			t.Fatalf("got %v after %v; want a prompt close", err, time.Since(began))
		}
		c.dial(1).expectValues("t", "a")
	})
}

func TestEachPartitionOfAProduceGetsItsOwnAnswer(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		c.createTopic("a")
		c.createTopic("b")
		client := c.dial(1)
		client.produce("b", plainBatch("0"))
		ask[*kmsg.FindCoordinatorResponse](client, &kmsg.FindCoordinatorRequest{CoordinatorKey: "creates the offsets topic"})

		request := produceRequest("a", corrupted(plainBatch("x")))
		for _, topic := range []string{"b", "missing", "__consumer_offsets", "a"} {
			request.Topics = append(request.Topics, produceRequest(topic, plainBatch("1")).Topics...)
		}
		answers := ask[*kmsg.ProduceResponse](client, request).Topics
		for i, want := range []struct {
			err    *kerr.Error
			offset int64
		}{{kerr.CorruptMessage, -1}, {nil, 1}, {kerr.UnknownTopicOrPartition, -1}, {kerr.InvalidTopicException, -1}, {nil, 0}} {
			got := answers[i].Partitions[0]
			if expect(t, answers[i].Topic, got.ErrorCode, want.err); got.BaseOffset != want.offset {
				t.Errorf("%s: offset %d; want %d", answers[i].Topic, got.BaseOffset, want.offset)
			}
		}
	})
}

func TestEachProduceHasItsOwnTimeout(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.createTopic("t")
		client := c.dial(1)
		expect(t, "a long time-out", client.produce("t", plainBatch("a"))[0].ErrorCode, nil)
		c.isolate(1)
		request, began := produceRequest("t", plainBatch("b")), time.Now()
		request.TimeoutMillis = 32
		expect(t, "a short one", ask[*kmsg.ProduceResponse](client, request).Topics[0].Partitions[0].ErrorCode, kerr.RequestTimedOut)
		if waited := time.Since(began); waited < 32*time.Millisecond || waited > 34*time.Millisecond {
			t.Errorf("timed out after %v", waited)
		}
	})
}

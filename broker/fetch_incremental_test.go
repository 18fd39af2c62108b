package broker_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav"
	"splav/disk/crashfs"
	"splav/replication/memnet"
)

// testSession is the client's side of a fetch session on the topic "t".
type testSession struct {
	testClient
	id, epoch int32
}

// at asks for a partition from an offset.
func at(index int32, offset int64) kmsg.FetchRequestTopicPartition {
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = index, offset, 1<<20
	return asked
}

func fromStart(partitions int32) (all []kmsg.FetchRequestTopicPartition) {
	for index := range partitions {
		all = append(all, at(index, 0))
	}
	return all
}

func (s *testSession) next(changed ...kmsg.FetchRequestTopicPartition) *kmsg.FetchRequest {
	request := fetchRequest("t", 0)
	request.SessionID, request.SessionEpoch, request.Topics[0].Partitions = s.id, s.epoch, changed
	s.epoch++
	return request
}

func (s *testSession) ask(request *kmsg.FetchRequest) []kmsg.FetchResponseTopicPartition {
	s.t.Helper()
	s.send(request)
	return s.answer(request)
}

func (s *testSession) answer(request *kmsg.FetchRequest) (listed []kmsg.FetchResponseTopicPartition) {
	s.t.Helper()
	response := answer[*kmsg.FetchResponse](s.testClient, request)
	expect(s.t, "the session", response.ErrorCode, nil)
	s.id = response.SessionID
	for _, topic := range response.Topics {
		listed = append(listed, topic.Partitions...)
	}
	return listed
}

func (c testClient) createWideTopic(partitions int32) {
	c.t.Helper()
	request := &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: partitions, ReplicationFactor: 1}}}
	expect(c.t, "creating the topic", ask[*kmsg.CreateTopicsResponse](c, request).Topics[0].ErrorCode, nil)
}

func (c testClient) produceTo(index int32, value string) {
	c.t.Helper()
	request := produceRequest("t", plainBatch(value))
	request.Topics[0].Partitions[0].Partition = index
	expect(c.t, "producing", ask[*kmsg.ProduceResponse](c, request).Topics[0].Partitions[0].ErrorCode, nil)
}

func TestASessionDeliversEveryRecordOnce(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		const partitions = 8
		random, producer, s := rand.New(rand.NewPCG(1, 2)), c.dial(1), testSession{testClient: c.dial(1)}
		producer.createWideTopic(partitions)
		var sent, got [partitions]string
		changed := fromStart(partitions)
		for round := 0; round < 300 || got != sent; round++ {
			if round > 1000 {
				t.Fatalf("got %q of %q", got, sent)
			}
			request := s.next(changed...)
			request.MaxBytes, request.MaxWaitMillis = random.Int32N(400), random.Int32N(2)*100
			if forgotten := random.Int32N(4 * partitions); round > 0 && forgotten < partitions {
				request.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: "t", Partitions: []int32{forgotten}}}
			}
			s.send(request)
			for writes := random.IntN(4); round < 300 && writes > 0; writes-- {
				index, value := random.Int32N(partitions), string('a'+random.Int32N(26))
				producer.produceTo(index, value)
				sent[index] += value
			}
			changed = nil
			for _, listed := range s.answer(request) {
				got[listed.Partition] += valuesIn(t, listed)
				changed = append(changed, at(listed.Partition, int64(len(got[listed.Partition]))))
			}
			for _, forgotten := range request.ForgottenTopics {
				changed = append(changed, at(forgotten.Partitions[0], int64(len(got[forgotten.Partitions[0]]))))
			}
		}
	})
}

func TestAFailedPartitionIsListedUntilItRecovers(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		admin, s := c.dial(1), testSession{testClient: c.dial(1)}
		admin.createWideTopic(1)
		s.ask(s.next(at(0, 0)))
		ask[*kmsg.DeleteTopicsResponse](admin, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"t"}})
		<-time.After(time.Second)
		for range 2 {
			expect(t, "the deleted partition", s.ask(s.next())[0].ErrorCode, kerr.UnknownTopicOrPartition)
		}
		admin.createWideTopic(1)
		expect(t, "the new partition", s.ask(s.next())[0].ErrorCode, nil)
		admin.produceTo(0, "a")
		if values := valuesIn(t, s.ask(s.next())[0]); values != "a" {
			t.Errorf("got %q", values)
		}
	})
}

func TestAnIdleSessionHearsOfLostLeadership(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.createTopic("t")
		s := testSession{testClient: c.dial(1)}
		expect(t, "the first fetch", s.ask(s.next(at(0, 0)))[0].ErrorCode, nil)
		c.isolate(1)
		<-time.After(30 * time.Second)
		expect(t, "the next", s.ask(s.next())[0].ErrorCode, kerr.NotLeaderForPartition)
	})
}

func TestASessionServesOneRequestAtATime(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		c.createTopic("t")
		s, other := testSession{testClient: c.dial(1)}, c.dial(1)
		s.ask(s.next(at(0, 0)))
		waiting, began := s.next(), time.Now()
		waiting.MaxWaitMillis = 60_000
		s.send(waiting)
		synctest.Wait()
		expect(t, "a second request", ask[*kmsg.FetchResponse](other, s.next()).ErrorCode, kerr.InvalidFetchSessionEpoch)
		s.epoch = -1
		ask[*kmsg.FetchResponse](other, s.next())
		if listed := s.answer(waiting); len(listed) > 0 || time.Since(began) > 0 {
			t.Errorf("the poll of the closed session listed %d partitions after %v", len(listed), time.Since(began))
		}
	})
}

func TestLongTopicNamesCountAgainstTheSessionCache(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		s := testSession{testClient: c.dial(1)}
		request := s.next(fromStart(5000)...)
		request.Topics[0].Topic = strings.Repeat("n", 30_000)
		if listed := s.ask(request); len(listed) != 5000 || s.id != 0 {
			t.Errorf("got %d partitions, in session %d", len(listed), s.id)
		}
	})
}

// BenchmarkIdleFetch times one round trip, on a network in memory, of a consumer
// whose partitions have nothing new.
func BenchmarkIdleFetch(b *testing.B) {
	for _, partitions := range []int32{1, 10_000} {
		for _, incremental := range []bool{true, false} {
			b.Run(fmt.Sprintf("partitions=%d/session=%v", partitions, incremental), func(b *testing.B) {
				client, request := idleConsumer(b, partitions)
				if incremental {
					request.SessionEpoch = 0
					request.SessionID, request.Topics = exchange(b, client, request).(*kmsg.FetchResponse).SessionID, nil
				}
				b.ReportAllocs()
				for b.Loop() {
					if incremental {
						request.SessionEpoch++
					}
					if response := exchange(b, client, request).(*kmsg.FetchResponse); response.ErrorCode != 0 || incremental != (len(response.Topics) == 0) {
						b.Fatalf("error %d, with %d topics", response.ErrorCode, len(response.Topics))
					}
				}
			})
		}
	}
}

func idleConsumer(b *testing.B, partitions int32) (testClient, *kmsg.FetchRequest) {
	network := memnet.New()
	listener, err := network.Listen("node", "node:9092")
	if err != nil {
		b.Fatal(err)
	}
	node, err := splav.Start(b.Context(), splav.Config{
		NodeID: 1, DataDir: "/data", Logger: slog.New(slog.DiscardHandler), FS: crashfs.New(crashfs.Plan{}), Listener: listener,
	})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { node.Close() })
	socket, err := network.Dialer("client")(b.Context(), "node:9092")
	if err != nil {
		b.Fatal(err)
	}
	client, request := testClient{Conn: socket}, fetchRequest("t", 0)
	exchange(b, client, &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: partitions, ReplicationFactor: 1}}})
	request.Topics[0].Partitions = fromStart(partitions)
	return client, request
}

func exchange(b *testing.B, client testClient, request kmsg.Request) kmsg.Response {
	if _, err := client.Write(kmsg.NewRequestFormatter().AppendRequest(nil, request, 0)); err != nil {
		b.Fatal(err)
	}
	response, err := client.receive(request)
	if err != nil {
		b.Fatal(err)
	}
	return response
}

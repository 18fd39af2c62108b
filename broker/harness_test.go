package broker_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav"
	"splav/disk/crashfs"
	"splav/protocol"
	"splav/replication/memnet"
)

// testCluster is whole nodes, numbered from 1, on a network and disks in memory.
type testCluster struct {
	t       *testing.T
	network *memnet.Network
	size    int32
}

func withCluster(t *testing.T, size int32, test func(*testing.T, *testCluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &testCluster{t: t, network: memnet.New(), size: size}
		peers := map[int32]string{}
		for id := int32(1); id <= size && size > 1; id++ {
			peers[id] = hostOf(id) + ":9093"
		}
		var starting sync.WaitGroup
		for id := int32(1); id <= size; id++ {
			config := splav.Config{
				NodeID: id, DataDir: "/data", Peers: peers, Logger: slog.New(slog.DiscardHandler),
				FS: crashfs.New(crashfs.Plan{}), Listener: c.listen(id, ":9092"), Dial: c.network.Dialer(hostOf(id)),
				Settings: map[string]string{"offsets.topic.num.partitions": "1"},
			}
			if size > 1 {
				config.PeerListener = c.listen(id, ":9093")
			}
			starting.Go(func() {
				node, err := splav.Start(t.Context(), config)
				if err != nil {
					t.Error(err)
					return
				}
				t.Cleanup(func() { node.Close() })
			})
		}
		if starting.Wait(); !t.Failed() {
			test(t, c)
		}
	})
}

func hostOf(id int32) string { return fmt.Sprint("node", id) }

func (c *testCluster) listen(id int32, port string) net.Listener {
	listener, err := c.network.Listen(hostOf(id), hostOf(id)+port)
	if err != nil {
		c.t.Fatal(err)
	}
	return listener
}

// isolate cuts a node off from its peers, but not from clients.
func (c *testCluster) isolate(id int32) {
	for other := int32(1); other <= c.size; other++ {
		if other != id {
			c.network.Block(hostOf(id), hostOf(other))
			c.network.Block(hostOf(other), hostOf(id))
		}
	}
}

func (c *testCluster) eventually(what string, holds func() bool) {
	c.t.Helper()
	for began := time.Now(); !holds(); <-time.After(50 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			c.t.Fatalf("never happened: %s", what)
		}
	}
}

type testClient struct {
	net.Conn
	t *testing.T
}

func (c *testCluster) dial(id int32) testClient {
	c.t.Helper()
	socket, err := c.network.Dialer("client")(c.t.Context(), hostOf(id)+":9092")
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { socket.Close() })
	return testClient{socket, c.t}
}

// send writes the requests at once, so that all are in flight together.
func (c testClient) send(requests ...kmsg.Request) {
	c.t.Helper()
	var frames []byte
	for _, request := range requests {
		frames = append(frames, kmsg.NewRequestFormatter().AppendRequest(nil, request, 0)...)
	}
	if _, err := c.Write(frames); err != nil {
		c.t.Fatal(err)
	}
}

func (c testClient) receive(request kmsg.Request) (kmsg.Response, error) {
	var header struct{ Size, CorrelationID int32 }
	if err := binary.Read(c, binary.BigEndian, &header); err != nil {
		return nil, err
	}
	body := make([]byte, header.Size-4)
	if _, err := io.ReadFull(c, body); err != nil {
		return nil, err
	}
	response := request.ResponseKind()
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	return response, response.ReadFrom(body)
}

func answer[Response kmsg.Response](c testClient, request kmsg.Request) Response {
	c.t.Helper()
	response, err := c.receive(request)
	if err != nil {
		c.t.Fatalf("%s v%d: %v", kmsg.NameForKey(request.Key()), request.GetVersion(), err)
	}
	return response.(Response)
}

func ask[Response kmsg.Response](c testClient, request kmsg.Request) Response {
	c.t.Helper()
	c.send(request)
	return answer[Response](c, request)
}

// createTopic makes a topic of one partition, led by node 1 and kept on all.
func (c *testCluster) createTopic(name string, configs ...kmsg.CreateTopicsRequestTopicConfig) {
	c.t.Helper()
	request := &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic: name, NumPartitions: -1, ReplicationFactor: -1, Configs: configs,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{1, 2, 3}[:c.size]}},
	}}}
	expect(c.t, "creating "+name, ask[*kmsg.CreateTopicsResponse](c.dial(1), request).Topics[0].ErrorCode, nil)
}

func (c testClient) metadata(topic string) *kmsg.MetadataResponse {
	c.t.Helper()
	return ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}})
}

// batchOf is one record, from an idempotent producer unless that is protocol.NoProducer.
func batchOf(producer int64, sequence int32, value string) []byte {
	var batch kmsg.RecordBatch
	if err := batch.ReadFrom(protocol.NewBatch([]protocol.Record{{Timestamp: time.Now().UnixMilli(), Value: []byte(value)}})); err != nil {
		panic(err)
	}
	if producer != protocol.NoProducer {
		batch.ProducerID, batch.ProducerEpoch, batch.FirstSequence = producer, 0, sequence
	}
	const checkedFrom = 21
	batch.CRC = int32(crc32.Checksum(batch.AppendTo(nil)[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)))
	return batch.AppendTo(nil)
}

func plainBatch(value string) []byte { return batchOf(protocol.NoProducer, 0, value) }

func corrupted(batch []byte) []byte {
	batch = bytes.Clone(batch)
	batch[len(batch)-2] ^= 1
	return batch
}

func produceRequest(topic string, batch []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 12, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}
}

// produce sends each batch in a request of its own, all in flight together.
func (c testClient) produce(topic string, batches ...[]byte) (answers []kmsg.ProduceResponseTopicPartition) {
	c.t.Helper()
	var requests []kmsg.Request
	for _, batch := range batches {
		requests = append(requests, produceRequest(topic, batch))
	}
	c.send(requests...)
	for _, request := range requests {
		answers = append(answers, answer[*kmsg.ProduceResponse](c, request).Topics[0].Partitions[0])
	}
	return answers
}

func fetchRequest(topic string, offset int64) *kmsg.FetchRequest {
	request, asked := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	asked.FetchOffset, asked.PartitionMaxBytes = offset, 1<<20
	request.Version, request.MinBytes = 12, 1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	return request
}

func (c testClient) fetch(request *kmsg.FetchRequest) kmsg.FetchResponseTopicPartition {
	c.t.Helper()
	return ask[*kmsg.FetchResponse](c, request).Topics[0].Partitions[0]
}

// valuesIn joins the values of fetched records.
func valuesIn(t *testing.T, fetched kmsg.FetchResponseTopicPartition) (values string) {
	t.Helper()
	expect(t, "the fetch", fetched.ErrorCode, nil)
	for rest := fetched.RecordBatches; len(rest) > 0; {
		batch, after, err := protocol.NextBatch(rest)
		if err == nil {
			err = batch.Records(func(record protocol.Record) error { values += string(record.Value); return nil })
		}
		if rest = after; err != nil {
			t.Fatal(err)
		}
	}
	return values
}

func (c testClient) expectValues(topic, want string) {
	c.t.Helper()
	if got := valuesIn(c.t, c.fetch(fetchRequest(topic, 0))); got != want {
		c.t.Errorf("%s holds %q; want %q", topic, got, want)
	}
}

func expect(t *testing.T, what string, code int16, want *kerr.Error) {
	t.Helper()
	if got := kerr.TypedErrorForCode(code); got != want {
		t.Fatalf("%s: got %v; want %v", what, got, want)
	}
}

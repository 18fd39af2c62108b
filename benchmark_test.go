package splav_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/splavtest"
)

// These follow a request from a client's socket to the disk of one node, and back.

func benchmarkClient(b *testing.B, address string, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(address), kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic("bench"),
		kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(client.Close)
	return client
}

func produceOne(b *testing.B, client *kgo.Client, value []byte) {
	if err := client.ProduceSync(b.Context(), &kgo.Record{Value: value}).FirstErr(); err != nil {
		b.Fatal(err)
	}
}

func BenchmarkProduce(b *testing.B) {
	for _, bytes := range []int{200, 16_000, 900_000} {
		b.Run(fmt.Sprint(bytes, "B"), func(b *testing.B) {
			client, value := benchmarkClient(b, splavtest.Start(b).Address()), make([]byte, bytes)
			produceOne(b, client, value)
			b.SetBytes(int64(bytes))
			b.ReportAllocs()
			for b.Loop() {
				produceOne(b, client, value)
			}
		})
	}
}

func BenchmarkProduceToConsume(b *testing.B) {
	address, value := splavtest.Start(b).Address(), make([]byte, 1024)
	producer, consumer := benchmarkClient(b, address), benchmarkClient(b, address, kgo.ConsumeTopics("bench"))
	pass := func() {
		produceOne(b, producer, value)
		if fetched := consumer.PollFetches(b.Context()); fetched.NumRecords() != 1 {
			b.Fatalf("fetched %d records: %v", fetched.NumRecords(), fetched.Err())
		}
	}
	pass()
	b.ReportAllocs()
	for b.Loop() {
		pass()
	}
}

func BenchmarkCommitOffset(b *testing.B) {
	client := benchmarkClient(b, splavtest.Start(b).Address())
	produceOne(b, client, nil)
	admin, offsets := kadm.NewClient(client), kadm.Offsets{}
	offsets.AddOffset("bench", 0, 1, -1)
	b.ReportAllocs()
	for b.Loop() {
		if err := admin.CommitAllOffsets(b.Context(), "group", offsets); err != nil {
			b.Fatal(err)
		}
	}
}

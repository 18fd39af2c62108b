package splav_test

import (
	"context"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"splav"
)

// A program runs a node inside itself, and talks to it with any Kafka client.
func ExampleStart() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "splav-example-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	node, err := splav.Start(ctx, splav.Config{DataDir: dir, Listen: "127.0.0.1:0"})
	if err != nil {
		panic(err)
	}
	defer node.Close()

	client, err := kgo.NewClient(kgo.SeedBrokers(node.Address()), kgo.AllowAutoTopicCreation(), kgo.ConsumeTopics("greetings"))
	if err != nil {
		panic(err)
	}
	defer client.Close()
	if err := client.ProduceSync(ctx, &kgo.Record{Topic: "greetings", Value: []byte("hello")}).FirstErr(); err != nil {
		panic(err)
	}
	for _, record := range client.PollFetches(ctx).Records() {
		fmt.Println(record.Offset, string(record.Value))
	}
	// Output: 0 hello
}

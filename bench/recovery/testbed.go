package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/bench/launch"
)

const (
	topic = "recovery"
	// backoff is the least that franz-go allows between metadata requests.
	backoff     = 10 * time.Millisecond
	waitTimeout = 2 * time.Minute
)

// testbed is a cluster with one topic, which has a replica on every node and a record in every partition.
type testbed struct {
	*launch.Cluster
	ctx        context.Context
	partitions int32
	client     *kgo.Client
}

func (s *suite) withTestbed(ctx context.Context, nodes int, partitions int32, measure func(*testbed) error) (err error) {
	dir := filepath.Join(s.dir, "cluster")
	defer os.RemoveAll(dir)
	b := &testbed{ctx: ctx, partitions: partitions}
	if b.Cluster, err = launch.Splav(ctx, launch.Options{Binary: s.binary, Dir: dir, Nodes: nodes}); err != nil {
		return err
	}
	defer b.Close()
	if b.client, err = b.newClient(); err != nil {
		return err
	}
	defer b.client.Close()
	if _, err = kadm.NewClient(b.client).CreateTopic(ctx, partitions, int16(nodes), nil, topic); err == nil {
		err = b.write(int64(partitions), 100)
	}
	if err == nil {
		err = measure(b)
	}
	if err != nil {
		for _, node := range b.Nodes() {
			err = fmt.Errorf("%w\nnode %d:\n%s", err, node.ID(), node.LogTail())
		}
	}
	return err
}

func (b *testbed) newClient() (*kgo.Client, error) {
	return kgo.NewClient(kgo.SeedBrokers(b.Brokers()...), kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedBytes(64<<20), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(backoff), kgo.RetryBackoffFn(func(int) time.Duration { return backoff }))
}

// write stores records in the partitions in turn.
func (b *testbed) write(records int64, valueBytes int) error {
	failure := kgo.AbortingFirstErrPromise(b.client)
	value := make([]byte, valueBytes)
	for i := range records {
		b.client.Produce(b.ctx, &kgo.Record{Partition: int32(i % int64(b.partitions)), Value: value}, failure.Promise())
	}
	return failure.Err()
}

// settle waits until every replica is in sync and the preferred ones lead.
func (b *testbed) settle() (details kadm.TopicDetail, err error) {
	for deadline := time.Now().Add(waitTimeout); time.Now().Before(deadline) && b.ctx.Err() == nil; time.Sleep(10 * backoff) {
		var topics kadm.TopicDetails
		topics, err = kadm.NewClient(b.client).ListTopics(b.ctx, topic)
		details = topics[topic]
		for _, p := range details.Partitions {
			if len(p.ISR) < len(p.Replicas) || p.Leader != p.Replicas[0] {
				err = fmt.Errorf("partition %d has leader %d and ISR %v", p.Partition, p.Leader, p.ISR)
			}
		}
		if err == nil && len(details.Partitions) > 0 {
			return details, nil
		}
	}
	return details, errors.Join(errors.New("the cluster did not settle"), err, b.ctx.Err())
}

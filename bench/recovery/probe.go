package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

// probeInterval is the pause between one node's writes, and so the resolution of a measurement.
const probeInterval = 2 * time.Millisecond

// probe is a producer with no back-off and no time-out of its own to wait for: it
// offers each write of one partition to every node, and the leader takes it. A
// stock client would add its own delays, such as its request time-out after a hang.
type probe struct {
	stop    func()
	mu      sync.Mutex
	lastAck time.Time
	longest time.Duration
}

func (b *testbed) startProbe(topicID [16]byte, partition int32) (*probe, error) {
	client, err := b.newClient()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(b.ctx)
	var writers sync.WaitGroup
	p := &probe{stop: func() { cancel(); client.Close(); writers.Wait() }}
	for _, node := range client.SeedBrokers() {
		writers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(probeInterval) {
				if offer(ctx, node, topicID, partition) == nil {
					p.acknowledged(time.Now())
				}
			}
		})
	}
	return p, nil
}

func offer(ctx context.Context, node *kgo.Broker, topicID [16]byte, partition int32) error {
	batch := protocol.NewBatch([]protocol.Record{{Timestamp: time.Now().UnixMilli(), Value: make([]byte, 100)}})
	request := kmsg.NewPtrProduceRequest() // the client fills in acks=all
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic: topic, TopicID: topicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}},
	}}
	response, err := request.RequestWith(ctx, node)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

func (p *probe) acknowledged(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.lastAck.IsZero() {
		p.longest = max(p.longest, now.Sub(p.lastAck))
	}
	p.lastAck = now
}

// longestPause waits for an acknowledgement after until, and returns the longest
// time between two since the last call.
func (p *probe) longestPause(ctx context.Context, until time.Time) (time.Duration, error) {
	for ; ctx.Err() == nil && time.Since(until) < waitTimeout; time.Sleep(probeInterval) {
		p.mu.Lock()
		longest, done := p.longest, p.lastAck.After(until)
		if done {
			p.longest = 0
		}
		p.mu.Unlock()
		if done {
			return longest, nil
		}
	}
	return 0, errors.Join(errors.New("no write was acknowledged"), ctx.Err())
}

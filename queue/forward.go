package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"google.golang.org/protobuf/proto"

	"splav/cluster"
	"splav/protocol"
	"splav/queue/queuepb"
	"splav/replication"
)

const (
	method = "queue"
	// askTimeout outlasts a failover.
	askTimeout = 15 * time.Second
	// askPause is the longest wait for news of another leader before asking again.
	askPause = 100 * time.Millisecond
)

// ask has a partition's leader serve a request. It asks again only after a refusal
// that did nothing, so REQUEST_TIMED_OUT leaves the outcome open.
func (e *Engine) ask(ctx context.Context, topic *cluster.Topic, index int32, group string, request *queuepb.Request) (*queuepb.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	request.TopicId, request.Partition, request.Group = topic.ID[:], index, []byte(group)
	for {
		changed := e.cluster.Changed()
		current := e.cluster.Image().TopicByID(topic.ID) // the partition may have moved
		if current == nil || index < 0 || int(index) >= len(current.Partitions) {
			return nil, fmt.Errorf("%w: %s has no partition %d", kerr.UnknownTopicOrPartition, topic.Name, index)
		}
		reply, err := e.askNode(ctx, e.cluster.Leadership(current.Partitions[index]).Leader, request)
		if !isMisdirected(err) || !e.pause(ctx, changed) {
			return reply, err
		}
	}
}

func isMisdirected(err error) bool {
	return errors.Is(err, kerr.NotLeaderForPartition) || errors.Is(err, kerr.FencedLeaderEpoch)
}

// pause reports whether it is worth going on.
func (e *Engine) pause(ctx context.Context, changed <-chan struct{}) bool {
	select {
	case <-changed:
	case <-time.After(askPause):
	case <-ctx.Done():
	case <-e.running.Done():
	}
	return ctx.Err() == nil && e.running.Err() == nil
}

func (e *Engine) askNode(ctx context.Context, node int32, request *queuepb.Request) (*queuepb.Reply, error) {
	switch node {
	case replication.NoLeader:
		return nil, fmt.Errorf("%w: the partition has no leader", kerr.NotLeaderForPartition)
	case e.cluster.Self():
		return e.serve(ctx, request)
	}
	encoded, err := proto.Marshal(request)
	if err == nil {
		encoded, err = e.host.Call(ctx, node, method, encoded)
	}
	reply := new(queuepb.Reply)
	if err == nil {
		err = proto.Unmarshal(encoded, reply)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", kerr.RequestTimedOut, err)
	}
	return reply, errorOf(reply.Failure)
}

func (e *Engine) serveEncoded(ctx context.Context, encoded []byte) ([]byte, error) {
	request := new(queuepb.Request)
	if err := proto.Unmarshal(encoded, request); err != nil {
		return nil, err
	}
	reply, err := e.serve(ctx, request)
	if err != nil {
		reply = &queuepb.Reply{Failure: failureOf(err)}
	}
	return proto.Marshal(reply)
}

func failureOf(err error) *queuepb.Failure {
	if err == nil {
		return nil
	}
	return &queuepb.Failure{Code: int32(protocol.ErrorCode(err)), Message: []byte(*protocol.ErrorMessage(err))}
}

func errorOf(failure *queuepb.Failure) error {
	if failure == nil {
		return nil
	}
	return fmt.Errorf("%w: %s", kerr.ErrorForCode(int16(failure.Code)), failure.Message)
}

// Progress reports on a group in any partition.
func (e *Engine) Progress(ctx context.Context, group string, topic *cluster.Topic, index int32) (Progress, error) {
	reply, err := e.ask(ctx, topic, index, group, &queuepb.Request{Kind: &queuepb.Request_Progress{}})
	if err != nil {
		return Progress{Start: -1, Lag: -1, LeaderEpoch: -1}, err
	}
	return Progress{Start: reply.Counts.Start, Lag: reply.Counts.Unsettled, LeaderEpoch: reply.Counts.LeaderEpoch}, nil
}

// ResetOffset starts a group afresh in any partition: every job from the offset on runs
// again, with all its attempts. An offset outside the log stands for its nearer end.
func (e *Engine) ResetOffset(ctx context.Context, group string, topic *cluster.Topic, index int32, offset int64) error {
	_, err := e.ask(ctx, topic, index, group, &queuepb.Request{Kind: &queuepb.Request_ResetTo{ResetTo: offset}})
	return err
}

// DeleteOffset forgets a group in any partition.
func (e *Engine) DeleteOffset(ctx context.Context, group string, topic *cluster.Topic, index int32) error {
	_, err := e.ask(ctx, topic, index, group, &queuepb.Request{Kind: &queuepb.Request_Delete{}})
	return err
}

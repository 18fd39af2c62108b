package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster"
	"splav/queue/queuepb"
)

// Limits of one Receive, and of the receipts in one Settle.
const (
	MaxReceive     = 1000
	MaxReceiveWait = 50 * time.Second

	// receiverPrefix keeps a receipt from naming a share group's member.
	receiverPrefix = "receipt:"
	// awaitAtMost bounds how long a poll misses partitions that were added.
	awaitAtMost = 10 * time.Second
)

// Receive locks up to most jobs, and waits up to wait for the first.
func (e *Engine) Receive(ctx context.Context, name string, most int, wait time.Duration) ([]Job, error) {
	if most < 1 || most > MaxReceive || wait < 0 || wait > MaxReceiveWait {
		return nil, fmt.Errorf("%w: a receive takes 1 to %d jobs, and waits at most %v", kerr.InvalidRequest, MaxReceive, MaxReceiveWait)
	}
	polling, stop := context.WithTimeout(ctx, wait)
	defer stop()
	// A failover is worth waiting out even for one who would not wait for jobs.
	patient, cancel := context.WithTimeout(ctx, wait+askTimeout)
	defer cancel()
	for {
		changed := e.cluster.Changed()
		topic, err := e.queue(name)
		if err != nil {
			return nil, err
		}
		leaders := e.leadersOf(topic)
		jobs, answered, err := e.receiveFrom(patient, topic, leaders, most)
		switch {
		case len(jobs) > 0, answered && polling.Err() != nil:
			return jobs, nil
		case err != nil && !isMisdirected(err) && !errors.Is(err, kerr.RequestTimedOut):
			return nil, err
		case err == nil:
			e.awaitJobs(polling, topic, leaders)
		case !e.pause(patient, changed):
			return nil, err
		}
		if ctx.Err() != nil {
			return nil, timedOut(ctx)
		}
	}
}

// leader is a node, and the partitions of a queue that it leads.
type leader struct {
	node       int32
	partitions []int32
}

// leadersOf starts at another partition each time.
func (e *Engine) leadersOf(topic *cluster.Topic) (leaders []leader) {
	count, turn, places := uint32(len(topic.Partitions)), e.turn.Add(1), map[int32]int{}
	for i := range count {
		index := (turn + i) % count
		node := e.cluster.Leadership(topic.Partitions[index]).Leader
		if _, known := places[node]; !known {
			places[node], leaders = len(leaders), append(leaders, leader{node: node})
		}
		leaders[places[node]].partitions = append(leaders[places[node]].partitions, int32(index))
	}
	return leaders
}

// receiveFrom stops at the first node with jobs, whose locks are running by then.
func (e *Engine) receiveFrom(ctx context.Context, topic *cluster.Topic, leaders []leader, most int) (jobs []Job, answered bool, failure error) {
	secret := rand.Text()
	for _, l := range leaders {
		reply, err := e.askNode(ctx, l.node, &queuepb.Request{TopicId: topic.ID[:], Group: []byte(topic.Name), Kind: &queuepb.Request_Receive{
			Receive: &queuepb.Receive{Partitions: l.partitions, Member: receiverPrefix + secret, Most: int32(most)},
		}})
		if err != nil {
			failure = err
			continue
		}
		for _, received := range reply.Jobs {
			job := jobOf(received)
			job.Receipt = job.ID.String() + "." + secret
			jobs = append(jobs, job)
		}
		if answered = true; len(jobs) > 0 {
			break
		}
	}
	return jobs, answered, failure
}

// awaitJobs returns when any of the leaders has news.
func (e *Engine) awaitJobs(ctx context.Context, topic *cluster.Topic, leaders []leader) {
	ctx, cancel := context.WithTimeout(ctx, awaitAtMost)
	defer cancel()
	var polls sync.WaitGroup
	for _, l := range leaders {
		polls.Go(func() {
			defer cancel()
			_, _ = e.askNode(ctx, l.node, &queuepb.Request{ // the next receive meets an error that lasts
				TopicId: topic.ID[:], Group: []byte(topic.Name), Kind: &queuepb.Request_Await{Await: &queuepb.Await{Partitions: l.partitions}},
			})
		})
	}
	polls.Wait()
}

// Settle gives received jobs the outcome of an Ack, whose offsets do not count. It
// returns an error or nil for each receipt.
func (e *Engine) Settle(ctx context.Context, name string, receipts []string, ack Ack) []error {
	topic, err := e.queue(name)
	if err == nil && (len(receipts) > MaxReceive || ack.Outcome == Gap) {
		err = fmt.Errorf("%w: up to %d receipts are accepted, released, rejected or renewed at once", kerr.InvalidRequest, MaxReceive)
	}
	errs := make([]error, len(receipts))
	requests, asked := map[int32]*queuepb.Settle{}, map[int32][]int{}
	for i, receipt := range receipts {
		text, secret, _ := strings.Cut(strings.TrimSpace(receipt), ".")
		id, malformed := ParseJobID(text)
		if errs[i] = err; err != nil {
			continue
		}
		if malformed != nil || !isSecret(secret) || int(id.Partition) >= len(topic.Partitions) {
			errs[i] = fmt.Errorf("%w: %.100q is not a receipt of queue %s", kerr.InvalidRequest, receipt, name)
			continue
		}
		request := requests[id.Partition]
		if request == nil {
			request = &queuepb.Settle{Outcome: int32(ack.Outcome), Reason: []byte(ack.Reason[:min(len(ack.Reason), MaxReasonBytes)]), DelayNs: (*int64)(ack.Delay)}
			requests[id.Partition] = request
		}
		request.Jobs = append(request.Jobs, &queuepb.Settle_Held{Offset: id.Offset, Member: receiverPrefix + secret})
		asked[id.Partition] = append(asked[id.Partition], i)
	}
	var settles sync.WaitGroup
	for index, request := range requests {
		settles.Go(func() {
			reply, err := e.ask(ctx, topic, index, name, &queuepb.Request{Kind: &queuepb.Request_Settle{Settle: request}})
			for at, i := range asked[index] {
				if errs[i] = err; err == nil {
					errs[i] = errorOf(reply.Results[at].Failure)
				}
			}
		})
	}
	settles.Wait()
	return errs
}

// isSecret reports that text could have come from rand.Text.
func isSecret(text string) bool {
	const longest = 64
	return text != "" && len(text) <= longest && strings.Trim(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}

package queue

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/cluster"
	"splav/partition"
	"splav/queue/ledger"
	"splav/queue/ledger/ledgerpb"
	"splav/queue/queuepb"
)

// growthGrace allows for clocks that differ, and for nodes that hear late that a queue has grown.
const growthGrace = time.Hour

// router chooses the partitions for one Send.
type router struct {
	topic      *cluster.Topic
	partitions int32
	turn       uint32
	byKey      kgo.TopicPartitioner
}

func newRouter(topic *cluster.Topic, turn uint32) *router {
	return &router{topic, int32(len(topic.Partitions)), turn, kgo.StickyKeyPartitioner(nil).ForTopic(topic.Name)}
}

// route is where a job goes among so many partitions.
func (r *router) route(o *outgoing, partitions int32) int32 {
	switch {
	case o.record.Key != nil:
		return int32(r.byKey.Partition(&kgo.Record{Key: o.record.Key}, int(partitions)))
	case o.token != ledger.Token{}:
		return int32(binary.BigEndian.Uint32(o.token[:]) % uint32(partitions))
	}
	return int32(r.turn % uint32(partitions))
}

// withoutEarlier answers for the jobs whose ids are in the partitions that they went
// to before the queue grew, or may be, and returns the others.
func (e *Engine) withoutEarlier(ctx context.Context, r *router, jobs []outgoing) []outgoing {
	for _, former := range r.topic.FormerSizes {
		if time.Since(time.UnixMilli(former.UntilMs)) > e.configOf(r.topic).IDWindow+growthGrace {
			continue
		}
		moved := map[int32][]outgoing{}
		for _, o := range jobs {
			if index := r.route(&o, former.Partitions); o.token != (ledger.Token{}) && index != r.route(&o, r.partitions) {
				moved[index] = append(moved[index], o)
			}
		}
		var claims sync.WaitGroup
		for index, jobs := range moved {
			claims.Go(func() { e.claimFrom(ctx, r, index, jobs) })
		}
		claims.Wait()
		jobs = slices.DeleteFunc(jobs, func(o outgoing) bool { return o.sent.Duplicate || o.sent.Err != nil })
	}
	return jobs
}

func (e *Engine) claimFrom(ctx context.Context, r *router, index int32, jobs []outgoing) {
	claim := &queuepb.Claim{Partitions: r.partitions}
	for i := range jobs {
		claim.Tokens = append(claim.Tokens, jobs[i].token[:])
	}
	reply, err := e.ask(ctx, r.topic, index, "", &queuepb.Request{Kind: &queuepb.Request_Claim{Claim: claim}})
	for i, job := range jobs {
		if job.sent.Err = err; err == nil && reply.Results[i].Duplicate {
			*job.sent = Sent{ID: JobID{index, reply.Results[i].Offset}, Duplicate: true}
		}
	}
}

// claimIDs goes through the log, so a send by a node that has not heard of the growth is either found or refused.
func claimIDs(ctx context.Context, p *partition.Partition, claim *queuepb.Claim) ([]*queuepb.Result, error) {
	if claim.Partitions < 1 || slices.ContainsFunc(claim.Tokens, func(token []byte) bool { return len(token) != len(ledger.Token{}) }) {
		return nil, fmt.Errorf("%w: a claim of ids is malformed", kerr.InvalidRequest)
	}
	epoch, err := p.LeaderEpoch()
	if err == nil {
		err = p.ChangeJobs(ctx, epoch, &ledgerpb.Change{Kind: &ledgerpb.Change_Claim{Claim: &ledgerpb.Claim{Tokens: claim.Tokens, Partitions: claim.Partitions}}})
	}
	if err != nil {
		return nil, err
	}
	results := make([]*queuepb.Result, len(claim.Tokens))
	for i, token := range claim.Tokens {
		results[i] = new(queuepb.Result)
		results[i].Offset, results[i].Duplicate = p.Jobs().JobOf(ledger.Token(token))
	}
	return results, nil
}

package fault

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	contenders = 3
	// One heartbeat in stallOdds comes after the member's session has ended.
	stallOdds = 20
)

// consumerProtocol reads a topic under KIP-848. Beside that, members that speak
// the protocol by hand check that no partition has two owners who can commit.
func consumerProtocol(ctx context.Context, t *Trial) error {
	topic := &Topic{Name: t.Name("shared"), Partitions: 3}
	if err := t.CreateTopic(ctx, t.admin, topic); err != nil {
		return err
	}
	if err := errors.Join(t.ProduceInOrder(ctx, "feeder", topic), t.ConsumeAsGroup(ctx, t.Name("consumer"), topic, kgo.ServerSideBalancer())); err != nil {
		return err
	}
	t.Expect("partitions granted")
	owners := &ownership{holders: map[int32]*contender{}}
	for i := range contenders {
		t.GoWrite(fmt.Sprint("contender ", i), func(ctx context.Context, random *rand.Rand) error {
			client := t.NewClient()
			defer client.Close()
			for life := 0; t.Busy.Err() == nil; life++ {
				c := &contender{
					ownership: owners, trial: t, client: client, topic: topic, group: t.Name("contended"),
					id: fmt.Sprint(i, "/", life), held: map[int32]time.Duration{}, doubtSince: never,
				}
				if err := c.live(ctx, random); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return nil
}

const never = time.Duration(1<<63 - 1)

// ownership is who was last given each partition and has not let go of it.
type ownership struct {
	mu      sync.Mutex
	holders map[int32]*contender
	clashes []clash
}

// clash is two members having one partition. One of them must have been evicted by then.
type clash struct {
	partition     int32
	at            time.Duration
	first, second *contender
}

// contender is one membership, from its join until it leaves or is refused.
type contender struct {
	*ownership
	trial       *Trial
	client      *Client
	topic       *Topic
	group, id   string
	coordinator int32 // zero if unknown
	epoch       int32

	// The rest is under ownership.mu.
	held map[int32]time.Duration // since when
	// doubtSince is its first unanswered heartbeat. That may arrive at any time, and
	// pass for the release of a partition that was granted after it was sent.
	doubtSince time.Duration
	// memberAt is when it sent its last commit that was acknowledged.
	memberAt time.Duration
}

func (c *contender) live(ctx context.Context, random *rand.Rand) error {
	for end := c.trial.Now() + upTo(random, 2*meanVisit); c.trial.Now() < end && c.trial.Rest(random, 2); {
		if c.coordinator == 0 {
			asking, cancel := context.WithTimeout(ctx, requestTimeout)
			c.coordinator, _ = c.client.coordinator(asking, c.group)
			if cancel(); c.coordinator == 0 {
				continue
			}
		}
		if random.IntN(stallOdds) == 0 && !sleep(c.trial.Busy, sessionTimeout+upTo(random, sessionTimeout)) {
			break
		}
		if err := c.probe(ctx); err != nil {
			return err
		}
		if !c.beat(ctx) {
			c.trial.Count("members evicted or fenced", 1)
			break
		}
	}
	if c.take(nil, c.trial.Now()); c.coordinator != 0 {
		c.epoch = -1
		c.beat(ctx)
	}
	return nil
}

// beat says all that the member knows, and reports whether it still is one.
func (c *contender) beat(ctx context.Context) bool {
	request := &kmsg.ConsumerGroupHeartbeatRequest{
		Group: c.group, MemberID: c.id, MemberEpoch: c.epoch, RebalanceTimeoutMillis: int32(sessionTimeout.Milliseconds()),
		SubscribedTopicNames: []string{c.topic.Name}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	for index := range c.held {
		request.Topics = append(request.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: c.topic.ID, Partitions: []int32{index}})
	}
	sent := c.trial.Now()
	response, err := request.RequestWith(ctx, c.client.Node(c.coordinator))
	if err != nil {
		c.mu.Lock()
		c.doubtSince = min(c.doubtSince, sent)
		c.mu.Unlock()
	} else {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	switch outcomeOf(err, kerr.UnknownMemberID, kerr.FencedMemberEpoch) {
	case Refused:
		return false
	case Unknown:
		c.coordinator = 0
	case Acknowledged:
		if c.epoch = response.MemberEpoch; response.Assignment != nil {
			c.take(response.Assignment.Topics, c.trial.Now())
		}
	}
	return true
}

// take makes an assignment all that the member holds.
func (c *contender) take(assignment []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic, now time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.held
	c.held = map[int32]time.Duration{}
	for _, topic := range assignment {
		for _, index := range topic.Partitions {
			if since, kept := before[index]; kept {
				c.held[index] = since
				continue
			}
			c.trial.Count("partitions granted", 1)
			c.held[index] = now
			if other := c.holders[index]; other != nil && other != c {
				if since, holds := other.held[index]; holds && since < other.doubtSince {
					c.clashes = append(c.clashes, clash{index, now, c, other})
					c.trial.Count("partitions taken from evicted members", 1)
				}
			}
			c.holders[index] = c
		}
	}
}

// probe commits, which unlike a heartbeat only the true coordinator can acknowledge.
func (c *contender) probe(ctx context.Context) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.MemberID, request.Generation = c.group, c.id, c.epoch
	request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: c.topic.Name, TopicID: c.topic.ID, Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, 1)}}
	sent := c.trial.Now()
	response, err := request.RequestWith(ctx, c.client.Node(c.coordinator))
	if err != nil || response.Topics[0].Partitions[0].ErrorCode != 0 {
		return nil // Its heartbeat will learn why.
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.memberAt = sent
	for _, x := range c.clashes {
		if x.first.memberAt > x.at && x.second.memberAt > x.at {
			return fmt.Errorf("at %v members %s and %s both had partition %d, and both committed later", x.at, x.first.id, x.second.id, x.partition)
		}
	}
	return nil
}

package fault

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	sessionTimeout = 2 * time.Second
	// meanVisit is how long the member that comes and goes stays.
	meanVisit = 3 * time.Second
)

// commitRefusals are the errors that promise that nothing was committed.
var commitRefusals = []*kerr.Error{
	kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.RebalanceInProgress, kerr.StaleMemberEpoch, kerr.CoordinatorLoadInProgress,
}

// ConsumeAsGroup starts one member that stays and one that comes and goes, and
// asks every node for the offsets they commit. The group must not skip a record.
func (t *Trial) ConsumeAsGroup(ctx context.Context, group string, topic *Topic, options ...kgo.Opt) error {
	// This creates the offsets topic.
	if err := Retry(ctx, func() error { _, err := t.admin.coordinator(ctx, group); return err }); err != nil {
		return err
	}
	reader := Reader{Partition: Partition{Topic: topic}, Name: "a group", Rereads: true}
	join := func(name string) *member {
		client := t.newConsumer(topic, append([]kgo.Opt{
			kgo.ConsumerGroup(group), kgo.DisableAutoCommit(),
			kgo.SessionTimeout(sessionTimeout), kgo.RebalanceTimeout(sessionTimeout), kgo.HeartbeatInterval(sessionTimeout / 8),
		}, options...)...)
		return &member{trial: t, client: client, group: group, name: name, reader: reader}
	}
	t.Expect("reads by "+reader.Name, "commits acknowledged")
	t.GoRead(group+" resident", func(ctx context.Context, random *rand.Rand) error {
		m := join("resident")
		defer m.client.Close()
		if err := m.consume(ctx, t.Written, random); err != nil {
			return err
		}
		for !t.hasReadTopic(reader) {
			round, cancel := context.WithTimeout(ctx, retryPause)
			err := m.consume(ctx, round, random)
			if cancel(); err != nil || ctx.Err() != nil {
				return errors.Join(errors.New("never reached the last acknowledged record"), err)
			}
		}
		return nil
	})
	t.GoWrite(group+" visitor", func(ctx context.Context, random *rand.Rand) (err error) {
		for visits := 0; err == nil && sleep(t.Busy, upTo(random, meanVisit)); visits++ {
			m := join(fmt.Sprint("visitor", visits))
			visit, leave := context.WithTimeout(t.Busy, upTo(random, 2*meanVisit))
			err = m.consume(ctx, visit, random)
			leave()
			m.client.Close()
		}
		return err
	})
	t.pollCommits(group, topic)
	return nil
}

type member struct {
	trial       *Trial
	client      *Client
	group, name string
	reader      Reader
	coordinator int32 // zero if unknown
	commits     int
}

func (m *member) consume(ctx, until context.Context, random *rand.Rand) error {
	for until.Err() == nil {
		next, err := m.trial.poll(until, m.client, m.reader)
		if err != nil {
			return err
		}
		if len(next) > 0 {
			m.commit(ctx, next)
		}
		m.trial.Rest(random, 2)
	}
	return nil
}

// commit bypasses the client's retries: the checker must know of every attempt.
func (m *member) commit(ctx context.Context, offsets map[int32]int64) {
	t, topic := m.trial, m.reader.Topic
	if m.coordinator == 0 {
		asking, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if m.coordinator, _ = m.client.coordinator(asking, m.group); m.coordinator == 0 {
			return
		}
	}
	m.commits++
	token, request := fmt.Sprintf("%s/%d", m.name, m.commits), kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.Topics = m.group, []kmsg.OffsetCommitRequestTopic{{Topic: topic.Name, TopicID: topic.ID}}
	request.MemberID, request.Generation = m.client.GroupMetadata()
	for index, offset := range offsets {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions,
			kmsg.OffsetCommitRequestTopicPartition{Partition: index, Offset: offset, LeaderEpoch: unknownEpoch, Metadata: &token})
	}
	begin := t.Now()
	response, err := request.RequestWith(ctx, m.client.Node(m.coordinator))
	for i, sent := range request.Topics[0].Partitions {
		c := Commit{Position: Position{m.group, Partition{topic, sent.Partition}}, Span: Span{begin, t.Now()}, Token: token, Offset: sent.Offset}
		if err == nil {
			c.Outcome = outcomeOf(kerr.ErrorForCode(response.Topics[0].Partitions[i].ErrorCode), commitRefusals...)
		}
		if c.Outcome == Unknown {
			m.coordinator = 0
		}
		t.AddCommit(c)
		t.Count("commits "+c.Outcome.String(), 1)
	}
}

func (c *Client) coordinator(ctx context.Context, group string) (node int32, err error) {
	request := kmsg.NewPtrFindCoordinatorRequest()
	request.CoordinatorKey = group
	response, err := request.RequestWith(ctx, c)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return 0, fmt.Errorf("finding the coordinator of %s: %w", group, err)
	}
	return response.NodeID, nil
}

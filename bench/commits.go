package bench

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// commits has the only member of each group commit a rising offset, one at a time.
func commits(ctx context.Context, t *trial) error {
	topic, err := t.newTopic(ctx, t.Partitions)
	if err != nil {
		return err
	}
	members := make([]*member, t.Clients)
	for i := range members {
		if members[i], err = t.newMember(fmt.Sprintf("%s-%d", t.prefix, i), topic); err != nil {
			return err
		}
	}
	for _, m := range members {
		if err := m.awaitAssignment(ctx); err != nil {
			return err
		}
		t.groups = append(t.groups, m.group)
	}
	const commitBytes = 200 // generous for a record in __consumer_offsets
	spent, count, err := t.runClosedLoop(ctx, int64(t.MaxMB)*megabyte/commitBytes, func(ctx context.Context, client int) error {
		return members[client].commitNext(ctx)
	})
	if err != nil {
		return err
	}
	t.reportCount(spent, count, "commits")
	for _, m := range members {
		offsets, err := t.admin.FetchOffsets(ctx, m.group)
		if err := errors.Join(err, offsets.Error()); err != nil {
			return fmt.Errorf("fetch the offsets of group %s: %w", m.group, err)
		}
		if stored, _ := offsets.Lookup(topic, 0); stored.At != m.committed {
			return fmt.Errorf("group %s committed offset %d and the cluster holds %d", m.group, m.committed, stored.At)
		}
	}
	return nil
}

type member struct {
	client       *kgo.Client
	group, topic string
	assigned     chan struct{}
	committed    int64
}

func (t *trial) newMember(group, topic string) (m *member, err error) {
	m = &member{group: group, topic: topic, assigned: make(chan struct{})}
	markAssigned := sync.OnceFunc(func() { close(m.assigned) })
	m.client, err = t.newClient(
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(),
		// Commits begin only after this, or the member could resume from a made-up offset.
		kgo.OnOffsetsFetched(func(context.Context, *kgo.Client, *kmsg.OffsetFetchResponse) error {
			markAssigned()
			return nil
		}),
	)
	return m, err
}

func (m *member) awaitAssignment(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	select {
	case <-m.assigned:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("join group %s: %w", m.group, ctx.Err())
	}
}

func (m *member) commitNext(ctx context.Context) (failure error) {
	m.committed++
	offsets := map[string]map[int32]kgo.EpochOffset{m.topic: {0: {Epoch: -1, Offset: m.committed}}}
	m.client.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
		if failure = err; err != nil {
			return
		}
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				failure = errors.Join(failure, kerr.ErrorForCode(partition.ErrorCode))
			}
		}
	})
	if failure != nil {
		return fmt.Errorf("commit in group %s: %w", m.group, failure)
	}
	return nil
}

package bench

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// newTopic creates a topic and waits until every partition can be used.
func (t *trial) newTopic(ctx context.Context, partitions int) (string, error) {
	topic, err := t.createTopic(ctx, partitions)
	if err != nil {
		return "", err
	}
	return topic, t.awaitLeaders(ctx, partitions, topic)
}

func (t *trial) createTopic(ctx context.Context, partitions int) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	// An interrupt must not leave a topic that the trial does not know it made.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stallTimeout)
	defer cancel()
	const clusterDefaultReplicas = -1
	topic := fmt.Sprintf("%s-%d", t.prefix, len(t.topics))
	if _, err := t.admin.CreateTopic(ctx, int32(partitions), clusterDefaultReplicas, nil, topic); err != nil {
		return "", fmt.Errorf("create topic %s: %w", topic, err)
	}
	t.topics = append(t.topics, topic)
	return topic, nil
}

// awaitLeaders waits until a leader answers for each of the topics' partitions.
func (t *trial) awaitLeaders(ctx context.Context, partitions int, topics ...string) error {
	began := time.Now()
	for {
		_, err := t.countStored(ctx, partitions, topics...)
		if err == nil {
			return nil
		}
		if time.Since(began) > stallTimeout {
			return fmt.Errorf("wait for the leaders of new partitions: %w", err)
		}
		// Ask less often as time passes, or the asking would slow the cluster.
		if err := sleep(ctx, 5*time.Millisecond+time.Since(began)/20); err != nil {
			return err
		}
	}
}

// countStored adds up the end offsets of the topics, which have this many partitions in all.
func (t *trial) countStored(ctx context.Context, partitions int, topics ...string) (int64, error) {
	ends, err := t.admin.ListEndOffsets(ctx, topics...)
	if err := errors.Join(err, ends.Error()); err != nil {
		return 0, err
	}
	var records int64
	listed := 0
	for _, topic := range ends {
		for _, end := range topic {
			records += end.Offset
			listed++
		}
	}
	if listed != partitions {
		return 0, fmt.Errorf("the cluster lists %d of %d partitions", listed, partitions)
	}
	return records, nil
}

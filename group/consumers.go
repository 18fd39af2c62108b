package group

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/group/classic"
	"splav/group/consumer"
)

// ConsumerHeartbeat serves a member of the consumer protocol.
func (c *Coordinator) ConsumerHeartbeat(ctx context.Context, id string, request *consumer.HeartbeatRequest) (consumer.HeartbeatResult, error) {
	var result consumer.HeartbeatResult
	if strings.TrimSpace(id) == "" {
		return result, fmt.Errorf("%w: the group id is empty", kerr.InvalidRequest)
	}
	if err := request.Prepare(&c.config.consumer); err != nil {
		return result, err
	}
	partition, err := c.partition(id)
	if err != nil {
		return result, err
	}
	err = c.decide(ctx, partition, func(t *table, step *coordinator.Step) (err error) {
		result, err = t.consumerHeartbeat(step, id, request)
		return err
	})
	return result, err
}

func (t *table) consumerHeartbeat(step *coordinator.Step, id string, request *consumer.HeartbeatRequest) (consumer.HeartbeatResult, error) {
	g, err := t.existingConsumer(id)
	if err != nil {
		if request.Epoch != consumer.JoinEpoch || t.groups[id] != nil && t.groups[id].share != nil {
			return consumer.HeartbeatResult{}, err
		}
		return t.upgrade(step, id, request)
	}
	defer t.track(step.Now, g)
	return g.consumer.ConsumerHeartbeat(step, request, t.config.memory.room())
}

// upgrade makes a consumer group for its first such member, out of the classic
// group if there is one. If the member is refused, that group goes on as it was.
func (t *table) upgrade(step *coordinator.Step, id string, request *consumer.HeartbeatRequest) (consumer.HeartbeatResult, error) {
	id = strings.Clone(id)
	written, old := len(step.Records), classic.New(id, &t.config.classic)
	if g := t.groups[id]; g != nil {
		old = g.classic
		g.eraseMembership(step)
	}
	var result consumer.HeartbeatResult
	next, err := consumer.Upgrade(step, id, &t.config.consumer, old)
	if err == nil {
		result, err = next.ConsumerHeartbeat(step, request, t.config.memory.room()+old.Bytes()-next.Bytes())
	}
	if err == nil && !fitsOneBatch(step) {
		err = fmt.Errorf("%w: group %q is a classic group too large to be upgraded while it has members", kerr.GroupIDNotFound, id)
	}
	if err != nil {
		step.Records = step.Records[:written]
		return consumer.HeartbeatResult{}, err
	}
	if old.State() != classic.Empty {
		step.Note(slog.LevelInfo, "upgraded a group to the consumer protocol", slog.String("group", id))
	}
	old.Dissolve(step)
	g := t.ensure(id)
	g.classic, g.consumer = classic.New(g.id, &t.config.classic), next
	t.track(step.Now, g)
	return result, nil
}

func fitsOneBatch(step *coordinator.Step) bool {
	bytes := 0
	for _, record := range step.Records {
		bytes += len(record.Key) + len(record.Value) + coordinator.RecordOverheadBytes
	}
	return bytes <= coordinator.MaxAtomicBytes
}

// downgradeIfJoined ends an empty consumer group that a classic member has taken over. The offsets stay.
func (g *group) downgradeIfJoined(step *coordinator.Step) {
	if g.consumer != nil && !g.classic.Idle() {
		g.consumer.Erase(step)
		g.consumer = nil
	}
}

// DescribeConsumers returns, for each id, a description or an error such as GROUP_ID_NOT_FOUND.
func (c *Coordinator) DescribeConsumers(ctx context.Context, ids []string) ([]consumer.Description, []error) {
	descriptions := make([]consumer.Description, len(ids))
	errs := c.decideEach(ctx, c.runtime.Do, ids, func(t *table, _ *coordinator.Step, i int) error {
		g, err := t.existingConsumer(ids[i])
		if err == nil {
			descriptions[i] = g.consumer.Describe()
		}
		return err
	})
	for i, id := range ids {
		if id == "" {
			_, errs[i] = c.namedPartition(id)
		}
	}
	return descriptions, errs
}

func (t *table) existingConsumer(id string) (*group, error) {
	g, err := t.existing(id)
	if err == nil && g.consumer == nil {
		return nil, fmt.Errorf("%w: group %q is not a consumer group", kerr.GroupIDNotFound, id)
	}
	return g, err
}

func (t *table) replayConsumer(rawKey, value []byte) error {
	key, known, err := consumer.ParseKey(rawKey)
	if !known || err != nil {
		return err
	}
	if g := t.groups[key.Group]; value == nil {
		if g == nil || g.consumer == nil {
			return nil
		}
		if key.OfGroup() {
			g.consumer = nil
			t.forgetIfBlank(g)
			return nil
		}
	}
	g := t.ensure(key.Group)
	if g.consumer == nil {
		g.consumer = consumer.New(g.id, &t.config.consumer)
	}
	return g.consumer.Replay(key, value)
}

package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"splav/cluster/clusterpb"
	"splav/partition"
	"splav/replication"
)

const (
	roundTimeout   = 20 * time.Second
	stallWarnAfter = time.Minute
)

var errNoSourceLeader = errors.New("the old replicas have no leader")

// mover brings partitions into one shard, while this node leads it:
//
//  1. It copies their records, throttled, until it has nearly all.
//  2. It has the source seal them, copies the rest, and adopts their state.
//  3. It asks the metadata to switch. Both shards then reconcile.
//
// It keeps nothing of its own, so any leader can go on from any point.
type mover struct {
	*Cluster
	into *replica

	// moves and rates are worked out from image.
	image *Image
	moves map[replication.GroupID][]partition.Copy // by source
	rates map[replication.GroupID]int64
	// stuckSince is zero while the moves get on.
	stuckSince time.Time
}

func (c *Cluster) keepMoving(ctx context.Context, r *replica) {
	m := &mover{Cluster: c, into: r}
	var image *Image
	due := func() bool {
		image = c.Image()
		s := image.shard(r.ID())
		if s == nil || s.incoming == 0 {
			*m = mover{Cluster: c, into: r}
			return false
		}
		return c.leadsReconciled(*s, image.version)
	}
	for ctx.Err() == nil && c.await(ctx, due) {
		m.survey(image)
		advanced, failure := m.advanceAll(ctx)
		if advanced {
			m.stuckSince = time.Time{}
			continue
		}
		if m.stuckSince = cmp.Or(m.stuckSince, time.Now()); time.Since(m.stuckSince) > stallWarnAfter {
			m.stuckSince = time.Now()
			c.logger.Warn("Partitions cannot move yet", "to_shard", r.ID(), "cause", failure)
		}
		pause(ctx, nil, retryPause)
	}
}

func (m *mover) survey(image *Image) {
	if image == m.image {
		return
	}
	m.image, m.moves, m.rates = image, map[replication.GroupID][]partition.Copy{}, map[replication.GroupID]int64{}
	limits := newThrottle(image, m.settings.Moves)
	for _, topic := range image.movingTopics() {
		for index, p := range topic.Partitions {
			if t := p.Target; t != nil && t.Shard == m.into.ID() {
				id := partition.ID{Topic: topic.ID, Index: int32(index)}
				m.moves[p.Shard] = append(m.moves[p.Shard], partition.Copy{ID: id, Stay: t.stay, Attempt: t.attempt})
				rate := limits.rate(p)
				m.rates[p.Shard] = min(cmp.Or(m.rates[p.Shard], rate), rate)
			}
		}
	}
}

// advanceAll gives each source a turn, so that one that is down holds up no other.
func (m *mover) advanceAll(ctx context.Context) (advanced bool, failure error) {
	for _, source := range slices.Sorted(maps.Keys(m.moves)) {
		began, rate := time.Now(), m.rates[source]
		if rate == 0 {
			continue // its moves ended during an earlier rest
		}
		progress, err := m.advance(ctx, source, int(min(rate/4+1, partition.MaxTransitBytes)))
		if err == nil && progress.Bytes+len(progress.Adopted)+len(progress.Spoilt) > 0 {
			advanced = true
		}
		failure = cmp.Or(err, progress.Failure, failure)
		m.rest(ctx, source, began, progress.Bytes)
	}
	return advanced, failure
}

// rest pays for what was copied. It follows the metadata, since a large batch may
// earn a long rest, during which the throttle is lifted or the move cancelled.
func (m *mover) rest(ctx context.Context, source replication.GroupID, began time.Time, bytes int) {
	for rate := m.rates[source]; ; rate = cmp.Or(m.rates[source], max(rate, int64(bytes))) {
		changed := m.Changed()
		left := time.Duration(float64(bytes)/float64(rate)*float64(time.Second)) - time.Since(began)
		if left <= 0 || m.Image() == m.image && !pause(ctx, changed, left) {
			return
		}
		m.survey(m.Image())
	}
}

func (m *mover) advance(ctx context.Context, from replication.GroupID, maxBytes int) (partition.Progress, error) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	led := m.host.Leadership(from)
	source := partition.Replica{Node: m.reachableLeader(led), Shard: from}
	if source.Node == replication.NoLeader {
		return partition.Progress{}, errNoSourceLeader
	}
	outdated := func(c partition.Copy) bool {
		return m.image.TopicByID(c.Topic).Partitions[c.Index].Target.salvages < led.Salvages()
	}
	progress, err := m.into.Receive(ctx, source, m.moves[from], outdated, maxBytes)
	// A seal that the metadata cannot follow with a switch would only stop the writers.
	if err == nil && len(progress.Close) > 0 {
		_, err = m.refresh(ctx)
	}
	if err == nil && len(progress.Close) > 0 {
		var last partition.Progress
		last, err = m.into.TakeOver(ctx, source, progress.Close)
		progress.Bytes, progress.Failure = progress.Bytes+last.Bytes, cmp.Or(last.Failure, progress.Failure)
		progress.Spoilt = append(progress.Spoilt, last.Spoilt...)
		maps.Copy(progress.Adopted, last.Adopted)
	}
	steps := stepsOf(clusterpb.MoveRequest_Step_KIND_RESTART, progress.Spoilt...)
	for _, step := range steps {
		step.Salvages = led.Salvages()
	}
	for c, epoch := range progress.Adopted {
		steps = append(steps, stepsOf(clusterpb.MoveRequest_Step_KIND_SWITCH, c)...)
		steps[len(steps)-1].Epoch = epoch
	}
	return progress, errors.Join(err, m.takeSteps(ctx, steps))
}

func stepsOf(kind clusterpb.MoveRequest_Step_Kind, copies ...partition.Copy) (steps []*clusterpb.MoveRequest_Step) {
	for _, c := range copies {
		steps = append(steps, &clusterpb.MoveRequest_Step{Kind: kind, Topic: c.Topic[:], Index: c.Index, Attempt: c.Attempt})
	}
	return steps
}

func (c *Cluster) takeSteps(ctx context.Context, steps []*clusterpb.MoveRequest_Step) error {
	if len(steps) == 0 {
		return nil
	}
	_, err := c.ask(ctx, &clusterpb.Request{Moves: &clusterpb.MoveRequest{Steps: steps}})
	return err
}

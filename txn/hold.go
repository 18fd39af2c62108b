package txn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"splav/cluster"
	"splav/coordinator"
	"splav/partition"
	"splav/txn/txnpb"
)

const holdMethod = "txn.hold"

// hold makes a table's commits wait. It lives and dies with the table, so a release
// that finds it proves that no other coordinator has decided anything meanwhile.
type hold struct {
	*ending // what a commit waits for
	token   uint64
	until   time.Time
}

func (t *table) held(now time.Time) bool { return t.hold != nil && now.Before(t.hold.until) }

// beginHold returns the commits whose markers are still on their way.
func (t *table) beginHold(token uint64, now time.Time) (committing []*ending, ok bool) {
	if t.held(now) {
		return nil, false
	}
	t.hold = &hold{&ending{done: make(chan struct{})}, token, now.Add(partition.FreezeLimit)}
	for _, x := range t.byID {
		if x.ending != nil && x.ending.marker.Commit {
			committing = append(committing, x.ending)
		}
	}
	return committing, true
}

func (t *table) endHold(token uint64, now time.Time) (intact bool) {
	if t.hold == nil || t.hold.token != token {
		return false
	}
	intact = t.held(now)
	close(t.hold.done)
	t.hold = nil
	return intact
}

// WhileHeld runs a function while every transaction of the cluster is committed in
// all of its partitions or in none. It fails unless that held throughout.
func (c *Coordinator) WhileHeld(ctx context.Context, token uint64, run func() error) error {
	image, err := c.cluster.Current(ctx)
	if err != nil {
		return err
	}
	topic := image.Topic(cluster.TransactionsTopic)
	if topic == nil {
		if err := run(); err != nil {
			return err
		}
		if image, err = c.cluster.Current(ctx); err == nil && image.Topic(cluster.TransactionsTopic) != nil {
			return errors.New("the first transaction began meanwhile")
		}
		return err
	}
	byLeader := map[int32][]int32{}
	for index, p := range topic.Partitions {
		leader := c.host.Leadership(p.Shard).Node
		byLeader[leader] = append(byLeader[leader], int32(index))
	}
	everywhere := func(ctx context.Context, release bool) error {
		var steps []func() error
		for node, partitions := range byLeader {
			steps = append(steps, func() error {
				return c.call(ctx, node, holdMethod, &txnpb.HoldRequest{Token: token, Partitions: partitions, Release: release}, &txnpb.HoldReply{})
			})
		}
		return together(steps)
	}
	if err = everywhere(ctx, false); err == nil {
		err = run()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), partition.FreezeLimit)
	defer cancel()
	if released := everywhere(ctx, true); err == nil {
		err = released
	}
	return err
}

func (c *Coordinator) serveHold(ctx context.Context, encoded []byte) ([]byte, error) {
	var request txnpb.HoldRequest
	if err := proto.Unmarshal(encoded, &request); err != nil {
		return nil, err
	}
	var steps []func() error
	for _, index := range request.Partitions {
		steps = append(steps, func() error {
			if err := c.stepHold(ctx, index, &request); err != nil {
				return fmt.Errorf("holding the commits of %s-%d: %w", cluster.TransactionsTopic, index, err)
			}
			return nil
		})
	}
	return nil, together(steps)
}

func (c *Coordinator) stepHold(ctx context.Context, index int32, request *txnpb.HoldRequest) (err error) {
	var committing []*ending
	var ok bool
	if request.Release {
		err = c.runtime.DoCurrent(ctx, index, func(t *table, step *coordinator.Step) { ok = t.endHold(request.Token, step.Now) })
	} else {
		err = c.runtime.Do(ctx, index, func(t *table, step *coordinator.Step) { committing, ok = t.beginHold(request.Token, step.Now) })
	}
	if err != nil {
		return err
	}
	if !ok {
		return errors.New("another backup holds them, their coordinator has changed, or time has run out")
	}
	for _, e := range committing {
		if err := e.wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// together runs steps side by side, and returns the first error.
func together(steps []func() error) error {
	var group errgroup.Group
	for _, step := range steps {
		group.Go(step)
	}
	return group.Wait()
}

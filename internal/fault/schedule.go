package fault

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

// promotionTime is what the metadata group gets to make a rebuilt replica a voter,
// after the shards have. No Kafka request shows that.
const promotionTime = time.Second

// nemesis inflicts faults in episodes: a few that overlap, then the repair of all.
// Its choices depend on the seed alone.
type nemesis struct {
	*Trial
	ctx      context.Context
	random   *rand.Rand
	hardware Hardware // nil if the cluster has none
	spent    time.Duration
	// mayLackCopy says that a replica was destroyed earlier.
	mayLackCopy bool
}

func (t *Trial) inflictAll(ctx context.Context) error {
	if err := t.awaitWhole(ctx); err != nil {
		return err
	}
	n := &nemesis{Trial: t, ctx: ctx, random: t.random("faults")}
	n.hardware, _ = t.cluster.(Hardware)
	var err error
	if n.layout, err = t.listTopics(ctx); err != nil {
		return err
	}
	t.Expect("faults")
	n.wait(upTo(n.random, time.Second))
	for n.spent < t.Duration && ctx.Err() == nil {
		if err := n.episode(); err != nil {
			return err
		}
	}
	return t.awaitWhole(ctx)
}

func (n *nemesis) episode() error {
	for i := range 1 + n.random.IntN(3) {
		f := n.choose(i == 0)
		if f.destroysCopy {
			// The promise covers one lost copy at a time.
			if err := n.awaitAllCopies(); err != nil {
				return err
			}
			n.mayLackCopy = true
		}
		f.inflict(n, anyNode(n.random))
		n.Count("faults", 1)
		n.Count("faults: "+f.name, 1)
		n.wait(n.someTime())
	}
	// Now and then, outlast the slowest time-outs.
	if n.random.IntN(20) == 0 {
		n.wait(6 * time.Second)
	}
	n.note("repair everything")
	n.cluster.Heal()
	n.startAll()
	n.wait(n.someTime())
	return nil
}

func (n *nemesis) choose(isFirst bool) fault {
	for {
		f := faults[n.random.IntN(len(faults))]
		if (n.hardware != nil || !f.needsHardware) && (isFirst || !f.destroysCopy) {
			return f
		}
	}
}

// someTime falls within an election, within the time to notice silence, or beyond.
func (n *nemesis) someTime() time.Duration {
	return upTo(n.random, oneOf(n.random, 20*time.Millisecond, 500*time.Millisecond, 2500*time.Millisecond))
}

func (n *nemesis) wait(d time.Duration) {
	n.spent += d
	sleep(n.ctx, d)
}

func (n *nemesis) awaitAllCopies() error {
	n.note("wait until every replica is in sync")
	if err := n.awaitWhole(n.ctx); err != nil || !n.mayLackCopy {
		return err
	}
	n.wait(promotionTime)
	return n.awaitWhole(n.ctx)
}

func (t *Trial) startAll() {
	for _, node := range Nodes {
		t.cluster.Start(node)
	}
}

func (t *Trial) stopAll() {
	t.cluster.Heal()
	var stopping sync.WaitGroup
	for _, node := range Nodes {
		stopping.Go(func() { t.cluster.Stop(node) })
	}
	stopping.Wait()
}

// awaitWhole waits until every node says that every replica is in sync.
func (t *Trial) awaitWhole(ctx context.Context) error { return t.awaitWholeOf(ctx, Nodes) }

func (t *Trial) awaitWholeOf(ctx context.Context, nodes []int32) error {
	ctx, cancel := context.WithTimeout(ctx, t.Patience)
	defer cancel()
	err := Retry(ctx, func() error {
		for _, node := range nodes {
			topics, err := t.admin.topics(ctx, node, len(nodes))
			if err != nil {
				return err
			}
			for _, topic := range topics {
				for _, p := range topic.Partitions {
					if p.Leader < 0 || len(p.ISR) < len(p.Replicas) {
						return fmt.Errorf("node %d says that %s-%d has leader %d, with %v of %v in sync", node, *topic.Topic, p.Partition, p.Leader, p.ISR, p.Replicas)
					}
				}
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("the cluster was not whole by %v: %w", t.Now(), err)
	}
	return nil
}

func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

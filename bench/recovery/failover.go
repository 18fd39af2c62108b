package main

import (
	"errors"
	"fmt"
	"time"

	"splav/bench/launch"
)

// observeFor is how long a pause is looked for after a node has failed or come back.
const observeFor = time.Second

type fault struct {
	name          string
	inflict, undo func(*launch.Node) error
}

// failover fails each node in turn, and takes the longest pause of any leader's partitions.
func (s *suite) failover(b *testbed) error {
	probes, err := b.probeEveryLeader()
	for _, p := range probes {
		defer p.stop()
	}
	if err != nil {
		return err
	}
	start := func(n *launch.Node) error { return errors.Join(n.Start(b.ctx), n.WaitReady(b.ctx)) }
	var rejoins []time.Duration
	for _, f := range []fault{
		{"kill -9", func(n *launch.Node) error { n.Kill(); return nil }, start},
		{"SIGSTOP", (*launch.Node).Pause, (*launch.Node).Resume},
		{"SIGTERM", func(n *launch.Node) error { return n.Terminate(b.ctx) }, start},
	} {
		var pauses []time.Duration
		for i := range s.runs * len(b.Nodes()) {
			node := b.Nodes()[i%len(b.Nodes())]
			pause, err := b.pauseDuring(probes, func() error { return f.inflict(node) })
			if err != nil {
				return fmt.Errorf("%s of node %d: %w", f.name, node.ID(), err)
			}
			rejoin, err := b.pauseDuring(probes, func() error {
				err := f.undo(node)
				if err == nil {
					_, err = b.settle()
				}
				return err
			})
			if err != nil {
				return fmt.Errorf("the return of node %d after %s: %w", node.ID(), f.name, err)
			}
			pauses, rejoins = append(pauses, pause), append(rejoins, rejoin)
		}
		s.row(fmt.Sprintf("Producer's pause after %s, %d partitions", f.name, b.partitions), pauses)
	}
	s.row(fmt.Sprintf("Producer's pause while a node rejoins, %d partitions", b.partitions), rejoins)
	return nil
}

func (b *testbed) probeEveryLeader() (map[int32]*probe, error) {
	details, err := b.settle()
	if err != nil {
		return nil, err
	}
	probes := map[int32]*probe{}
	for _, partition := range details.Partitions.Sorted() {
		if probes[partition.Leader] == nil {
			p, err := b.startProbe(details.ID, partition.Partition)
			if err != nil {
				return probes, err
			}
			probes[partition.Leader] = p
		}
	}
	_, err = b.pauseDuring(probes, func() error { return nil }) // to leave their start out
	return probes, err
}

func (b *testbed) pauseDuring(probes map[int32]*probe, act func() error) (longest time.Duration, err error) {
	if err := act(); err != nil {
		return 0, err
	}
	until := time.Now().Add(observeFor)
	for _, p := range probes {
		pause, err := p.longestPause(b.ctx, until)
		if err != nil {
			return 0, err
		}
		longest = max(longest, pause)
	}
	return longest, nil
}

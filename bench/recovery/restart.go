package main

import (
	"errors"
	"fmt"
	"time"
)

const (
	largeValueBytes = 100_000
	// freshBytes are written before each kill, so that there is a log to replay.
	freshBytes = 100_000_000
)

func (s *suite) restartLarge(b *testbed) error {
	if err := b.write(s.storedMB*1_000_000/largeValueBytes, largeValueBytes); err != nil {
		return err
	}
	return s.restart(b, fmt.Sprintf("%d MB", s.storedMB), func() error { return b.write(freshBytes/largeValueBytes, largeValueBytes) })
}

func (s *suite) restartWide(b *testbed) error {
	writeAll := func() error { return b.write(int64(b.partitions), 100) }
	if err := s.restart(b, fmt.Sprintf("%d partitions, just created and written", b.partitions), writeAll); err != nil {
		return err
	}
	// A clean stop takes the checkpoint that older partitions would be in.
	node := b.Node(1)
	if err := errors.Join(node.Terminate(b.ctx), node.Start(b.ctx), node.WaitReady(b.ctx)); err != nil {
		return err
	}
	return s.restart(b, fmt.Sprintf("%d older partitions, all just written", b.partitions), writeAll)
}

// restart times a single node from its start until it has acknowledged a write.
func (s *suite) restart(b *testbed, holding string, writeMore func() error) error {
	details, err := b.settle()
	if err != nil {
		return err
	}
	var times, work []time.Duration
	for node := b.Node(1); len(times) < s.runs; {
		if err := writeMore(); err != nil {
			return err
		}
		node.Kill()
		p, err := b.startProbe(details.ID, b.partitions-1)
		if err != nil {
			return err
		}
		began := time.Now()
		if err = node.Start(b.ctx); err == nil {
			_, err = p.longestPause(b.ctx, began)
		}
		times = append(times, time.Since(began))
		usage, usageErr := node.Usage()
		work = append(work, usage.CPU)
		if p.stop(); err != nil || usageErr != nil {
			return errors.Join(err, usageErr)
		}
	}
	s.row("Restart after kill -9 with "+holding, times)
	s.row("The node's CPU time in that", work)
	return nil
}

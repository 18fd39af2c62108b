package main

import (
	"context"
	"fmt"
	"runtime"
	"sync"
)

// spinnersPerCore keep the cores saturated whenever the producers wait for the disk.
const spinnersPerCore = 2

// busy counts elections by how far the leader epochs rise under full load.
func (s *suite) busy(b *testbed) error {
	before, err := b.settle()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(b.ctx, s.busyFor)
	var spinners sync.WaitGroup
	defer spinners.Wait()
	defer cancel()
	// Each spinner gets a thread, so that it competes with the nodes and not with our producer.
	cores := runtime.NumCPU()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS((1 + spinnersPerCore) * cores))
	for range spinnersPerCore * cores {
		spinners.Go(func() {
			for ctx.Err() == nil {
				continue
			}
		})
	}
	for ctx.Err() == nil {
		if err := b.write(100_000, 100); err != nil {
			return err
		}
	}
	after, err := b.settle()
	if err != nil {
		return err
	}
	byLeader, elections := map[int32]int32{}, int32(0) // a leader's partitions share their elections
	for index, p := range after.Partitions {
		byLeader[p.Leader] = max(byLeader[p.Leader], p.LeaderEpoch-before.Partitions[index].LeaderEpoch)
	}
	for _, count := range byLeader {
		elections += count
	}
	fmt.Fprintf(s.out, "| Elections in %v with %d cores saturated | %d | %d | 1 |\n", s.busyFor, cores, elections, elections)
	return nil
}

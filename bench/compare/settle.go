package main

import (
	"context"
	"syscall"
	"time"
)

const (
	// kafkaDeleteDelay replaces the minute for which Kafka keeps a deleted
	// topic's files, during which the kernel would write them out.
	kafkaDeleteDelay = 400 * time.Millisecond
	quietWindow      = 3 * kafkaDeleteDelay
	quietCores       = 0.15
	maxSettleTime    = time.Minute
)

// settle waits until the clusters have cleared up after the last turn, and
// then writes out the dirty pages that are left.
func (c *comparison) settle(ctx context.Context) error {
	defer syscall.Sync()
	for began := time.Now(); time.Since(began) < maxSettleTime; {
		cores, err := c.coresDuring(func() error { return sleep(ctx, quietWindow) })
		if err != nil {
			return err
		}
		quiet := true
		for _, used := range cores {
			quiet = quiet && used < quietCores
		}
		if quiet {
			return nil
		}
	}
	c.report.note("A turn began although a cluster was still busy a minute after the one before.")
	return nil
}

// coresDuring returns how many cores each running system kept busy during work.
func (c *comparison) coresDuring(work func() error) (map[string]float64, error) {
	before, err := c.cpuSeconds()
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return nil, err
	}
	cores, err := c.cpuSeconds()
	for name, after := range cores {
		cores[name] = (after - before[name]) / time.Since(began).Seconds()
	}
	return cores, err
}

func (c *comparison) cpuSeconds() (map[string]float64, error) {
	seconds := map[string]float64{}
	for _, s := range c.systems {
		if s.cluster == nil {
			continue
		}
		usage, err := s.cluster.Usage()
		if err != nil {
			return nil, err
		}
		seconds[s.name] = usage.CPU.Seconds()
	}
	return seconds, nil
}

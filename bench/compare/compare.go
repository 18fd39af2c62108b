package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"splav/bench"
	"splav/bench/launch"
	"splav/bench/proxy"
)

// comparison is the running clusters and what has been measured on them.
//
// The cluster whose turn it is not keeps running. Paused, its nodes would time
// each other out and spend their next turn on elections. So every turn waits
// until both are quiet, and the report says what the idle one used.
type comparison struct {
	config
	splav, kafka *system // kafka is nil with --splav-only
	systems      []*system
	report       *report
	idleCores    map[string][]float64 // by system, for each of the other's turns
}

// contender is a column of the report.
type contender struct {
	name   string
	system *system
	fsync  bool // Kafka's; splav has no such choice
}

func compare(ctx context.Context, config config, figures *report) error {
	dir, err := makeDataDir(config.dir)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	c := &comparison{config: config, report: figures, idleCores: map[string][]float64{}}
	if err := c.prepareSystems(ctx, dir); err != nil {
		return err
	}
	network := proxy.New()
	defer network.Close()
	for _, s := range c.systems {
		if s.options.SyncDelay = c.syncDelay; c.peerDelay > 0 {
			s.options.PeerRoute = delayedRoute(network, c.peerDelay)
		}
		defer s.stop()
	}
	for _, contender := range c.contenders() {
		figures.Contenders = append(figures.Contenders, contender.name)
	}
	figures.note(fmt.Sprintf("Medians of %d runs of %s; %d nodes and the client share %d cores (%s/%s, %s).",
		c.runs, c.options.Duration, c.nodes, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version()))

	if c.secure {
		figures.note("Clients use TLS and SASL as a user bound by ACLs, and nodes use TLS to each other.")
	}
	if err := c.measureStarts(ctx); err != nil {
		return err
	}
	if err := c.warmUp(ctx); err != nil {
		return err
	}
	defer c.noteIdleUse()
	for _, workload := range c.workloads {
		contenders := c.contenders()
		for range cmp.Or(workload.runs, c.runs) {
			for _, contender := range contenders {
				if err := c.takeTurn(ctx, contender, workload); err != nil {
					return fmt.Errorf("%s: %w", contender.name, err)
				}
			}
			slices.Reverse(contenders) // so that none always follows the same other
		}
	}
	return nil
}

func delayedRoute(network *proxy.Network, delay time.Duration) func(from, to int32, address string) string {
	return func(from, to int32, address string) string {
		network.Delay(from, to, delay)
		network.Delay(to, from, delay)
		route, err := network.Route(from, to, address)
		if err != nil {
			progress("%v", err) // and the node, given no address, does not start
		}
		return route
	}
}

// makeDataDir avoids the temporary directory, which is often not on a disk.
func makeDataDir(parent string) (string, error) {
	if parent == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		parent = filepath.Join(cache, "splav")
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "compare-")
}

func (c *comparison) prepareSystems(ctx context.Context, dir string) (err error) {
	if c.binary == "" {
		progress("building splav")
		if c.binary, err = launch.BuildSplav(ctx, dir); err != nil {
			return err
		}
	}
	// These two settings shorten the time between measurements and touch none.
	settings := map[string]string{"group.initial.rebalance.delay.ms": "0"}
	kafkaSettings := map[string]string{"log.segment.delete.delay.ms": fmt.Sprint(kafkaDeleteDelay.Milliseconds())}
	maps.Copy(kafkaSettings, settings)
	maps.Copy(settings, c.settings)

	c.splav = &system{name: "splav", launch: launch.Splav, options: launch.Options{
		Binary: c.binary, Dir: filepath.Join(dir, "splav-nodes"), Nodes: c.nodes, Settings: settings, Secure: c.secure,
	}}
	c.systems = []*system{c.splav}
	if c.splavOnly {
		return nil
	}
	c.kafka = &system{name: "Kafka " + launch.KafkaVersion, launch: launch.Kafka, options: launch.Options{
		Dir: filepath.Join(dir, "kafka-nodes"), Nodes: c.nodes, Settings: kafkaSettings, Secure: c.secure,
	}}
	c.systems = append(c.systems, c.kafka)
	progress("fetching Kafka, unless it is in the cache")
	_, err = launch.KafkaClasspath(ctx)
	return err
}

func (c *comparison) contenders() []contender {
	var contenders []contender
	for _, s := range c.systems {
		contenders = append(contenders, contender{name: s.name, system: s})
	}
	if c.withFsync {
		contenders = append(contenders, contender{name: "Kafka with fsync", system: c.kafka, fsync: true})
	}
	return contenders
}

// measureStarts starts each system from nothing once per run, and leaves the last running.
func (c *comparison) measureStarts(ctx context.Context) error {
	for _, s := range c.systems {
		for range c.runs {
			s.stop()
			if err := c.settle(ctx); err != nil {
				return err
			}
			result, err := s.start(ctx)
			if err != nil {
				return fmt.Errorf("start %s: %w", s.name, err)
			}
			c.record(s.name, result)
		}
	}
	return nil
}

func (c *comparison) takeTurn(ctx context.Context, contender contender, workload variant) error {
	if c.withFsync && contender.system == c.kafka {
		if err := setKafkaFsync(ctx, c.kafka.cluster, contender.fsync); err != nil {
			return err
		}
	}
	if err := c.settle(ctx); err != nil {
		return err
	}
	var result bench.Result
	cores, err := c.coresDuring(func() (err error) {
		result, err = workload.Run(ctx, contender.system.target(), workload.options)
		return err
	})
	if err != nil {
		if ctx.Err() == nil {
			contender.system.printLogs()
		}
		return err
	}
	delete(cores, contender.system.name)
	for name, used := range cores {
		c.idleCores[name] = append(c.idleCores[name], used)
	}
	result.Workload = workload.label
	c.record(contender.name, result)
	return nil
}

func (c *comparison) record(contender string, result bench.Result) {
	line := fmt.Sprintf("%s, %s:", result.Workload, contender)
	for _, metric := range result.Metrics {
		line += fmt.Sprintf(" %s %s %s;", metric.Name, bench.FormatValue(metric.Value), metric.Unit)
	}
	progress("%s", line[:len(line)-1])
	c.report.add(contender, result)
}

func (c *comparison) noteIdleUse() {
	for _, s := range c.systems {
		if cores := c.idleCores[s.name]; len(cores) > 0 {
			c.report.note(fmt.Sprintf("Idle in the other's turns, %s used %.1f%% of a core (at most %.1f%%).",
				s.name, 100*median(cores), 100*slices.Max(cores)))
		}
	}
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

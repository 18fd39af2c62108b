package bench

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// rebalance times how long a large group takes to share out its partitions,
// under each protocol: when half of its members start, when the other half join
// them, and when those leave again. Heartbeat intervals are the defaults, so
// this is the pause that users see, much of which is waiting.
func rebalance(ctx context.Context, t *trial) error {
	topic, err := t.newTopic(ctx, t.Partitions)
	if err != nil {
		return err
	}
	const classicHeartbeat = 3 * time.Second
	for _, protocol := range []struct {
		name   string
		option kgo.Opt
	}{
		{"classic", kgo.HeartbeatInterval(min(classicHeartbeat, t.Duration))},
		{"consumer", kgo.ServerSideBalancer()},
	} {
		f := &fleet{
			trial: t, topic: topic, group: t.prefix + "-" + protocol.name, option: protocol.option,
			owners: map[int32]*kgo.Client{}, shares: map[*kgo.Client]int{}, changed: make(chan struct{}, 1),
		}
		if err := f.run(ctx, protocol.name); err != nil {
			return fmt.Errorf("%s protocol: %w", protocol.name, err)
		}
	}
	return nil
}

// fleet is the members of one group, and which of them has each partition.
type fleet struct {
	*trial
	topic, group string
	option       kgo.Opt
	members      []*kgo.Client

	mu      sync.Mutex
	owners  map[int32]*kgo.Client
	shares  map[*kgo.Client]int
	fault   error
	changed chan struct{}
}

func (f *fleet) run(ctx context.Context, protocol string) error {
	defer f.shrink(0)
	half := (f.Clients + 1) / 2
	var brokerCPU time.Duration
	for i, phase := range []struct {
		name string
		size int
	}{{"start", half}, {"double", f.Clients}, {"halve", half}} {
		spent, err := f.measure(func() error { return f.resize(ctx, phase.size) })
		if err != nil {
			return err
		}
		if i == 0 {
			f.groups = append(f.groups, f.group)
		}
		f.report(protocol+" "+phase.name, spent.elapsed.Seconds(), "s", Lower)
		brokerCPU += spent.brokers.CPU
	}
	if f.target.Cluster != nil {
		f.report(protocol+" broker CPU", brokerCPU.Seconds(), "s", Lower)
	}
	listed, err := f.admin.ListGroups(ctx)
	if kind := listed[f.group].GroupType; err == nil && kind != "" && kind != protocol {
		return fmt.Errorf("the members fell back to the %s protocol", kind)
	}
	return err
}

// resize returns once that many members have even shares of all partitions.
func (f *fleet) resize(ctx context.Context, size int) error {
	f.shrink(size)
	for len(f.members) < size {
		client, err := kgo.NewClient(append(f.clientOptions(), f.option,
			kgo.ConsumerGroup(f.group), kgo.ConsumeTopics(f.topic), kgo.DisableAutoCommit(),
			kgo.OnPartitionsAssigned(f.gained), kgo.OnPartitionsRevoked(f.lost), kgo.OnPartitionsLost(f.lost))...)
		if err != nil {
			return err
		}
		client.PauseFetchTopics(f.topic)
		f.members = append(f.members, client)
	}
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	for {
		if even, err := f.even(); even || err != nil {
			return err
		}
		select {
		case <-f.changed:
		case <-ctx.Done():
			return fmt.Errorf("wait for %d members to share the partitions: %w", size, ctx.Err())
		}
	}
}

func (f *fleet) shrink(size int) {
	var leaving sync.WaitGroup
	for len(f.members) > size {
		last := len(f.members) - 1
		leaving.Go(f.members[last].Close)
		f.members = f.members[:last]
	}
	leaving.Wait()
}

func (f *fleet) even() (bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	least, total := f.Partitions/len(f.members), 0
	for _, m := range f.members {
		if total += f.shares[m]; f.shares[m] < least || f.shares[m] > least+1 {
			return false, f.fault
		}
	}
	return total == f.Partitions, f.fault
}

func (f *fleet) gained(_ context.Context, member *kgo.Client, moved map[string][]int32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, partition := range moved[f.topic] {
		if f.owners[partition] != nil {
			f.fault = fmt.Errorf("partition %d was assigned before its owner gave it up", partition)
		}
		f.owners[partition] = member
		f.shares[member]++
	}
	f.signal()
}

func (f *fleet) lost(_ context.Context, member *kgo.Client, moved map[string][]int32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, partition := range moved[f.topic] {
		if f.owners[partition] == member {
			delete(f.owners, partition)
			f.shares[member]--
		}
	}
	f.signal()
}

func (f *fleet) signal() {
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

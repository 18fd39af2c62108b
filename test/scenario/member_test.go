package scenario

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	groupSize      = 4
	sessionTimeout = 6 * time.Second // the least that brokers allow by default
)

// member is a consumer in a group. It polls by itself and commits only when told to.
type member struct {
	c       *cluster
	client  *kgo.Client
	die     context.CancelFunc // cuts its connections, so that it cannot say goodbye
	working sync.Mutex         // held by a test, it keeps the member from finishing a poll

	mu       sync.Mutex
	owned    []int32
	takenOff []int32 // every partition that it has had revoked or has lost
	read     history
}

func (c *cluster) join(group string, options ...kgo.Opt) *member {
	c.t.Helper()
	alive, die := context.WithCancel(c.ctx)
	m := &member{c: c, die: die}
	m.client = c.newClient(append([]kgo.Opt{
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(sessionTimeout), kgo.HeartbeatInterval(200 * time.Millisecond),
		kgo.FetchMaxWait(200 * time.Millisecond),
		// Like the Java consumer, it takes part in a rebalance only between polls.
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(m.gain), kgo.OnPartitionsRevoked(m.lose), kgo.OnPartitionsLost(m.lose),
		kgo.Dialer(func(_ context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(alive, network, address)
			if err == nil {
				context.AfterFunc(alive, func() { conn.Close() })
			}
			return conn, err
		}),
	}, options...)...)
	go m.poll(alive)
	return m
}

// formGroup returns four members that own one partition each, in order of partition.
func (c *cluster) formGroup(group string, options ...kgo.Opt) []*member {
	c.t.Helper()
	members := make([]*member, groupSize)
	for i := range members {
		members[i] = c.join(group, options...)
	}
	return c.awaitOwners(group, members...)
}

func (m *member) poll(alive context.Context) {
	defer m.client.AllowRebalance()
	for {
		fetches := m.client.PollFetches(alive)
		if alive.Err() != nil || fetches.IsClientClosed() {
			return
		}
		m.mu.Lock()
		fetches.EachRecord(m.read.add)
		m.mu.Unlock()

		m.working.Lock()
		m.client.AllowRebalance()
		m.working.Unlock()
	}
}

func (m *member) gain(_ context.Context, _ *kgo.Client, gained map[string][]int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.owned = append(m.owned, gained[topic]...)
}

func (m *member) lose(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.owned = slices.DeleteFunc(m.owned, func(p int32) bool { return slices.Contains(lost[topic], p) })
	m.takenOff = append(m.takenOff, lost[topic]...)
}

func (m *member) partitions() (owned, takenOff []int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.owned), slices.Clone(m.takenOff)
}

// commit asks to move one partition's offset, and returns the coordinator's answer.
func (m *member) commit(partition int, offset int64) error {
	return m.client.CommitRecords(m.c.ctx, &kgo.Record{Topic: topic, Partition: int32(partition), Offset: offset - 1, LeaderEpoch: -1})
}

// awaitOwners waits until the group is stable with just these members, evenly
// loaded, and returns each partition's owner.
func (c *cluster) awaitOwners(group string, members ...*member) []*member {
	c.t.Helper()
	var owners []*member
	mostEach := (partitions + len(members) - 1) / len(members)
	c.await("group "+group+" is stable", func() error {
		admin := c.admin()
		defer admin.Close()
		described, err := admin.DescribeGroups(c.ctx, group)
		if err := errors.Join(err, described.Error()); err != nil {
			return err
		}
		if g := described[group]; g.State != "Stable" || len(g.Members) != len(members) {
			return fmt.Errorf("it is %s with %d members, not %d", g.State, len(g.Members), len(members))
		}
		owners = make([]*member, partitions)
		for _, m := range members {
			owned, _ := m.partitions()
			for _, p := range owned {
				if owners[p] != nil || len(owned) > mostEach {
					return fmt.Errorf("a member owns %v, which is too many or another's", owned)
				}
				owners[p] = m
			}
		}
		if p := slices.Index(owners, nil); p >= 0 {
			return fmt.Errorf("partition %d has no owner", p)
		}
		return nil
	})
	return owners
}

// readBy returns all that the members have read, each member's after the one before.
func readBy(members ...*member) (read history) {
	for _, m := range members {
		m.mu.Lock()
		read = read.then(m.read)
		m.mu.Unlock()
	}
	return read
}

// expectRead waits until the members have read as far as want goes, and checks
// that they have read exactly that.
func (c *cluster) expectRead(want history, members ...*member) {
	c.t.Helper()
	c.await("the members have read to the end", func() error {
		for p, end := range readBy(members...).ends() {
			if end < want.ends()[p] {
				return fmt.Errorf("partition %d is read to %d of %d", p, end, want.ends()[p])
			}
		}
		return nil
	})
	equal(c, "what the members read", want, readBy(members...))
}

// commitAll has each partition's owner commit.
func (c *cluster) commitAll(owners []*member, offsets [partitions]int64) {
	c.t.Helper()
	for p, owner := range owners {
		c.must(owner.commit(p, offsets[p]))
	}
}

func (c *cluster) committed(group string) (offsets [partitions]int64) {
	c.t.Helper()
	fetched, err := c.admin().FetchOffsets(c.ctx, group)
	c.must(errors.Join(err, fetched.Error()))
	for p := range offsets {
		offsets[p] = -1
		if offset, found := fetched.Lookup(topic, int32(p)); found {
			offsets[p] = offset.At
		}
	}
	return offsets
}

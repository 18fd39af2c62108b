package consumer

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var topicNames = rapid.SampledFrom([]string{"orders", "orders-eu", "audit"})

// crowd is clients of both protocols that come, go, change their minds and miss replies.
type crowd struct {
	*world
	clients []*client
}

func (c *crowd) pick(t *rapid.T) *client {
	if len(c.clients) == 0 {
		t.Skip()
	}
	return c.clients[rapid.IntRange(0, len(c.clients)-1).Draw(t, "client")]
}

// beat has a refused client give up its partitions, as it must before it joins again.
func (c *crowd) beat(m *client) {
	if !m.classic || c.members[m.id] != nil {
		if m.beat() == nil {
			return
		}
	}
	m.epoch, m.owned = 0, nil
	if m.classic {
		c.is(m.beat(), nil)
	}
}

func (c *crowd) resubscribe(t *rapid.T, m *client) {
	m.topics = rapid.SliceOfN(topicNames, 0, 3).Draw(t, "topics")
	m.regex = rapid.SampledFrom([]string{"", "", "orders.*"}).Draw(t, "regex")
	m.assignor = rapid.SampledFrom([]*string{nil, new("range"), new("uniform")}).Draw(t, "assignor")
}

func (c *crowd) drop(m *client) {
	c.clients = slices.DeleteFunc(c.clients, func(other *client) bool { return other == m })
}

func (c *crowd) actions() map[string]func(*rapid.T) {
	beat := func(t *rapid.T) { c.beat(c.pick(t)) }
	return map[string]func(*rapid.T){
		"": c.check, "beat": beat, "beat again": beat, "beat once more": beat,
		"start": func(t *rapid.T) {
			m := c.client()
			if m.classic = rapid.Bool().Draw(t, "classic"); rapid.Bool().Draw(t, "static") {
				m.instance = new(m.id)
			}
			c.resubscribe(t, m)
			c.clients = append(c.clients, m)
			c.beat(m)
		},
		"resubscribe": func(t *rapid.T) { c.resubscribe(t, c.pick(t)) },
		"miss a reply": func(t *rapid.T) {
			if m := c.pick(t); !m.classic {
				_, _ = c.send(m.request())
			}
		},
		"say nothing": func(t *rapid.T) {
			if m := c.pick(t); !m.classic && m.epoch > 0 {
				_, _ = c.send(m.quiet(m.epoch))
			}
		},
		"leave or restart": func(t *rapid.T) {
			m := c.pick(t)
			if m.instance == nil {
				_, _ = c.send(m.quiet(LeaveEpoch))
				c.drop(m)
				return
			}
			if !m.classic {
				_, _ = c.send(m.quiet(PauseEpoch))
			}
			m.id, m.epoch, m.owned, m.classic = c.newID(), 0, nil, rapid.Bool().Draw(t, "classic")
			c.beat(m)
		},
		"die": func(t *rapid.T) { c.drop(c.pick(t)) },
		"wait": func(t *rapid.T) {
			c.wait(rapid.SampledFrom([]time.Duration{time.Second, time.Second, 15 * time.Second}).Draw(t, "time"))
		},
		"change a topic": func(t *rapid.T) {
			c.setTopic(topicNames.Draw(t, "topic"), rapid.Int32Range(0, 6).Draw(t, "partitions"))
		},
		"fail over": func(t *rapid.T) { c.Group = c.load(rapid.IntRange(0, len(c.step.Records)).Draw(t, "compacted")) },
	}
}

func (c *crowd) check(t *rapid.T) {
	believed := map[Partition]string{}
	loaded := c.load(rapid.IntRange(0, len(c.step.Records)).Draw(t, "compacted"))
	for _, m := range c.clients {
		live := c.members[m.id]
		if live == nil {
			continue // evicted, so its commits are refused
		}
		for _, p := range m.owned {
			if c.current.names[p.Topic] == "" {
				continue
			}
			if believed[p] != "" || c.owners[p] != live {
				t.Fatalf("%s reads %v, and so may %q", m.id, p, believed[p])
			}
			believed[p] = m.id
		}
		if !loaded.isAt(loaded.members[m.id], live.epoch) {
			t.Fatalf("a load would fence %s at epoch %d", m.id, live.epoch)
		}
	}
	equal(c.world, "the loaded group", dump(loaded), dump(c.Group))
}

// dump leaves out the members' epochs, which a load may know only as a range.
func dump(g *Group) string {
	g.followTopics()
	var text strings.Builder
	fmt.Fprintln(&text, g.epoch, g.epochHash, g.assignmentEpoch, g.since.UnixMilli(), g.Bytes(), g.interest.hash, g.votes, g.support, len(g.instances), len(g.owners))
	for _, m := range g.sorted() {
		fmt.Fprintf(&text, "%s %q %q %v %q %v %v %v %v %v\n", m.id, m.instanceID, m.assignor, m.rebalanceTimeout,
			m.subscription.key, m.classic, m.progress, m.assigned, m.revoked, m.target)
	}
	return text.String()
}

// settle lets the dead expire while the living go on.
func (c *crowd) settle(t *rapid.T) {
	for range 12 {
		for _, m := range c.clients {
			c.beat(m)
		}
		c.check(t)
		c.wait(sessionTimeout / 6)
	}
	owned := 0
	for _, m := range c.clients {
		owned += len(m.owned)
	}
	equal(c.world, "members", len(c.members), len(c.clients))
	equal(c.world, "owned partitions", owned, c.interest.partitions)
	if len(c.clients) > 0 {
		equal(c.world, "state", c.State(), Stable)
	} else {
		equal(c.world, "bytes", c.Bytes(), 0)
	}
}

func TestNoPartitionIsOwnedTwiceAndALoadChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := &crowd{world: newWorld(t, 4)}
		c.timing.AssignmentInterval = rapid.SampledFrom([]time.Duration{0, time.Second}).Draw(t, "interval")
		t.Repeat(c.actions())
		c.settle(t)
	})
}

func FuzzReplay(f *testing.F) {
	w := newWorld(f, 2)
	old, modern := w.client(), w.client()
	old.classic, modern.regex = true, "o.*"
	w.converge(old, modern)
	for _, record := range w.step.Records {
		f.Add(record.Key, record.Value)
	}
	f.Fuzz(func(t *testing.T, rawKey, value []byte) {
		w := newWorld(t, 2)
		key, known, err := ParseKey(rawKey)
		if !known || err != nil || w.Replay(key, value) != nil {
			return
		}
		w.Resume(&w.step)
		w.Describe()
		w.wait(1000 * time.Hour)
		equal(w, "state after every session", w.State(), Empty)
	})
}

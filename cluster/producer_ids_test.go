package cluster

import (
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestProducerIDsAreNeverReused(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		used := map[int64]bool{}
		take := func(n *testNode) {
			t.Helper()
			id, err := n.NextProducerID(t.Context())
			must(t, err)
			if used[id] || id < 0 {
				t.Fatalf("node %d gave id %d", n.id, id)
			}
			used[id] = true
		}
		for _, fault := range []func(){
			func() {},
			func() { c.restart(c.metadataLeader()) },
			func() { c.restart(c.nodes...) },
			func() { c.wipe(c.node(2)); c.start(c.node(2)) },
		} {
			fault()
			for _, n := range c.nodes {
				take(n)
				take(n)
			}
		}

		// Alone, a node has the rest of its block and one more, and then refuses.
		synctest.Wait()
		c.powerOff(c.node(2), c.node(3))
		n := c.node(1)
		for range 2 {
			take(n)
			block := <-n.producerIDs.current
			n.producerIDs.current <- idBlock{next: block.end - 1, end: block.end}
			take(n)
		}
		_, err := n.NextProducerID(t.Context())
		wantError(t, err, kerr.CoordinatorLoadInProgress)
		c.start(c.node(2), c.node(3))
		take(n)
	})
}

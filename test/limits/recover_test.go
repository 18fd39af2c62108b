package limits

import (
	"fmt"
	"strings"
	"testing"

	"splav/bench/launch"
)

func (c *cluster) newProducerID() int64 {
	id, _, err := c.newClient().ProducerID(c.ctx)
	c.must(err)
	return id
}

func TestRecoverBringsBackALostMajority(t *testing.T) {
	const survivor = 3
	c := newCluster(t, launch.Options{Nodes: 3})
	c.createTopic("orders", 3, 3, nil)
	c.createTopic("lonely", 3, 1, nil)
	for partition := range int32(3) {
		c.write("orders", partition, 0, 10)
	}
	c.Node(1).Kill() // so the next writes must reach the survivor
	for partition := range int32(3) {
		c.write("orders", partition, 10, 20)
	}
	c.start(1)
	c.awaitInSync("orders")
	var texts []string
	for _, p := range c.awaitInSync("lonely").Partitions {
		if p.Leader != survivor {
			texts = append(texts, fmt.Sprintf("lonely %d 0 everything: no replica here, only on %d", p.Partition, p.Leader))
		}
	}

	// All of this is lost, and the numbers that it used must not come again.
	c.Node(survivor).Kill()
	c.write("orders", 0, 20, 25)
	c.createTopic("late", 1, 2, nil)
	lostID := c.newProducerID()
	topics, err := c.admin.ListTopics(c.ctx, "orders")
	c.must(err)
	c.Kill()

	c.run(survivor, "cluster recover", 0, append(texts, "orders 2", "had not reached this node", "Nothing was changed")...)
	c.run(survivor, "cluster recover --execute", 0, "Done")
	c.start(survivor)
	for partition := range int32(3) {
		c.read("orders", partition, 0, 20)
	}
	if id := c.newProducerID(); id < lostID+1<<30 {
		t.Errorf("producer ids went from %d to %d", lostID, id)
	}

	c.must(c.Node(1).Start(c.ctx))
	if err := c.Node(1).WaitReady(c.ctx); err == nil || !strings.Contains(err.Error(), "recovered without this node") {
		t.Fatalf("an old node's start gave %v", err)
	}
	for _, node := range []int32{1, 2} {
		c.must(c.Node(node).Wipe())
		c.start(node)
	}
	for index, p := range c.awaitInSync("orders").Partitions {
		if before := topics["orders"].Partitions[index].LeaderEpoch; p.LeaderEpoch < before+1000 {
			t.Errorf("the epoch of partition %d went from %d to %d", index, before, p.LeaderEpoch)
		}
	}
	_, err = c.admin.DeleteTopic(c.ctx, "lonely")
	c.must(err)
	c.createTopic("lonely", 3, 1, nil)
	c.createTopic("late", 1, 3, nil)
	c.write("late", 0, 0, 1)
	for partition := range int32(3) {
		c.write("lonely", partition, 0, 1)
	}

	c.Node(survivor).Kill()
	for partition := range int32(3) {
		c.write("orders", partition, 20, 22)
		c.read("orders", partition, 0, 22)
	}
}

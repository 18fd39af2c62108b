package scenario

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestKilledLeaderLosesNothingAndRejoins(t *testing.T) {
	c := newCluster(t, nil)
	load := c.startLoad()
	// Every node leads some partition, and one of them the metadata too.
	for _, node := range c.Nodes() {
		before := c.awaitHealthy(topic)
		node.Kill()
		led := 0
		for p, after := range c.awaitInSync(topic) {
			if before[p].Leader != node.ID() {
				continue
			}
			led++
			if after.LeaderEpoch <= before[p].LeaderEpoch {
				t.Fatalf("partition %d changed leader and its epoch went from %d to %d", p, before[p].LeaderEpoch, after.LeaderEpoch)
			}
		}
		if led == 0 {
			t.Fatalf("node %d led nothing", node.ID())
		}
		load.awaitMore(200)
		c.restart(node.ID())
		c.awaitInSync(topic)
		load.awaitMore(200)
	}
	written := load.stopAndVerify()
	for _, node := range c.Nodes() {
		c.awaitOnDisk(node.ID(), written)
	}
}

func TestTerminatedNodeExitsCleanlyAndLosesNothing(t *testing.T) {
	c := newCluster(t, nil)
	load := c.startLoad()
	for _, node := range c.Nodes() {
		c.awaitHealthy(topic)
		c.must(node.Terminate(c.ctx))
		c.awaitInSync(topic)
		load.awaitMore(200)
		c.restart(node.ID())
	}
	written := load.stopAndVerify()

	// The last two have nobody to hand over to.
	for _, node := range c.Nodes() {
		c.must(node.Terminate(c.ctx))
	}
	c.must(c.Start(c.ctx))
	c.expectLog(topic, written)
}

func TestLeadersAreSpreadEvenlyAndHandedBack(t *testing.T) {
	const wideTopic, widePartitions = "wide", 12
	c := newCluster(t, nil)
	c.createTopic(wideTopic, widePartitions, nil)
	leaders := func() (ids []int32) {
		for _, p := range c.awaitHealthy(wideTopic) {
			ids = append(ids, p.Leader)
		}
		return ids
	}
	before := leaders()
	led := map[int32]int{}
	for _, node := range before {
		led[node]++
	}
	equal(c, "partitions led by each node", map[int32]int{1: 4, 2: 4, 3: 4}, led)

	c.Node(2).Kill()
	for p, state := range c.awaitInSync(wideTopic) {
		equal(c, "the preferred leader", before[p], state.Replicas[0])
	}
	c.restart(2)
	equal(c, "leaders after the hand-back", before, leaders())
}

func TestWritesNeedEnoughReplicas(t *testing.T) {
	const strict = "payments"
	c := newCluster(t, nil)
	c.createTopic(strict, partitions, map[string]*string{"min.insync.replicas": new("3")})
	stored := c.write(strict, "with three", 10)
	unwanted := newBatch(entry{Key: keyPrefix + "0", Value: "unwanted"})

	c.Node(3).Kill()
	for p := range int32(partitions) {
		equal(c, "a write with one node down", outcome{-1, kerr.NotEnoughReplicas}, c.sendToLeader(strict, p, unwanted))
	}
	c.expectLog(strict, stored)
	c.expectLog(topic, c.write(topic, "a majority is enough by default", 10))

	// Node 1 leads some of both topics, and may not know yet that it is alone.
	c.Node(2).Kill()
	for _, name := range []string{topic, strict} {
		for p := range int32(partitions) {
			if answer := c.sendBatch(1, name, p, unwanted); !kerr.IsRetriable(answer.Err) || answer.Offset != -1 {
				t.Fatalf("with two nodes down, %s partition %d answered %+v; want a retriable error", name, p, answer)
			}
		}
	}

	c.must(c.Start(c.ctx))
	c.awaitHealthy(strict)
	c.expectLog(strict, stored.then(c.write(strict, "with three again", 10)))
}

package fault

import (
	"slices"
	"syscall"
	"time"
)

type fault struct {
	name    string
	inflict func(n *nemesis, node int32)
	// destroysCopy marks the faults after which a replica must be rebuilt from the others.
	needsHardware, destroysCopy bool
}

var faults = []fault{
	{name: "kill", inflict: (*nemesis).kill},
	{name: "kill all", inflict: (*nemesis).killAll},
	{name: "graceful stop", inflict: (*nemesis).stop},
	{name: "rolling restart", inflict: (*nemesis).roll},
	{name: "pause", inflict: (*nemesis).pause},
	{name: "partition", inflict: (*nemesis).isolate},
	{name: "broken link", inflict: (*nemesis).breakLink},
	{name: "one-way partition", inflict: (*nemesis).blockOneWay},
	{name: "lost replies", inflict: (*nemesis).loseReplies},
	{name: "delay", inflict: (*nemesis).delay},
	{name: "cut connections", inflict: (*nemesis).cut},
	{name: "segment rot", inflict: (*nemesis).rotSegment},
	{name: "write-ahead log rot", inflict: (*nemesis).rotRaftState, destroysCopy: true},
	{name: "wipe", inflict: (*nemesis).wipe, destroysCopy: true},
	{name: "power cut", inflict: (*nemesis).cutPower, needsHardware: true},
	{name: "power cut of all", inflict: (*nemesis).cutAllPower, needsHardware: true},
	{name: "power cut at a disk operation", inflict: (*nemesis).cutPowerAt, needsHardware: true},
	{name: "power cut in recovery", inflict: (*nemesis).cutPowerInRecovery, needsHardware: true},
	{name: "slow disk", inflict: (*nemesis).slowDisk, needsHardware: true},
	{name: "disk errors", inflict: (*nemesis).failDisk, needsHardware: true},
	{name: "full disk", inflict: (*nemesis).fillDisk, needsHardware: true},
}

func others(node int32) []int32 {
	return slices.DeleteFunc(slices.Clone(Nodes), func(other int32) bool { return other == node })
}

func (n *nemesis) kill(node int32) {
	n.note("kill node %d", node)
	n.cluster.Kill(node)
}

func (n *nemesis) start(node int32) {
	n.note("start node %d", node)
	n.cluster.Start(node)
}

func (n *nemesis) killAll(int32) {
	for _, node := range Nodes {
		n.kill(node)
	}
	n.startMajority()
}

// startMajority leaves out one node, which may be the one that knew the most.
func (n *nemesis) startMajority() {
	for _, node := range others(anyNode(n.random)) {
		n.start(node)
	}
}

func (n *nemesis) stop(node int32) {
	n.note("stop node %d", node)
	n.cluster.Stop(node)
}

// roll transfers leadership again and again.
func (n *nemesis) roll(first int32) {
	for _, node := range append([]int32{first}, others(first)...) {
		n.stop(node)
		n.start(node)
		n.wait(upTo(n.random, 300*time.Millisecond))
	}
}

func (n *nemesis) pause(node int32) {
	n.note("pause node %d", node)
	n.cluster.Pause(node)
}

// isolate leaves the clients in touch with the node, which makes it a deposed leader.
func (n *nemesis) isolate(node int32) {
	n.note("cut node %d off from its peers", node)
	for _, other := range others(node) {
		n.cluster.Block(node, other)
		n.cluster.Block(other, node)
	}
}

func (n *nemesis) breakLink(node int32) {
	other := oneOf(n.random, others(node)...)
	n.note("block the link between nodes %d and %d", node, other)
	n.cluster.Block(node, other)
	n.cluster.Block(other, node)
}

func (n *nemesis) blockOneWay(node int32) {
	isDeaf := oneOf(n.random, true, false)
	for _, other := range others(node) {
		from, to := node, other
		if isDeaf {
			from, to = to, from
		}
		n.note("block from node %d to node %d", from, to)
		n.cluster.Block(from, to)
	}
}

// loseReplies has producers send again what is already stored.
func (n *nemesis) loseReplies(node int32) {
	n.note("block from node %d to the clients", node)
	n.cluster.Block(node, Clients)
	n.wait(upTo(n.random, 500*time.Millisecond))
	n.note("cut the clients' connections to node %d", node)
	n.cluster.Cut(node, Clients)
}

func (n *nemesis) delay(node int32) {
	by := upTo(n.random, oneOf(n.random, 50*time.Millisecond, 600*time.Millisecond))
	n.note("delay what node %d sends by %v", node, by)
	for _, other := range append(others(node), Clients) {
		n.cluster.Delay(node, other, by)
	}
}

func (n *nemesis) cut(node int32) {
	n.note("cut connections of node %d, again and again", node)
	for range 10 {
		n.cluster.Cut(node, oneOf(n.random, append(others(node), Clients)...))
		n.wait(upTo(n.random, 60*time.Millisecond))
	}
}

func (n *nemesis) wipe(node int32) {
	n.kill(node)
	n.note("wipe node %d", node)
	n.cluster.Wipe(node)
	n.start(node)
}

func (n *nemesis) cutPower(node int32) {
	n.note("cut the power of node %d", node)
	// A machine without power resets no connections.
	for _, other := range append(others(node), Clients) {
		n.cluster.Block(node, other)
	}
	n.hardware.CutPower(node)
}

func (n *nemesis) cutAllPower(int32) {
	n.note("cut the power of all nodes")
	n.hardware.CutPower(Nodes...)
	n.startMajority()
}

func (n *nemesis) cutPowerAt(node int32) {
	operation := 1 + n.random.IntN(200)
	n.note("cut the power of node %d at disk operation %d from now", node, operation)
	n.hardware.CutPowerAt(node, operation)
}

func (n *nemesis) cutPowerInRecovery(node int32) {
	n.kill(node)
	n.wait(n.someTime())
	n.cutPowerAt(node)
	n.start(node)
}

func (n *nemesis) slowDisk(node int32) {
	perSync := upTo(n.random, oneOf(n.random, 50*time.Millisecond, 500*time.Millisecond, 10*time.Second))
	n.note("make a sync on node %d take %v", node, perSync)
	n.hardware.SlowDisk(node, perSync)
}

func (n *nemesis) failDisk(node int32) {
	err, share := oneOf(n.random, syscall.EIO, syscall.ENOSPC), oneOf(n.random, 0.01, 0.1, 1)
	n.note("fail %v of the disk operations on node %d with %q", share, node, err)
	n.hardware.FailDisk(node, err, share)
}

func (n *nemesis) fillDisk(node int32) {
	freeBytes := oneOf[int64](n.random, 0, 16<<10, diskReserveBytes-1)
	n.note("leave %d bytes free on node %d", freeBytes, node)
	n.hardware.FillDisk(node, freeBytes)
}

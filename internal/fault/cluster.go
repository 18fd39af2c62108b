package fault

import (
	"context"
	"net"
	"strconv"
	"time"

	"splav/disk"
)

// Clients stands for all clients, where a link's end is asked for.
const Clients int32 = 0

// Nodes are the ids of a Cluster's nodes.
var Nodes = []int32{1, 2, 3}

// Cluster is the system under test. An action that does not apply, such as
// killing a node that is down, does nothing.
type Cluster interface {
	// Brokers has the client address of each of Nodes, in order.
	Brokers() []string
	Dial(ctx context.Context, address string) (net.Conn, error)
	// Disk is a node's data directory. Use it only while the node is down.
	Disk(node int32) (files disk.FS, dir string)

	// Start does not wait for the node to serve.
	Start(node int32)
	Kill(node int32)
	// Stop asks the node to hand over and exit, and waits until it has.
	Stop(node int32)
	// Wipe empties the disk of a node that is down.
	Wipe(node int32)

	// Pause, Block and Delay last until Heal. Block and Delay act in one direction.
	Pause(node int32)
	Block(from, to int32)
	Delay(from, to int32, by time.Duration)
	// Cut resets the open connections between two ends.
	Cut(a, b int32)
	Heal()

	// Err reports what went wrong with no fault to excuse it, such as a node that exited.
	Err() error
}

// Hardware is a Cluster whose disks can fail. These faults too last until Heal.
type Hardware interface {
	Cluster
	// CutPower kills nodes at the same instant, and loses what they had not synced.
	CutPower(nodes ...int32)
	// CutPowerAt does so at the node's nth change to its disk, or else at Heal. For
	// a node that is down, the count begins when it starts.
	CutPowerAt(node int32, n int)
	SlowDisk(node int32, perSync time.Duration)
	// FailDisk makes a share of the node's disk operations fail with err.
	FailDisk(node int32, err error, share float64)
	FillDisk(node int32, freeBytes int64)
}

const diskReserveBytes = 1 << 20

// Settings are for the nodes. They make checkpoints, recycling, catch-up, retention
// and compaction all happen within seconds.
func Settings(checkpointBytes int) map[string]string {
	return map[string]string{
		"splav.checkpoint.bytes":               strconv.Itoa(checkpointBytes),
		"splav.write.once.bytes":               "8192",
		"splav.checkpoint.ms":                  "2000",
		"splav.disk.reserve.bytes":             strconv.Itoa(diskReserveBytes),
		"log.retention.check.interval.ms":      "500",
		"log.cleaner.backoff.ms":               "500",
		"replica.lag.time.max.ms":              "3000",
		"auto.create.topics.enable":            "false",
		"offsets.topic.num.partitions":         "3",
		"transaction.state.log.num.partitions": "3",
		"offsets.commit.timeout.ms":            "1000",
		"group.initial.rebalance.delay.ms":     "0",
		"group.min.session.timeout.ms":         "1000",

		"group.consumer.session.timeout.ms":        "2000",
		"group.consumer.min.session.timeout.ms":    "2000",
		"group.consumer.heartbeat.interval.ms":     "250",
		"group.consumer.min.heartbeat.interval.ms": "250",
		"group.consumer.assignment.interval.ms":    "100",
	}
}

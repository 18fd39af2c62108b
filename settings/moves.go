package settings

// Kafka's names for the throttles of moves, which its reassignment tool sets.
const (
	SendRate    = "leader.replication.throttled.rate"
	ReceiveRate = "follower.replication.throttled.rate"

	logDirsRate = "replica.alter.log.dirs.io.max.bytes.per.second"
)

// Moves says where partitions are placed, and how fast they change places.
type Moves struct {
	Rack                                      string
	SendBytesPerSecond, ReceiveBytesPerSecond int64
}

var moveTable = []row[Broker]{
	{"broker.rack", "", verbatim("any name", func(b *Broker, rack string) { b.Moves.Rack = rack }),
		"The node's rack or zone. Placement spreads each partition's replicas over as many as it can."},
	{SendRate, "9223372036854775807", long(1, func(b *Broker, n int64) { b.Moves.SendBytesPerSecond = n }),
		"The most bytes a second that moves read from the partitions that prefer this node as leader."},
	{ReceiveRate, "104857600", long(1, func(b *Broker, n int64) { b.Moves.ReceiveBytesPerSecond = n }),
		"The most bytes a second that moves bring to this node. A partition that is written faster never arrives. Kafka has no limit by default."},
	{logDirsRate, "9223372036854775807", long[Broker](1, nil), "A node has one data directory."},
}

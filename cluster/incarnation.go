package cluster

import "splav/replication"

// incarnation counts the forced recoveries of the cluster. Each may have lost
// committed metadata, so every number that must never repeat jumps ahead with it.
type incarnation uint32

const shardSlotBits = 16

func (n incarnation) firstVersion() uint64   { return uint64(n) << 36 }
func (n incarnation) firstProducerID() int64 { return int64(n) << 40 }

// shardID is the id of a shard founded now, in a slot of Image.shards.
func (n incarnation) shardID(slot int) replication.GroupID {
	return replication.GroupID(n)<<shardSlotBits | replication.GroupID(slot+1)
}

func slotOf(id replication.GroupID) int { return int(id&(1<<shardSlotBits-1)) - 1 }

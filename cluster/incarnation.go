package cluster

import "splav/replication"

// incarnation counts the forced recoveries of the cluster. Each may have lost
// committed metadata, so every number that must never repeat jumps ahead with it.
type incarnation uint32

// A shard's id is the incarnation that founded it, and a number that only rises.
const shardNumberBits = 24

const (
	versionBits, producerIDBits = 36, 40
	// maxIncarnation keeps a version within its six bytes of a topic id.
	maxIncarnation = versionMask >> versionBits
)

func (n incarnation) firstVersion() uint64   { return uint64(n) << versionBits }
func (n incarnation) firstProducerID() int64 { return int64(n) << producerIDBits }

// incarnationAt is the one in which a cluster had got to these numbers.
func incarnationAt(version uint64, nextProducerID int64) incarnation {
	return incarnation(max(version>>versionBits, uint64(nextProducerID)>>producerIDBits))
}

// shardAfter is the id of a shard founded now, given the newest so far.
func (n incarnation) shardAfter(last replication.GroupID) replication.GroupID {
	return max(last, replication.GroupID(n)<<shardNumberBits) + 1
}

func incarnationOf(id replication.GroupID) incarnation { return incarnation(id >> shardNumberBits) }

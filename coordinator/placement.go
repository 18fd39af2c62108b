package coordinator

import (
	"math"
	"unicode/utf16"
)

// PartitionOf places a key as Kafka does, by Java's String.hashCode, so that
// tools which compute a group's partition find its records there.
func PartitionOf(key string, partitions int32) int32 {
	var hash int32
	for _, r := range key {
		if utf16.RuneLen(r) == 2 {
			high, low := utf16.EncodeRune(r)
			hash, r = 31*hash+high, low
		}
		hash = 31*hash + r
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % partitions
}

package log

import "hash/maphash"

// DefaultMaxKeys makes a round of compaction use up to about 50 MB.
const DefaultMaxKeys = 900_000

// keyMap holds the latest offset of each key. Like Kafka's, it tells keys apart by a
// 128-bit hash, so that their length costs nothing. The seeds are random, so nobody
// can choose keys that collide.
type keyMap struct {
	seeds   [2]maphash.Seed
	offsets map[[2]uint64]int64
	maxKeys int
}

func newKeyMap(maxKeys int) *keyMap {
	if maxKeys <= 0 {
		maxKeys = DefaultMaxKeys
	}
	return &keyMap{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, offsets: map[[2]uint64]int64{}, maxKeys: maxKeys}
}

func (m *keyMap) hash(key []byte) [2]uint64 {
	return [2]uint64{maphash.Bytes(m.seeds[0], key), maphash.Bytes(m.seeds[1], key)}
}

// put reports whether there was room.
func (m *keyMap) put(key []byte, offset int64) bool {
	hash := m.hash(key)
	if len(m.offsets) >= m.maxKeys {
		if _, known := m.offsets[hash]; !known {
			return false
		}
	}
	m.offsets[hash] = offset
	return true
}

// get returns 0, which is after no record, for an unknown key.
func (m *keyMap) get(key []byte) int64 { return m.offsets[m.hash(key)] }

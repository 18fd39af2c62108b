package log

import (
	"hash/maphash"
	"math"
)

// DefaultMaxKeys makes a round of compaction use up to 100 MB, and a quarter more
// while its table grows for the last time.
const DefaultMaxKeys = 4_000_000

// keyMap holds the latest offset of each key. Like Kafka's, it tells keys apart by a
// 128-bit hash, so that their length costs nothing. The seeds are random, so nobody
// can choose keys that collide.
//
// A Go map would hold half as many keys in the same memory, and each halving doubles
// the rounds that a large log needs.
type keyMap struct {
	seeds         [2]maphash.Seed
	slots         []keySlot // probed linearly, and at most four fifths full
	keys, maxKeys int
	base          int64 // just below the first offset put
}

type keyHash [4]uint32

type keySlot struct {
	hash  keyHash
	delta uint32 // from base; zero in a free slot
}

func newKeyMap(maxKeys int) *keyMap {
	if maxKeys <= 0 {
		maxKeys = DefaultMaxKeys
	}
	return &keyMap{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, slots: make([]keySlot, 1), maxKeys: maxKeys}
}

func (m *keyMap) hash(key []byte) keyHash {
	a, b := maphash.Bytes(m.seeds[0], key), maphash.Bytes(m.seeds[1], key)
	return keyHash{uint32(a), uint32(a >> 32), uint32(b), uint32(b >> 32)}
}

// find returns the hash's slot, or the free one that it would get.
func (m *keyMap) find(hash keyHash) *keySlot {
	for i := int(uint64(hash[0]) * uint64(len(m.slots)) >> 32); ; i++ {
		if i == len(m.slots) {
			i = 0
		}
		if slot := &m.slots[i]; slot.delta == 0 || slot.hash == hash {
			return slot
		}
	}
}

// put takes rising offsets, and reports whether there was room.
func (m *keyMap) put(key []byte, offset int64) bool {
	if m.keys == 0 {
		m.base = offset - 1
	}
	hash := m.hash(key)
	slot := m.find(hash)
	if offset-m.base > math.MaxUint32 || slot.delta == 0 && m.keys == m.maxKeys {
		return false
	}
	if slot.delta == 0 {
		if m.keys++; slotsFor(m.keys) > len(m.slots) {
			m.grow()
			slot = m.find(hash)
		}
	}
	*slot = keySlot{hash, uint32(offset - m.base)}
	return true
}

func slotsFor(keys int) int { return keys + keys/4 + 1 }

// grow goes up in steps of four that end at maxKeys.
func (m *keyMap) grow() {
	room, old := m.maxKeys, m.slots
	for room/4 >= m.keys {
		room /= 4
	}
	m.slots = make([]keySlot, slotsFor(room))
	for _, slot := range old {
		if slot.delta != 0 {
			*m.find(slot.hash) = slot
		}
	}
}

// get returns 0, which is after no record, for an unknown key.
func (m *keyMap) get(key []byte) int64 {
	if slot := m.find(m.hash(key)); slot.delta != 0 {
		return m.base + int64(slot.delta)
	}
	return 0
}

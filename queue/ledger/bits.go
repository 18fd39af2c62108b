package ledger

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// PageSize is how many offsets a page has. Page n starts at offset n * PageSize.
const PageSize = 1024

// Locate returns an offset's page, and its place there.
func Locate(offset int64) (page int64, place int) { return offset / PageSize, int(offset % PageSize) }

// Bits is a set of places in a page.
type Bits [PageSize / 64]uint64

// Span is the places from first up to limit.
func Span(first, limit int) (b Bits) {
	for first < limit {
		count := min(limit-first, 64-first%64)
		b[first/64] = math.MaxUint64 >> (64 - count) << (first % 64)
		first += count
	}
	return b
}

func (b *Bits) Has(place int) bool { return b[place/64]&(1<<(place%64)) != 0 }
func (b *Bits) Add(place int)      { b[place/64] |= 1 << (place % 64) }
func (b *Bits) Remove(place int)   { b[place/64] &^= 1 << (place % 64) }

// Empty reports that the set has no place.
func (b Bits) Empty() bool { return b == Bits{} }

// Or is the union.
func (b Bits) Or(other Bits) Bits {
	for i := range b {
		b[i] |= other[i]
	}
	return b
}

// And is the intersection.
func (b Bits) And(other Bits) Bits {
	for i := range b {
		b[i] &= other[i]
	}
	return b
}

// Without is the difference.
func (b Bits) Without(other Bits) Bits {
	for i := range b {
		b[i] &^= other[i]
	}
	return b
}

// Count is the number of places.
func (b Bits) Count() (count int) {
	for _, word := range b {
		count += bits.OnesCount64(word)
	}
	return count
}

// All yields the places in order.
func (b Bits) All(yield func(place int) bool) {
	for i, word := range b {
		for ; word != 0; word &= word - 1 {
			if !yield(64*i + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}

// First is the lowest place, or PageSize if there is none.
func (b Bits) First() int {
	for place := range b.All {
		return place
	}
	return PageSize
}

func wholePage() Bits { return Span(0, PageSize) }

func (b Bits) encode() (encoded []byte) {
	switch b.Count() {
	case 0:
		return nil
	case PageSize:
		return []byte{1}
	}
	for _, word := range b {
		encoded = binary.LittleEndian.AppendUint64(encoded, word)
	}
	return encoded
}

func decodeBits(encoded []byte) (b Bits, ok bool) {
	switch len(encoded) {
	case 0:
	case 1:
		b = wholePage()
	case PageSize / 8:
		for i := range b {
			b[i] = binary.LittleEndian.Uint64(encoded[8*i:])
		}
	default:
		return b, false
	}
	return b, true
}

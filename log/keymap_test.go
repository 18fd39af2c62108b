package log

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestKeyMapAgreesWithAMap(t *testing.T) {
	for _, maxKeys := range []int{1, 2, 5, 1000} {
		random := rand.New(rand.NewPCG(1, uint64(maxKeys)))
		m, want := newKeyMap(maxKeys), map[string]int64{}
		for offset := range int64(20 * maxKeys) {
			key := strconv.Itoa(random.IntN(2 * maxKeys))
			_, known := want[key]
			fits := known || len(want) < maxKeys
			if m.put([]byte(key), offset) != fits {
				t.Fatalf("with %d of %d keys, put of %s did not report %v", len(want), maxKeys, key, fits)
			}
			if fits {
				want[key] = offset
			}
		}
		for n := range 2 * maxKeys {
			if key := strconv.Itoa(n); m.get([]byte(key)) != want[key] {
				t.Fatalf("key %s: got %d, want %d", key, m.get([]byte(key)), want[key])
			}
		}
	}
}

func TestKeyMapIsFullWhenOffsetsSpanTooFar(t *testing.T) {
	const first, last = 1 << 40, 1<<40 + math.MaxUint32 - 1
	m, key := newKeyMap(0), []byte("k")
	if !m.put(key, first) || !m.put(key, last) || m.put(key, last+1) || m.get(key) != last {
		t.Fatalf("the key is at %d", m.get(key))
	}
}

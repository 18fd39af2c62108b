package bench

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
)

// payloadPoolBytes is many batches' worth, so a codec finds few repeated records.
const (
	payloadPoolBytes = 16 << 20
	maxPayloads      = 1 << 17
)

type payloadKind int

const (
	incompressible payloadKind = iota
	jsonEvents
)

// payload is a record's value, made and checksummed before the clock starts.
type payload struct {
	value    []byte
	checksum uint32
}

func checksum(bytes []byte) uint32 { return crc32.Checksum(bytes, castagnoli) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// newPayloads returns the same values in every run.
func newPayloads(kind payloadKind, valueBytes int) []payload {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	payloads := make([]payload, min(payloadPoolBytes/valueBytes+1, maxPayloads))
	pool := make([]byte, len(payloads)*valueBytes)
	for i := range payloads {
		value := pool[i*valueBytes:][:valueBytes:valueBytes]
		if kind == jsonEvents {
			fillJSONEvent(value, random)
		} else {
			_, _ = source.Read(value) // never fails
		}
		payloads[i] = payload{value: value, checksum: checksum(value)}
	}
	return payloads
}

// fillJSONEvent writes something like a click event. A value under 80 bytes is cut short.
func fillJSONEvent(value []byte, random *rand.Rand) {
	words := []string{"view", "click", "search", "cart", "order", "login", "share", "rate"}
	event := fmt.Appendf(nil, `{"time":%d,"user":%d,"action":%q,"item":%d,"path":"`,
		1_800_000_000+random.IntN(3600), random.IntN(100_000), words[random.IntN(len(words))], random.IntN(10_000))
	for len(event) < len(value) {
		event = append(append(event, '/'), words[random.IntN(len(words))]...)
	}
	copy(value, event)
	copy(value[max(0, len(value)-2):], `"}`)
}

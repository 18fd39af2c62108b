package scan

import (
	"encoding/base64"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"splav/admin"
)

const errCursor = admin.Mistake("the cursor is not one of this topic's; the topic may have been deleted and made again")

// cursor is where each partition goes on. Backwards, that is the offset after the next record.
type cursor struct {
	backwards bool
	at        admin.Offsets
}

func (c cursor) encode(topic [16]byte) string {
	data := kbin.AppendBool(topic[:], c.backwards)
	for _, partition := range slices.Sorted(maps.Keys(c.at)) {
		data = kbin.AppendVarlong(kbin.AppendVarint(data, partition), c.at[partition])
	}
	return base64.RawURLEncoding.EncodeToString(data)
}

func parseCursor(text string, topic [16]byte) (cursor, error) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	reader := kbin.Reader{Src: data}
	of, c := reader.Uuid(), cursor{reader.Bool(), admin.Offsets{}}
	for reader.Ok() && len(reader.Src) > 0 {
		partition := reader.Varint()
		c.at[partition] = reader.Varlong()
	}
	if err != nil || !reader.Ok() || of != topic {
		return cursor{}, errCursor
	}
	return c, nil
}

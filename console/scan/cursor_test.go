package scan

import (
	"maps"
	"testing"

	"splav/admin"
)

func FuzzParseCursor(f *testing.F) {
	topic := [16]byte{1}
	f.Add(cursor{true, admin.Offsets{0: 7, 9999: 1 << 40}}.encode(topic))
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parseCursor(text, topic)
		if err != nil {
			return
		}
		if again, err := parseCursor(c.encode(topic), topic); err != nil || again.backwards != c.backwards || !maps.Equal(again.at, c.at) {
			t.Errorf("%q gave %v, and then %v: %v", text, c, again, err)
		}
		if _, err := parseCursor(text, [16]byte{2}); err == nil {
			t.Errorf("%q serves another topic", text)
		}
	})
}

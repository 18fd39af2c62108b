package partition

import (
	"math"
	"testing"
	"time"
)

func TestPacing(t *testing.T) {
	const batches, batchBytes, batchTime = 10_000, 1000, 100 * time.Microsecond // a second of work
	for _, test := range []struct {
		name           string
		producing      bool
		bytesPerSecond float64
		want           time.Duration
	}{
		{"an idle node", false, math.MaxFloat64, time.Second},
		{"beside producers", true, math.MaxFloat64, 4 * time.Second},
		{"at a set rate", false, 1e6, 10 * time.Second},
		{"the slower of the two", true, 5e6, 4 * time.Second},
	} {
		began := time.Unix(0, 0)
		now, p, flushes := began, pacer{resumed: began}, uint64(0)
		for range batches {
			if now = now.Add(batchTime); test.producing {
				flushes++
			}
			now = now.Add(p.rest(now, batchBytes, flushes, test.bytesPerSecond))
		}
		if took := now.Sub(began); (took - test.want).Abs() > test.want/100 {
			t.Errorf("%s: took %v, want %v", test.name, took, test.want)
		}
	}
}

package bench

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
)

func TestEventsAreValidJSONOfAnySize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for size := 80; size < 2000; size++ {
		value := make([]byte, size)
		if fillJSONEvent(value, random); !json.Valid(value) {
			t.Fatalf("not JSON: %s", value)
		}
	}
}

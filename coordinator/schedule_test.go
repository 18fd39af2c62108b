package coordinator

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestScheduleAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var schedule Schedule[int]
		model := map[int]time.Time{}
		keys := rapid.IntRange(0, 15)
		times := rapid.Map(rapid.Int64Range(1, 50), func(s int64) time.Time { return time.Unix(s, 0) })
		earliest := func() (at time.Time) {
			for _, each := range model {
				at = Earlier(at, each)
			}
			return at
		}
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				key, at := keys.Draw(t, "key"), times.Draw(t, "at")
				schedule.Set(key, at)
				model[key] = at
			},
			"remove": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				schedule.Remove(key)
				delete(model, key)
			},
			"pop": func(t *rapid.T) {
				now, next := times.Draw(t, "now"), earliest()
				key, due := schedule.PopDue(now)
				if due != (len(model) > 0 && !next.After(now)) || due && !model[key].Equal(next) {
					t.Fatalf("popped %d, %v from %v", key, due, model)
				}
				if due {
					delete(model, key)
				}
			},
			"": func(t *rapid.T) {
				if !schedule.Next().Equal(earliest()) {
					t.Fatalf("next is %v in %v", schedule.Next(), model)
				}
			},
		})
	})
}

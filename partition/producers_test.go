package partition

import (
	"errors"
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"
)

// modelProducer keeps a producer's whole history, with sequences that never wrap.
type modelProducer struct {
	epoch    int16
	lastSeen int64
	history  []modelBatch
}

type modelBatch struct{ first, count, offset int64 }

const sequenceSpace = math.MaxInt32 + 1

func (m *modelProducer) next() int64 {
	last := m.history[len(m.history)-1]
	return (last.first + last.count) % sequenceSpace
}

// decide returns the offset of the batch that b repeats, or -1.
func (m *modelProducer) decide(epoch int16, b modelBatch, follows bool) (int64, error) {
	if m == nil {
		if follows {
			return -1, kerr.OutOfOrderSequenceNumber
		}
		return -1, nil
	}
	if epoch < m.epoch {
		return -1, kerr.InvalidProducerEpoch
	}
	want := int64(0)
	if epoch == m.epoch {
		want = m.next()
		for _, old := range m.history[max(0, len(m.history)-5):] {
			if old.first == b.first && old.count == b.count {
				return old.offset, nil
			}
		}
	}
	if b.first != want {
		return -1, kerr.OutOfOrderSequenceNumber
	}
	return -1, nil
}

func TestProducersAgreeWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state, model := new(producers), map[int64]*modelProducer{}
		var now, end int64
		send := func(t *rapid.T, id int64, epoch int16, b modelBatch) {
			follows := rapid.Bool().Draw(t, "follows")
			wantOffset, wantErr := model[id].decide(epoch, b, follows)
			batch := sequenced{producerID: id, epoch: epoch, first: int32(b.first), last: addSequence(int32(b.first), int32(b.count-1))}
			duplicate, err := state.check(batch, follows, now)
			offset := int64(-1)
			if duplicate != nil {
				offset = duplicate.baseOffset
			}
			if !errors.Is(err, wantErr) || offset != wantOffset {
				t.Fatalf("%+v: got offset %d, %v; want %d, %v", batch, offset, err, wantOffset, wantErr)
			}
			if err != nil || duplicate != nil {
				return
			}
			state.record(batch, end, -1, now)
			if model[id] == nil || model[id].epoch != epoch {
				model[id] = &modelProducer{epoch: epoch}
			}
			b.offset = end
			model[id].history, model[id].lastSeen = append(model[id].history, b), now
			end += b.count
			now++
		}
		ids, counts := rapid.Int64Range(0, 2), rapid.Int64Range(1, 3)
		known := func(t *rapid.T) (int64, *modelProducer) {
			id := ids.Draw(t, "id")
			if model[id] == nil {
				t.Skip()
			}
			return id, model[id]
		}
		t.Repeat(map[string]func(*rapid.T){
			"anything": func(t *rapid.T) {
				first := rapid.SampledFrom([]int64{0, 1, 2, math.MaxInt32 - 3, math.MaxInt32}).Draw(t, "first")
				send(t, ids.Draw(t, "id"), rapid.Int16Range(0, 2).Draw(t, "epoch"), modelBatch{first: first, count: counts.Draw(t, "count")})
			},
			"next": func(t *rapid.T) {
				id, m := known(t)
				for range rapid.IntRange(1, 4).Draw(t, "batches") {
					send(t, id, m.epoch, modelBatch{first: m.next(), count: counts.Draw(t, "count")})
				}
			},
			"resend": func(t *rapid.T) {
				id, m := known(t)
				send(t, id, m.epoch, rapid.SampledFrom(m.history).Draw(t, "batch"))
			},
			"expire": func(t *rapid.T) {
				cutoff := now - rapid.Int64Range(0, 20).Draw(t, "age")
				state.expire(cutoff)
				for id, m := range model {
					if m.lastSeen <= cutoff {
						delete(model, id)
					}
				}
			},
			"restart": func(t *rapid.T) {
				saved := state.save()
				state = new(producers)
				if err := state.load(saved); err != nil {
					t.Fatal(err)
				}
			},
		})
	})
}

func TestOnlyALongSilentProducerMakesRoomForANewOne(t *testing.T) {
	var state producers
	for id := range int64(MaxProducers) {
		state.record(sequenced{producerID: id}, id, -1, 0)
	}
	state.record(sequenced{producerID: 0, first: 1, last: 1}, MaxProducers, -1, 1)

	newcomer, later := sequenced{producerID: MaxProducers}, producerRetryWindow.Milliseconds()
	if _, err := state.check(newcomer, false, later-1); !errors.Is(err, kerr.ThrottlingQuotaExceeded) {
		t.Fatalf("while all may be retrying: %v", err)
	}
	if _, err := state.check(newcomer, false, later); err != nil {
		t.Fatal(err)
	}
	state.record(newcomer, MaxProducers+1, -1, later)
	if len(state.byID) != MaxProducers || state.byID[0] == nil || state.byID[1] != nil {
		t.Fatalf("%d producers; want the limit, with only producer 1 forgotten", len(state.byID))
	}
}

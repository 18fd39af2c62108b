package group

import (
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/partition"
)

func (p *pair) stageAt(producerID, position int64) error {
	return p.Stage(p.t.Context(), "g", &CommitRequest{Caller: outsider, Offsets: []Offset{orders(position)}}, Transaction{ProducerID: producerID})
}

func (p *pair) commitAt(position int64) error {
	return p.Commit(p.t.Context(), "g", &CommitRequest{Caller: outsider, Offsets: []Offset{orders(position)}})
}

func (p *pair) markFor(producerID int64, commit bool) error {
	return p.Mark(p.t.Context(), 0, partition.Marker{ProducerID: producerID, Commit: commit})
}

// position is the committed offset, and whether an open transaction may change it.
type position struct {
	offset   int64
	unstable bool
}

func (p *pair) position() position {
	queries := []Query{{Group: "g", Offsets: []Offset{orders(0)}}, {Group: "g", Offsets: []Offset{orders(0)}, RequireStable: true}}
	p.Fetch(p.t.Context(), queries)
	p.is(queries[0].Err, nil)
	return position{queries[0].Offsets[0].Offset, queries[1].Offsets[0].Err != nil}
}

func TestTheLastRecordThatIsNotAbortedWins(t *testing.T) {
	onPair(t, func(p *pair) {
		p.is(p.stageAt(1, 10), nil)
		p.is(p.stageAt(2, 20), nil)
		p.is(p.stageAt(3, 30), nil)
		equal(p, p.position(), position{NoOffset, true})
		p.is(p.markFor(2, true), nil)
		p.is(p.markFor(1, true), nil)
		equal(p, p.position(), position{20, true})
		p.is(p.markFor(3, false), nil)
		equal(p, p.position(), position{20, false})

		p.is(p.stageAt(1, 40), nil)
		p.is(p.Delete(p.t.Context(), []string{"g"})[0], nil)
		p.is(p.markFor(1, true), nil)
		equal(p, p.position(), position{NoOffset, false})
		equal(p, p.config.memory.used.Load(), 0)
	})
}

func TestStagedOffsetsNeverExpire(t *testing.T) {
	onPair(t, func(p *pair) {
		p.is(p.commitAt(1), nil)
		p.is(p.stageAt(1, 2), nil)
		time.Sleep(2 * week)
		p.failOver()
		equal(p, p.position(), position{1, true})
		p.is(p.markFor(1, true), nil)
		equal(p, p.position(), position{2, false})
	})
}

// Writes are queued before earlier ones are judged, and some are refused.
func TestWhatIsServedIsWhatTheLogReplaysTo(t *testing.T) {
	onPair(t, func(p *pair) {
		random := rand.New(rand.NewPCG(1, 1))
		for round := range int64(150) {
			p.position() // the table is loaded
			p.log.Hold()
			var requests sync.WaitGroup
			for i := range random.Int64N(6) {
				producerID, at, kind := random.Int64N(2), 10*round+i, random.IntN(5)
				var refusal, want error
				if kind > 0 && random.IntN(4) == 0 {
					refusal, want = kerr.InvalidProducerEpoch, kerr.InvalidProducerEpoch
					if kind > 2 {
						refusal, want = coordinator.ErrRepeated, nil
					}
				}
				p.log.JudgeNext(refusal)
				requests.Go(func() {
					switch kind {
					case 0:
						p.is(p.commitAt(at), nil)
					case 1, 2:
						p.is(p.stageAt(producerID, at), want)
					default:
						p.is(p.markFor(producerID, kind == 3), want)
					}
				})
				synctest.Wait()
			}
			p.log.Release()
			requests.Wait()
			served := p.position()
			p.failOver()
			equal(p, p.position(), served)
		}
	})
}

func TestDroppingADeletedTopicsOffsetSparesOneStagedForItsSuccessor(t *testing.T) {
	onPair(t, func(p *pair) {
		p.is(p.stageAt(1, 10), nil)
		p.deleted.Store(ordersID, true)
		p.is(p.markFor(1, true), nil)

		recreated := Offset{Topic: "orders", TopicID: [16]byte{3}, Offset: 2}
		p.is(p.Stage(p.t.Context(), "g", &CommitRequest{Caller: outsider, Offsets: []Offset{recreated}}, Transaction{ProducerID: 1}), nil)
		p.failOver()
		equal(p, p.position(), position{NoOffset, true})
		p.is(p.markFor(1, true), nil)
		equal(p, p.position(), position{2, false})
	})
}

func TestATransactionMayNameAPartitionManyTimes(t *testing.T) {
	onPair(t, func(p *pair) {
		const times = 20_000
		request := &CommitRequest{Caller: outsider}
		for i := range int64(times) {
			request.Offsets = append(request.Offsets, orders(i+1))
		}
		p.position() // the table is loaded
		p.log.JudgeNext(kerr.InvalidProducerEpoch)
		p.is(p.Stage(p.t.Context(), "g", request, Transaction{ProducerID: 1}), kerr.InvalidProducerEpoch)
		equal(p, p.position(), position{NoOffset, false})
		equal(p, p.config.memory.used.Load(), 0)

		p.is(p.Stage(p.t.Context(), "g", request, Transaction{ProducerID: 1}), nil)
		p.is(p.markFor(1, true), nil)
		equal(p, p.position(), position{times, false})
	})
}

package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/twmb/franz-go/pkg/kgo"
)

func delayHeader(name, value string) []kgo.RecordHeader {
	return []kgo.RecordHeader{{Key: name, Value: []byte(value)}}
}

// delayed holds many jobs for between one hour and a day, each for its own time.
func delayed(ctx context.Context, t *trial) error {
	if has, err := t.hasDelays(ctx); !has {
		return err
	}
	queue, err := t.newShareQueue(ctx)
	if err != nil {
		return err
	}
	const readyID = 1 << 63
	arrived := make(chan uint64, 1)
	visit := func(id uint64, _ []byte) {
		select {
		case arrived <- id:
		default:
		}
	}
	return t.withWorkers(ctx, queue, visit, func(ctx context.Context) error {
		body := t.payloads[0].value
		passReadyJob := func() error {
			if err := errors.Join(queue.Send(ctx, readyID, body), queue.Flush(ctx)); err != nil {
				return err
			}
			select {
			case id := <-arrived:
				if id != readyID {
					return fmt.Errorf("job %d was delivered an hour early", id)
				}
				return nil
			case <-time.After(stallTimeout):
				return errors.New("a ready job was not delivered")
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if err := passReadyJob(); err != nil {
			return err
		}
		random := rand.New(rand.NewPCG(1, 2))
		filling, err := t.measure(func() error {
			for id := range uint64(t.Keys) {
				delay := time.Hour.Milliseconds() + random.Int64N(23*time.Hour.Milliseconds())
				if err := queue.send(ctx, id, body, delayHeader("splav-delay", strconv.FormatInt(delay, 10)+"ms")); err != nil {
					return err
				}
			}
			return queue.Flush(ctx)
		})
		if err != nil {
			return err
		}
		passing, err := t.measure(passReadyJob)
		if err != nil {
			return err
		}
		t.report("sent", float64(t.Keys)/filling.elapsed.Seconds(), "jobs/s", Higher)
		t.report("a ready job behind them", passing.elapsed.Seconds()*1000, "ms", Lower)
		return t.reportLargestNode()
	})
}

func (t *trial) reportLargestNode() error {
	if t.target.Cluster == nil {
		return nil
	}
	var most int64
	for _, node := range t.target.Cluster.Nodes() {
		usage, err := node.Usage()
		if err != nil {
			return err
		}
		most = max(most, usage.ResidentBytes)
	}
	t.report("memory of the largest node", float64(most)/megabyte, "MB", Lower)
	return nil
}

// due sends jobs at a fixed rate, each for a moment a little later, and measures
// how long after that moment a worker has it. A job's id is its moment, so the
// cluster's clocks must agree with this one.
func due(ctx context.Context, t *trial) error {
	if has, err := t.hasDelays(ctx); !has {
		return err
	}
	queue, err := t.newShareQueue(ctx)
	if err != nil {
		return err
	}
	const relativeAccuracy = 0.005
	lateness, err := ddsketch.NewDefaultDDSketch(relativeAccuracy)
	if err != nil {
		return err
	}
	ledger := &jobLedger{progress: make(chan struct{}, 1)}
	var mu sync.Mutex
	var earliest time.Duration
	visit := func(id uint64, _ []byte) {
		late := time.Since(time.UnixMilli(int64(id)))
		mu.Lock()
		defer mu.Unlock()
		earliest = min(earliest, late)
		_ = lateness.Add(late.Seconds() * 1000) // any finite value is in range
		ledger.count()
	}
	send := func(ctx context.Context, duration time.Duration) error {
		mu.Lock()
		lateness.Clear()
		mu.Unlock()
		end, spread := time.Now().Add(duration), min(duration/2, time.Second)+time.Millisecond
		for next := time.Now(); !next.After(end); next = next.Add(time.Second / time.Duration(t.Rate)) {
			time.Sleep(time.Until(next))
			moment := time.UnixMilli(next.Add(spread + rand.N(spread)).UnixMilli())
			header := delayHeader("splav-deliver-at", moment.UTC().Format(time.RFC3339Nano))
			if err := queue.send(ctx, uint64(moment.UnixMilli()), t.payloads[0].value, header); err != nil {
				return err
			}
			ledger.sent++
		}
		return errors.Join(queue.Flush(ctx), ledger.await(ctx, 0))
	}
	err = t.withWorkers(ctx, queue, visit, func(ctx context.Context) error {
		if err := send(ctx, t.leadIn()); err != nil {
			return err
		}
		return send(ctx, t.Duration)
	})
	if err != nil {
		return err
	}
	if earliest < 0 {
		return fmt.Errorf("a job was delivered %v early", -earliest)
	}
	late, err := lateness.GetValuesAtQuantiles([]float64{0.5, 0.99})
	if err == nil {
		t.report("late p50", late[0], "ms", Lower)
		t.report("late p99", late[1], "ms", Lower)
	}
	return err
}

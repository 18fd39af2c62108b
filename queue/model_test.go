package queue

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"splav/cluster"
	"splav/queue/ledger"
	"splav/settings"
)

var modelSeeds = flag.Uint64("seeds", 6, "how many seeds to try against the model")

// modelJob is a job as the documentation describes it.
type modelJob struct {
	id                 JobID
	key                string
	priority, attempts int
	due, expiry        time.Time
	receipt            string
	settled, dead      bool
}

type model struct {
	*testbed
	random  *rand.Rand
	spec    Spec
	jobs    []*modelJob
	filters int
}

func TestQueuesAgreeWithAModel(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			withNodes(t, 1+2*int(seed%3/2), map[string]string{"log.retention.check.interval.ms": "3000"}, func(b *testbed) {
				m := &model{testbed: b, random: rand.New(rand.NewPCG(seed, 0))}
				m.spec = Spec{Retry: []time.Duration{0, 2 * time.Second}, Timeout: time.Hour, OrderByKey: seed%2 == 1}
				b.create(m.spec)
				b.configure(cluster.GroupResource("q"), map[string]string{"share.partition.max.record.locks": "100000"})
				for range 120 {
					m.passTime(0)
					m.step()
				}
				m.checkStats()
			})
		})
	}
}

func (m *model) step() {
	switch n := m.random.IntN(100); {
	case n < 15:
		m.sendSome()
	case n < 50:
		m.receiveSome()
	case n < 75:
		m.settleSome(0.7)
	case n < 85:
		m.passTime(time.Duration(m.random.IntN(1500)) * time.Millisecond)
	case n < 89 && len(m.jobs) > 0:
		j := m.jobs[m.random.IntN(len(m.jobs))]
		if err := m.door().Cancel(m.Context(), "q", j.id); (err == nil) != (!j.settled && j.receipt == "") {
			m.Fatalf("cancelling %+v: %v", j, err)
		} else if err == nil {
			j.settled = true
		}
	case n < 92: // another filter that lets everything pass has the index built again
		m.filters++
		m.configure(cluster.GroupResource("q"), map[string]string{settings.FilterConfig: fmt.Sprint("#,", m.filters)})
	case n < 95:
		m.settleSome(1)
		m.cutAll()
		m.startAll()
		m.leader("q")
		m.leader("dlq.q")
		m.passTime(3 * time.Second)
	default:
		m.checkStats()
	}
}

// passTime ends clear of any deadline, which the queue rounds to its own advantage.
func (m *model) passTime(d time.Duration) {
	time.Sleep(d)
	near := func(t time.Time) bool { return time.Until(t).Abs() < 3*time.Millisecond }
	for slices.ContainsFunc(m.jobs, func(j *modelJob) bool { return near(j.due) || near(j.expiry) }) {
		time.Sleep(5 * time.Millisecond)
	}
	synctest.Wait()
	for _, j := range m.jobs {
		if !j.settled && j.receipt == "" && !j.expiry.IsZero() && j.expiry.Before(time.Now()) {
			j.settled, j.dead = true, true
		}
	}
}

func (m *model) sendSome() {
	var jobs []NewJob
	first, now, special := len(m.jobs), time.Now(), m.random.Float64()*float64(m.random.IntN(2))
	for range 1 + m.random.IntN(500) {
		j := &modelJob{key: strconv.Itoa(m.random.IntN(200))}
		var headers []string
		wait := func(header string) time.Time {
			if m.random.Float64() >= special {
				return time.Time{}
			}
			d := time.Duration(1+m.random.IntN(20)) * 500 * time.Millisecond
			headers = append(headers, header, d.String())
			return now.Add(d)
		}
		if j.due = wait(ledger.DelayHeader); m.random.IntN(4) == 0 {
			j.expiry = wait(ledger.TTLHeader)
		}
		if m.random.Float64() < special/2 {
			j.priority = m.random.IntN(3)
			headers = append(headers, ledger.PriorityHeader, strconv.Itoa(j.priority))
		}
		jobs, m.jobs = append(jobs, job(fmt.Sprint(j.key, "=", len(m.jobs)), headers...)), append(m.jobs, j)
	}
	for i, id := range m.send(jobs...) {
		m.jobs[first+i].id = id
	}
}

func (m *model) receiveSome() {
	var ready []*modelJob
	taken := map[string]bool{}
	for _, j := range m.jobs {
		if !j.settled && j.receipt == "" && j.due.Before(time.Now()) && !taken[j.key] {
			ready = append(ready, j)
		}
		taken[j.key] = taken[j.key] || m.spec.OrderByKey && !j.settled
	}
	slices.SortStableFunc(ready, func(a, b *modelJob) int { return cmp.Compare(b.priority, a.priority) })
	most := 1 + m.random.IntN(400)
	var want []*modelJob
	for _, j := range ready {
		last := j.attempts == len(m.spec.Retry)
		if len(want) == most || len(want) > 0 && (last || j.priority != want[0].priority) {
			break
		}
		if want = append(want, j); last {
			break
		}
	}
	got := m.receive(most, 0)
	if len(got) != len(want) {
		m.Fatalf("received %d jobs, want %d", len(got), len(want))
	}
	for i, j := range want {
		if j.attempts++; got[i].ID != j.id || got[i].Attempts != j.attempts || string(got[i].Value) != fmt.Sprint(j.id.Offset) {
			m.Fatalf("received %+v, want %+v", got[i], j)
		}
		j.receipt = got[i].Receipt
	}
}

func (m *model) settleSome(share float64) {
	byOutcome := map[Outcome][]Job{}
	for _, j := range m.jobs {
		if j.receipt == "" || m.random.Float64() >= share {
			continue
		}
		outcome := []Outcome{Accept, Accept, Accept, Accept, Accept, Release, Release, Reject}[m.random.IntN(8)]
		byOutcome[outcome], j.receipt = append(byOutcome[outcome], Job{Receipt: j.receipt}), ""
		if outcome != Release || j.attempts > len(m.spec.Retry) {
			j.settled, j.dead = true, outcome != Accept
		} else {
			j.due = time.Now().Add(m.spec.Retry[j.attempts-1])
		}
	}
	for outcome, jobs := range byOutcome {
		for some := range slices.Chunk(jobs, MaxReceive) {
			m.settle(Ack{Outcome: outcome}, some...)
		}
	}
}

func (m *model) checkStats() {
	m.passTime(0)
	var want Stats
	for _, j := range m.jobs {
		switch {
		case j.dead:
			want.Dead++
		case j.settled:
		case j.receipt != "":
			want.Running++
		case j.due.After(time.Now()):
			want.Delayed++
		default:
			want.Ready++
		}
	}
	m.expectStats(want)
}

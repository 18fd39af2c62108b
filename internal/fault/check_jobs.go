package fault

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// The anomalies of a queue.
const (
	LostJob       Anomaly = "job neither acknowledged nor dead-lettered"
	ReturnedJob   Anomaly = "settled job came back"
	EarlyJob      Anomaly = "job delivered early"
	ForgottenTry  Anomaly = "attempt forgotten"
	DoubledJob    Anomaly = "job stored twice"
	DoubledLetter Anomaly = "doubled dead letter"
	FalseLetter   Anomaly = "accepted job was dead-lettered"
)

// JobDelivery is one job in the answer to a fetch.
type JobDelivery struct {
	Job       string
	Partition int32
	Offset    int64
	Attempt   int16
	Asked     Span
	// Answer is what the worker goes on to say, or zero.
	Answer int8
}

// JobHistory is all that a queue's clients asked and were told. It is safe for concurrent use.
type JobHistory struct {
	mu   sync.Mutex
	jobs map[string]*jobLife
}

type jobLife struct {
	name       string
	stored     bool
	sentAt     time.Duration
	deliveries []JobDelivery
	confirmed  []confirmation
}

type confirmation struct {
	JobDelivery
	at time.Duration
}

func (j *jobLife) String() string { return j.name }

func (h *JobHistory) edit(job string, change func(*jobLife)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.jobs == nil {
		h.jobs = map[string]*jobLife{}
	}
	if h.jobs[job] == nil {
		h.jobs[job] = &jobLife{name: job}
	}
	change(h.jobs[job])
}

// Sent records a job that is stored, and when sending it began.
func (h *JobHistory) Sent(job string, began time.Duration) {
	h.edit(job, func(j *jobLife) { j.stored, j.sentAt = true, began })
}

// Delivered records a delivery, whose answer may take effect at any later time.
func (h *JobHistory) Delivered(d JobDelivery) {
	h.edit(d.Job, func(j *jobLife) { j.deliveries = append(j.deliveries, d) })
}

// Confirmed records that a node has acknowledged the answer to a delivery.
func (h *JobHistory) Confirmed(d JobDelivery, at time.Duration) {
	h.edit(d.Job, func(j *jobLife) { j.confirmed = append(j.confirmed, confirmation{d, at}) })
}

// Check takes the dead letters of a queue in which only the pinned jobs are unsettled.
func (h *JobHistory) Check(dead []string) (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	v, letters := &verdict{counts: map[Anomaly]int{}}, map[string]int{}
	for _, job := range dead {
		letters[job]++
	}
	for _, name := range slices.Sorted(maps.Keys(h.jobs)) {
		h.jobs[name].check(v, letters[name])
	}
	for _, violation := range v.violations {
		err = errors.Join(err, violation)
	}
	return err
}

func (j *jobLife) check(v *verdict, letters int) {
	kind := kindOfJob(j.name)
	accepted := slices.ContainsFunc(j.deliveries, func(d JobDelivery) bool { return d.Answer == acceptJob })
	if j.stored && kind != pinnedJob && !accepted && letters == 0 {
		v.add(LostJob, j, "delivered %d times", len(j.deliveries))
	}
	if letters > 1 {
		v.add(DoubledLetter, j, "%d copies", letters)
	}
	for _, d := range j.deliveries {
		if first := j.deliveries[0]; d.Offset != first.Offset {
			v.add(DoubledJob, j, "at offsets %d and %d", first.Offset, d.Offset)
		}
		if kind == pinnedJob || kind == delayedJob && d.Asked.End < j.sentAt+jobDelay {
			v.add(EarlyJob, j, "sent at %v, and delivered by %v", j.sentAt, d.Asked.End)
		}
	}
	for _, c := range j.confirmed {
		switch {
		case c.Answer == acceptJob && letters > 0:
			v.add(FalseLetter, j, "accepted by %v", c.at)
		case c.Answer == rejectJob && letters == 0:
			v.add(LostJob, j, "rejected by %v", c.at)
		}
		for _, d := range j.deliveries {
			switch {
			case d.Asked.Begin <= c.at:
			case c.Answer != releaseJob:
				v.add(ReturnedJob, j, "settled by %v, and fetched again after %v", c.at, d.Asked.Begin)
			case d.Attempt <= c.Attempt:
				v.add(ForgottenTry, j, "attempt %d was released by %v, and attempt %d fetched after %v", c.Attempt, c.at, d.Attempt, d.Asked.Begin)
			}
		}
	}
}

package queue

import "time"

// Want is a worker's request for jobs from one partition.
type Want struct {
	Member string
	// MaxBytes gives way to the first batch.
	MaxRecords, MaxBytes int
	// WholeBatches lets a delivery exceed MaxRecords to finish a batch.
	WholeBatches bool
	// Wake, a channel of capacity one, gets a token when an empty delivery is worth
	// asking for again. Pass it to Unwatch when the poll is over. It may be nil.
	Wake chan<- struct{}
	// After is an acknowledgement that came with this request, or nil. Its commit
	// proves that this node still leads, which otherwise takes a round trip.
	After *Commit
}

// Delivery is jobs that are locked for a member. They have one priority.
type Delivery struct {
	// Batches holds the jobs, in order of offset, and perhaps other records.
	Batches []byte
	Ranges  []Range
	Count   int
	// Lock is how long the member has them.
	Lock time.Duration
	// Crowded says that there is no job because the workers hold as many as they may.
	Crowded bool
}

// Range is jobs from First to Last. Attempt counts from 1.
type Range struct {
	First, Last int64
	Attempt     int16
}

// Outcome is what a worker says of a job. The values are the Kafka protocol's.
type Outcome int8

const (
	// Gap says that there is no record at the offset.
	Gap Outcome = iota
	// Accept settles the job.
	Accept
	// Release has the job tried again, if it has attempts left.
	Release
	// Reject makes the job a dead letter.
	Reject
	// Renew starts the job's lock again.
	Renew
)

// MaxReasonBytes is how much of a reason is kept.
const MaxReasonBytes = 1024

// Ack gives the jobs from First to Last one outcome.
type Ack struct {
	First, Last int64
	Outcome     Outcome
	// Reason says why jobs are released or rejected.
	Reason string
	// Delay replaces the back-off of a Release, or the lock's duration for a Renew. It may be nil.
	Delay *time.Duration
}

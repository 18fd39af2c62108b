package queue

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
	"splav/queue/queuepb"
)

// JobID is a job's place in its queue's topic. It is written PARTITION-OFFSET.
type JobID struct {
	Partition int32
	Offset    int64
}

func (id JobID) String() string { return fmt.Sprintf("%d-%d", id.Partition, id.Offset) }

// ParseJobID undoes String.
func ParseJobID(text string) (JobID, error) {
	before, after, _ := strings.Cut(strings.TrimSpace(text), "-")
	index, badIndex := strconv.ParseUint(before, 10, 31)
	offset, badOffset := strconv.ParseUint(after, 10, 62)
	if badIndex != nil || badOffset != nil {
		return JobID{}, fmt.Errorf("%w: %.100q is not a job's id, which looks like 0-42", kerr.InvalidRequest, text)
	}
	return JobID{int32(index), int64(offset)}, nil
}

// NewJob is a job to send. Its delay, priority and time to live are among the
// headers; package ledger names them.
type NewJob struct {
	Key, Value []byte
	Headers    []kmsg.Header
	// ID, unless it is empty, makes one job of all that are sent with it within the queue's window.
	ID string
}

// Sent is what became of a NewJob.
type Sent struct {
	ID JobID
	// Duplicate says that ID is the job that was sent earlier.
	Duplicate bool
	Err       error
}

// State is where a job is in its life.
type State string

const (
	// Ready jobs wait for a worker, or for an earlier job with their key.
	Ready State = "ready"
	// Delayed jobs wait for their time, or sit out a back-off.
	Delayed State = "delayed"
	// Running jobs are locked by a worker.
	Running State = "running"
	// Dying jobs are on their way to the dead-letter topic.
	Dying State = "dying"
	// Dead is the state of a dead letter.
	Dead State = "dead"
	// Settled jobs were accepted, cancelled, filtered out or dead-lettered. Their content may be gone.
	Settled State = "settled"
)

// Job is a job as it is received or shown, or a dead letter.
type Job struct {
	ID         JobID
	Key, Value []byte
	Headers    []kmsg.Header
	SentAt     time.Time
	State      State
	// Attempts includes the one that is running.
	Attempts int
	// Due is when a Delayed job becomes ready, or a Running one's lock ends.
	Due time.Time
	// Reason is why the last attempt failed, or why the job died.
	Reason string
	// Receipt comes with a received job, and is good on any node while its lock lasts.
	Receipt string
	// Origin is, for a dead letter, the id that the job had.
	Origin JobID
}

// Stats counts a queue's unsettled jobs and its dead letters.
type Stats struct {
	Ready, Delayed, Running, Dead int64
	// OldestAge is that of the oldest unsettled job, or zero.
	OldestAge time.Duration
}

// Spec describes a queue. Zero values stand for the defaults.
type Spec struct {
	Name       string
	Partitions int32
	Replicas   int16
	// Retry is the back-offs: three mean four attempts.
	Retry []time.Duration
	// Timeout is the lock's duration.
	Timeout time.Duration
	// MaxLength bounds the unsettled jobs. Each partition gets an equal share, rounded up.
	MaxLength  int64
	OrderByKey bool
	// Namer is the creator's auth.Caller.Namer, if access is controlled. Info leaves it out.
	Namer string
}

// Info describes a queue that exists.
type Info struct {
	Spec
	Attempts        int
	DeadLetterTopic string
}

// Progress is how far a group is in a partition.
type Progress struct {
	// Start is the first unsettled offset, and Lag the number of unsettled ones.
	// Both are -1 if the group has not read the partition.
	Start, Lag  int64
	LeaderEpoch int32
}

func nowMs() int64 { return time.Now().UnixMilli() }

func jobOf(j *queuepb.Job) Job {
	job := Job{
		ID: JobID{j.Partition, j.Offset}, Key: j.Key, Value: j.Value, Headers: decodeHeaders(j.Headers),
		State: State(j.State), Attempts: int(j.Attempts), Reason: string(j.Reason),
	}
	if j.SentMs > 0 {
		job.SentAt = time.UnixMilli(j.SentMs)
	}
	if j.DueMs > 0 {
		job.Due = time.UnixMilli(j.DueMs)
	}
	return job
}

func decodeHeaders(encoded []byte) (headers []kmsg.Header) {
	for key, value := range protocol.Headers(encoded) {
		headers = append(headers, kmsg.Header{Key: string(key), Value: value})
	}
	return headers
}

// header is the last value under a key.
func header(headers []kmsg.Header, key string) string {
	for _, h := range slices.Backward(headers) {
		if h.Key == key {
			return string(h.Value)
		}
	}
	return ""
}

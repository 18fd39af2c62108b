package coordinator

import (
	"context"
	"log/slog"
	"time"

	"splav/protocol"
)

// keptStepBytes bounds the buffer that a partition keeps between steps.
const keptStepBytes = 64 << 10

// Step carries the time into one call of a machine, and the work out of it.
type Step struct {
	Now time.Time
	// Epoch is the leader epoch at which the machine was loaded.
	Epoch int32
	// Records are to be written. Up to MaxAtomicBytes of them commit together or not at all.
	Records []protocol.Record
	// Notes are to be logged.
	Notes []Note

	// Effects are to be run once the step is committed, each on a goroutine of its
	// own. Their context ends when the machine is discarded.
	Effects []func(context.Context)

	proposal *proposal
	replies  []*latch
	bytes    []byte
}

// Note is a line for the operator's log.
type Note struct {
	Level   slog.Level
	Message string
	Attrs   []slog.Attr
}

// Write yields a record, copying key and value. A nil value is a tombstone.
func (s *Step) Write(key, value []byte) {
	s.Records = append(s.Records, protocol.Record{Timestamp: s.Now.UnixMilli(), Key: s.keep(key), Value: s.keep(value)})
}

// Note yields a line for the log.
func (s *Step) Note(level slog.Level, message string, attrs ...slog.Attr) {
	s.Notes = append(s.Notes, Note{level, message, attrs})
}

func (s *Step) keep(data []byte) []byte {
	if data == nil {
		return nil
	}
	s.bytes = append(s.bytes, data...)
	return s.bytes[len(s.bytes)-len(data):]
}

func (s *Step) reset() {
	if cap(s.bytes) > keptStepBytes {
		*s = Step{}
		return
	}
	clear(s.replies)
	*s = Step{Records: s.Records[:0], replies: s.replies[:0], bytes: s.bytes[:0]}
}

// Reply is the answer to a request that a machine may keep for a later step.
type Reply[T any] struct {
	latch
	value T
	sent  bool
}

// latch holds a reply's reader back until the runtime has queued the step's records.
type latch struct {
	released chan struct{}
	after    *write
}

// NewReply returns a reply that is not sent yet.
func NewReply[T any]() *Reply[T] {
	return &Reply[T]{latch: latch{released: make(chan struct{})}}
}

// Send answers the request once the step's records are committed.
func (r *Reply[T]) Send(step *Step, value T) {
	if r.sent {
		panic("coordinator: a request was answered twice")
	}
	r.value, r.sent = value, true
	step.replies = append(step.replies, &r.latch)
}

// Sent returns what the machine answered, if it has. It is for callers that
// drive a machine themselves; under a Runtime, use Await.
func (r *Reply[T]) Sent() (T, bool) { return r.value, r.sent }

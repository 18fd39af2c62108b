package replication

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"splav/buffer"
	"splav/replication/wal"
)

const (
	// maxQueuedBytes bounds a leader's proposals until they are applied; Raft
	// itself bounds nothing in bytes.
	maxQueuedBytes = 64 << 20
	// proposalOverheadBytes makes that a bound on their number too.
	proposalOverheadBytes = 512
	// fullBundleBytes is where a bundle stops taking more proposals.
	fullBundleBytes = 1 << 20

	commandLengthBytes = 4
)

// proposal is a Proposal without its result.
type proposal struct {
	owner   interface{ Index() uint64 } // the Proposal
	command *buffer.Buffer              // with its length in front; nil for a barrier
	weight  int64
	done    chan struct{}
	index   uint64
	err     error
}

func (p *proposal) finish(err error) {
	p.err = err
	close(p.done)
}

func (p *proposal) releaseCommand() {
	if p.command != nil {
		p.command.Release()
	}
}

// bundle is the proposals that become one Raft entry: all that arrive until the one
// before is committed, or until it is full. Its data is { length u32 | command }...
type bundle struct {
	proposals []*proposal
	bytes     int
	index     uint64
	submitted time.Time
}

// queue holds one term's proposals. Raft is given only an empty placeholder for
// each bundle, and the log store swaps in the bytes. So Raft keeps no buffer
// alive, and we know exactly which proposals were never written; its futures do
// not say, and may never resolve.
type queue struct {
	// submit hands Raft a placeholder.
	submit func()
	room   *semaphore.Weighted

	mu      sync.Mutex
	refuses bool
	waiting []*bundle // for the log store
	written []*bundle // for the state machine
	drained broadcast
	linger  linger
}

func newQueue(submit func()) *queue {
	return &queue{submit: submit, room: semaphore.NewWeighted(maxQueuedBytes)}
}

func (q *queue) add(ctx context.Context, p *proposal, parts [][]byte) {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	if length > MaxCommandBytes {
		p.finish(fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, length, MaxCommandBytes))
		return
	}
	if length > 0 {
		p.weight = min(int64(length+proposalOverheadBytes), maxQueuedBytes)
		if err := q.room.Acquire(ctx, p.weight); err != nil {
			p.finish(fmt.Errorf("%w: %w", ErrUnknownOutcome, err))
			return
		}
		p.command = buffer.Get(commandLengthBytes + length)
		command := binary.LittleEndian.AppendUint32(p.command.Bytes[:0], uint32(length))
		for _, part := range parts {
			command = append(command, part...)
		}
	}
	switch accepted, isDue := q.enqueue(p, length); {
	case !accepted:
		p.releaseCommand()
		q.room.Release(p.weight)
		p.finish(ErrNotLeader)
	case isDue:
		q.submit()
	}
}

// barrier adds an empty proposal.
func (q *queue) barrier() *proposal {
	p := &proposal{done: make(chan struct{})}
	q.add(context.Background(), p, nil)
	return p
}

func (q *queue) enqueue(p *proposal, length int) (accepted, isDue bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.refuses {
		return false, false
	}
	if len(q.waiting) == 0 || q.waiting[len(q.waiting)-1].bytes >= fullBundleBytes {
		q.waiting = append(q.waiting, &bundle{})
	}
	b := q.waiting[len(q.waiting)-1]
	b.proposals = append(b.proposals, p)
	b.bytes += length
	return true, q.claimDue()
}

// claimDue says whether the caller must submit the last bundle. A follower takes one
// append at a time, so an earlier start would only make more and smaller entries.
func (q *queue) claimDue() bool {
	if len(q.waiting) == 0 {
		return false
	}
	b := q.waiting[len(q.waiting)-1]
	isFirst := len(q.waiting)+len(q.written) == 1
	if !b.submitted.IsZero() || b.bytes < fullBundleBytes && (!isFirst || q.linger.holds(b)) {
		return false
	}
	b.submitted = time.Now()
	q.linger.end()
	return true
}

func (q *queue) stopLingering() {
	q.mu.Lock()
	q.linger.end()
	isDue := q.claimDue()
	q.mu.Unlock()
	if isDue {
		q.submit()
	}
}

// fill makes the next bundle the data of draft. Once that is written, the caller releases it.
func (q *queue) fill(draft *wal.Draft) (commands []*buffer.Buffer) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		return nil
	}
	b := popFront(&q.waiting)
	b.index = draft.Index
	q.written = append(q.written, b)
	draft.Parts = make([][]byte, 0, len(b.proposals))
	commands = make([]*buffer.Buffer, 0, len(b.proposals))
	for _, p := range b.proposals {
		if p.command != nil {
			draft.Parts = append(draft.Parts, p.command.Bytes)
			commands = append(commands, p.command)
		}
	}
	return commands
}

// take hands the bundle at index to the state machine, which must settle it.
func (q *queue) take(index uint64) *bundle {
	q.mu.Lock()
	if len(q.written) == 0 || q.written[0].index != index {
		q.mu.Unlock()
		return nil
	}
	if len(q.written) == 1 {
		q.drained.notify()
	}
	b := popFront(&q.written)
	if len(q.written) == 0 {
		q.linger.begin(b, q.waiting, q.stopLingering)
	}
	isDue := q.claimDue()
	q.mu.Unlock()
	if isDue {
		q.submit()
	}
	return b
}

func (q *queue) settle(b *bundle, err error) {
	var weight int64
	for _, p := range b.proposals {
		weight += p.weight
		p.index = b.index
		p.finish(err)
	}
	q.room.Release(weight)
}

// drain refuses new proposals, and waits for the others to commit.
func (q *queue) drain(ctx context.Context) bool {
	return q.drained.await(ctx, func() bool {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.refuses = true
		return len(q.waiting)+len(q.written) == 0
	})
}

// abandon refuses new proposals, and fails the others.
func (q *queue) abandon() {
	q.mu.Lock()
	waiting, written := q.waiting, q.written
	q.refuses, q.waiting, q.written = true, nil, nil
	q.linger.end()
	q.mu.Unlock()
	for _, b := range written {
		q.settle(b, ErrUnknownOutcome)
	}
	for _, b := range waiting {
		for _, p := range b.proposals {
			p.releaseCommand()
		}
		q.settle(b, ErrNotLeader)
	}
}

func popFront(bundles *[]*bundle) *bundle {
	first := (*bundles)[0]
	*bundles = slices.Delete(*bundles, 0, 1)
	return first
}

// nextCommand splits the first command off a bundle's data.
func nextCommand(data []byte) (command, rest []byte, err error) {
	if len(data) >= commandLengthBytes {
		if end := commandLengthBytes + int64(binary.LittleEndian.Uint32(data)); end <= int64(len(data)) {
			return data[commandLengthBytes:end:end], data[end:], nil
		}
	}
	return nil, nil, errors.New("an entry ends inside a command")
}

package protocol

import (
	"sync"
	"sync/atomic"
)

// A connection is no longer read while this many started requests queue on it,
// or while they take this much memory.
const (
	maxPipelined      = 128
	maxPipelinedBytes = 16 << 20
)

// replier answers a connection's pipelined requests in order, on a goroutine
// that starts with the first of them. Only the reader calls its methods.
type replier struct {
	out  *output
	fail func(error)

	queue      chan started
	unanswered sync.WaitGroup
	queued     atomic.Int32
	running    sync.WaitGroup

	mu          sync.Mutex
	queuedBytes int64
	backlog     claim
}

type started struct {
	prefix  prefix
	pending Pending
	bytes   int64
}

func (r *replier) enqueue(request started) {
	if r.queue == nil {
		r.queue = make(chan started, maxPipelined)
		r.running.Go(r.run)
	}
	r.unanswered.Add(1)
	r.queued.Add(1)
	total := r.account(request.bytes)
	if r.queue <- request; total > maxPipelinedBytes {
		r.drain()
	}
}

func (r *replier) account(change int64) (total int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queuedBytes += change
	r.backlog.hold(r.queuedBytes)
	return r.queuedBytes
}

func (r *replier) busy() bool { return r.queued.Load() > 0 }

// drain returns once every reply is written, and the output is the reader's.
func (r *replier) drain() { r.unanswered.Wait() }

func (r *replier) stop() {
	if r.queue != nil {
		close(r.queue)
		r.running.Wait()
	}
}

// run writes only when it would otherwise wait, so that replies which become
// ready together leave in one system call.
func (r *replier) run() {
	failed := false
	check := func(err error) {
		if err != nil && !failed {
			failed = true
			r.fail(err)
		}
	}
	for next := range r.queue {
		if !failed && !next.pending.Ready() {
			check(r.out.flush())
		}
		response, err := next.pending.Wait()
		if !failed && response != nil {
			check(r.out.add(next.prefix, Reply{Body: response}))
		}
		if !failed && (err != nil || len(r.queue) == 0) {
			check(r.out.flush())
		}
		check(err)
		r.account(-next.bytes)
		r.queued.Add(-1)
		r.unanswered.Done()
	}
}

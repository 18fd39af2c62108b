package protocol

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A connection is no longer read while this many started requests queue on it,
// or while they take this much memory.
const (
	maxPipelined      = 128
	maxPipelinedBytes = 32 << 20
	// unchargedBytes of them spare an ordinary producer the budget's lock.
	unchargedBytes = 64 << 10
)

// replier answers a connection's pipelined requests in order, on a goroutine
// that starts with the first of them. Only the reader calls its methods.
type replier struct {
	out    *output
	budget *budget
	fail   func(error)
	// finish sees each reply, or the lack of one, before it is encoded.
	finish func(prefix, kmsg.Response, error)

	queue      chan started
	unanswered sync.WaitGroup
	queued     atomic.Int32
	running    sync.WaitGroup

	mu          sync.Mutex
	queuedBytes int64
	loan        loan
	guarding    bool
}

type started struct {
	prefix  prefix
	pending Pending
	bytes   int64
	// throttleMillis is the pause that the request earned.
	throttleMillis int32
}

func (r *replier) enqueue(request started, release func()) {
	if r.queue == nil {
		r.queue = make(chan started, maxPipelined)
		r.running.Go(r.run)
	}
	r.unanswered.Add(1)
	r.queued.Add(1)
	total := r.account(request.bytes)
	release() // only now, so that the memory is never off the budget
	if r.queue <- request; total > maxPipelinedBytes {
		r.drain()
	}
}

func (r *replier) account(change int64) (total int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queuedBytes += change
	r.budget.set(&r.loan, max(r.queuedBytes-unchargedBytes, 0))
	if r.loan.held > 0 && !r.guarding {
		r.guard(r.out.writes.Load())
	}
	return r.queuedBytes
}

// guard drops a client whose unread replies pin requests while the budget is spent.
func (r *replier) guard(writes uint64) {
	r.guarding = true
	time.AfterFunc(stallTimeout, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		switch now := r.out.writes.Load(); {
		case r.loan.held == 0:
			r.guarding = false
		case now == writes && now%2 == 1 && r.budget.overdrawn():
			r.fail(errUnread)
		default:
			r.guard(now)
		}
	})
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
		if produced, ok := response.(*kmsg.ProduceResponse); ok {
			produced.ThrottleMillis = next.throttleMillis
		}
		r.finish(next.prefix, response, err)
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

package replication

import "time"

const (
	// lingerRounds is the longest wait, in units of what the last commit took.
	lingerRounds = 2
	maxLinger    = 3 * time.Millisecond
	// From lingerBytes on, a commit's cost is in its bytes, and company saves little.
	lingerBytes = 64 << 10
)

// linger lets clients that have just been answered join the next bundle. Without it,
// clients with one request in flight split into two halves that take turns, and
// every commit serves only one. A lone client never waits.
type linger struct {
	awaited int // proposals
	timer   *time.Timer
}

// begin is for when committed has been, with the bundles that wait behind it.
func (l *linger) begin(committed *bundle, waiting []*bundle, expire func()) {
	awaited := len(committed.proposals)
	if len(waiting) > 0 {
		awaited += len(waiting[0].proposals)
	}
	patience := min(lingerRounds*time.Since(committed.submitted), maxLinger)
	switch {
	case awaited < 2 || patience <= 0:
		return
	case l.timer == nil:
		l.timer = time.AfterFunc(patience, expire)
	default:
		l.timer.Reset(patience)
	}
	l.awaited = awaited
}

func (l *linger) holds(b *bundle) bool { return len(b.proposals) < l.awaited && b.bytes < lingerBytes }

func (l *linger) end() {
	if l.awaited > 0 {
		l.awaited = 0
		l.timer.Stop()
	}
}

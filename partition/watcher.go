package partition

import "sync"

// Watcher wakes a long poll over any number of partitions. One goroutine uses it.
type Watcher struct {
	woken   chan struct{}
	watched []*Partition
}

// NewWatcher returns a Watcher of no partitions. The caller must Close it.
func NewWatcher() *Watcher {
	return &Watcher{woken: make(chan struct{}, 1)}
}

// Watch adds a partition. Call it before reading, or an append may go unnoticed.
func (w *Watcher) Watch(p *Partition) {
	if p.watchers.add(w) {
		w.watched = append(w.watched, p)
	}
}

// Woken yields once after one or more watched partitions have grown, moved
// their start, been deleted or changed leader.
func (w *Watcher) Woken() <-chan struct{} { return w.woken }

// Close stops watching. The Watcher may be used again.
func (w *Watcher) Close() {
	for _, p := range w.watched {
		p.watchers.remove(w)
	}
	clear(w.watched)
	w.watched = w.watched[:0]
}

type watchers struct {
	mu  sync.Mutex
	set map[*Watcher]struct{}
}

func (ws *watchers) add(w *Watcher) (added bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.set == nil {
		ws.set = map[*Watcher]struct{}{}
	}
	before := len(ws.set)
	ws.set[w] = struct{}{}
	return len(ws.set) > before
}

func (ws *watchers) remove(w *Watcher) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.set, w)
}

func (ws *watchers) wake() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for w := range ws.set {
		nudge(w.woken)
	}
}

// nudge leaves one token in a channel of capacity one.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

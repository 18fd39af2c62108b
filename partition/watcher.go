package partition

import (
	"sync"
	"sync/atomic"
)

// Watcher wakes a long poll over any number of partitions, and tells it which
// have changed. One goroutine at a time uses it.
type Watcher struct {
	woken   chan struct{}
	watches map[*Partition]*watch

	mu      sync.Mutex
	changed []*watch
}

// watch joins a Watcher and a partition.
type watch struct {
	watcher   *Watcher
	partition *Partition
	// listed spares the state machine the Watcher's lock until the change is taken.
	listed atomic.Bool
}

// NewWatcher returns a Watcher of no partitions. The caller must Close it.
func NewWatcher() *Watcher {
	return &Watcher{woken: make(chan struct{}, 1), watches: map[*Partition]*watch{}}
}

// Watch adds a partition. Call it before reading, or an append may go unnoticed.
func (w *Watcher) Watch(p *Partition) {
	if w.watches[p] == nil {
		added := &watch{watcher: w, partition: p}
		w.watches[p] = added
		p.watchers.add(added)
	}
}

// Unwatch removes a partition, which Changed may still list once.
func (w *Watcher) Unwatch(p *Partition) {
	p.watchers.remove(w.watches[p])
	delete(w.watches, p)
}

// Woken yields once after one or more watched partitions have grown, moved
// their start or last stable offset, been deleted or changed leader.
func (w *Watcher) Woken() <-chan struct{} { return w.woken }

// Changed visits the partitions that have caused a wake-up since the last call.
// Read them afterwards. visit must not block.
func (w *Watcher) Changed(visit func(*Partition)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, change := range w.changed {
		change.listed.Store(false)
		visit(change.partition)
	}
	clear(w.changed)
	w.changed = w.changed[:0]
	select {
	case <-w.woken:
	default:
	}
}

// Close stops watching. The Watcher may be used again.
func (w *Watcher) Close() {
	for p := range w.watches {
		w.Unwatch(p)
	}
}

type watchers struct {
	mu  sync.Mutex
	set map[*watch]struct{}
}

func (ws *watchers) add(w *watch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.set == nil {
		ws.set = map[*watch]struct{}{}
	}
	ws.set[w] = struct{}{}
}

func (ws *watchers) remove(w *watch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.set, w)
}

func (ws *watchers) wake() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for w := range ws.set {
		if !w.listed.Swap(true) {
			w.watcher.mu.Lock()
			w.watcher.changed = append(w.watcher.changed, w)
			w.watcher.mu.Unlock()
		}
		nudge(w.watcher.woken)
	}
}

// nudge leaves one token in a channel of capacity one.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

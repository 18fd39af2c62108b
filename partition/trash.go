package partition

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"splav/disk"
	"splav/log"
)

const (
	// heapPrefix has a character that no topic's name may have.
	heapPrefix     = "swept+"
	maxSweptAtOnce = 64
)

// trash frees the files of deleted topics without waiting for a checkpoint.
//
// The durable manifest may still name those files, so an empty marker file, which
// a full disk has room for, first says that they go on purpose. Recovery drops a
// marked topic at once. That is early but safe: the deletion is committed, and a
// replica serves nothing before it has applied all that is.
type trash struct {
	fs  disk.FS
	dir string
	// emptying is a lock that is held across I/O.
	emptying chan struct{}

	mu     sync.Mutex
	marked map[[16]byte]bool
	logs   []*log.Log
	heaps  []string // directories of swept files
}

func newTrash(fs disk.FS, dir string) *trash {
	return &trash{fs: fs, dir: dir, emptying: make(chan struct{}, 1), marked: map[[16]byte]bool{}}
}

// add retires partitions, which must be all that the shard has of their topics.
func (t *trash) add(doomed []*Partition) error {
	topics := map[[16]byte]bool{}
	for _, p := range doomed {
		topics[p.id.Topic] = true
	}
	for topic := range topics {
		marker, err := t.fs.Open(filepath.Join(t.dir, markerName(topic)), disk.Create)
		if err != nil {
			return err
		}
		if err := marker.Close(); err != nil {
			return err
		}
	}
	if err := t.fs.SyncDir(t.dir); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.Copy(t.marked, topics)
	for _, p := range doomed {
		p.retire(errDeleted)
		t.logs = append(t.logs, p.log)
	}
	return nil
}

// sweep takes names out of the shard's directory. Removing thousands of directories
// would hold up a restart, so many are only moved onto a heap, for empty to delete.
func (t *trash) sweep(names []string) error {
	isHeap := func(name string) bool { return strings.HasPrefix(name, heapPrefix) }
	heap := filepath.Join(t.dir, heapPrefix+uuid.NewString())
	heaping := (len(names) > maxSweptAtOnce || slices.ContainsFunc(names, isHeap)) && t.fs.MkdirAll(heap) == nil
	if heaping {
		defer func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.heaps = append(t.heaps, heap)
		}()
	}
	for _, name := range names {
		from := filepath.Join(t.dir, name)
		if heaping && t.fs.Rename(from, filepath.Join(heap, name)) == nil { // it fails on a full disk
			continue
		}
		if err := t.fs.Remove(from); err != nil {
			return err
		}
	}
	return nil
}

// empty deletes the files. Recovery sweeps up what it fails to.
func (t *trash) empty() (err error) {
	t.emptying <- struct{}{}
	defer func() { <-t.emptying }()
	t.mu.Lock()
	logs, heaps := t.logs, t.heaps
	t.logs, t.heaps = nil, nil
	t.mu.Unlock()
	for _, heap := range heaps {
		err = errors.Join(err, t.fs.Remove(heap))
	}
	for _, l := range logs {
		if failed := l.Delete(); err == nil {
			err = failed
		}
	}
	return err
}

func (t *trash) holds(topic [16]byte) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.marked[topic]
}

func (t *trash) topics() [][16]byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.marked))
}

// load finds the markers among the names in the shard's directory.
func (t *trash) load(names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.marked)
	for _, name := range names {
		if topic, ok := parseMarkerName(name); ok {
			t.marked[topic] = true
		}
	}
}

// unmark removes the markers of topics that no durable manifest names any more.
func (t *trash) unmark(topics [][16]byte) (err error) {
	for _, topic := range topics {
		err = errors.Join(err, t.fs.Remove(filepath.Join(t.dir, markerName(topic))))
		t.mu.Lock()
		delete(t.marked, topic)
		t.mu.Unlock()
	}
	return err
}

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
	"splav/partition/partitionpb"
)

const (
	// heapPrefix has a character that no topic's name may have.
	heapPrefix     = "swept+"
	maxSweptAtOnce = 64
)

// doom is one stay of a partition that has left, or with everyIndex a deleted topic.
type doom struct {
	ID
	stay uint64
}

const everyIndex = -1

func wholeTopic(topic [16]byte) doom { return doom{ID: ID{topic, everyIndex}} }

// trash frees the files of deleted topics and departed partitions without waiting for a checkpoint.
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
	marked map[doom]bool
	logs   []*log.Log
	heaps  []string // directories of swept files
}

func newTrash(fs disk.FS, dir string) *trash {
	return &trash{fs: fs, dir: dir, emptying: make(chan struct{}, 1), marked: map[doom]bool{}}
}

// add retires partitions, which must be all that the shard has of their dooms.
func (t *trash) add(doomed []*Partition, cause error, doomOf func(*Partition) doom) error {
	dooms := map[doom]bool{}
	for _, p := range doomed {
		dooms[doomOf(p)] = true
	}
	for d := range dooms {
		marker, err := t.fs.Open(filepath.Join(t.dir, markerName(d)), disk.Create)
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
	maps.Copy(t.marked, dooms)
	for _, p := range doomed {
		p.retire(cause)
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

func (t *trash) holds(d *partitionpb.Definition) bool {
	id := loadID(d.GetId())
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.marked[wholeTopic(id.Topic)] || t.marked[doom{id, d.GetStay()}]
}

func (t *trash) dooms() []doom {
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
		if d, ok := parseMarkerName(name); ok {
			t.marked[d] = true
		}
	}
}

// unmark removes the markers of what no durable manifest names any more.
func (t *trash) unmark(dooms []doom) (err error) {
	for _, d := range dooms {
		err = errors.Join(err, t.fs.Remove(filepath.Join(t.dir, markerName(d))))
		t.mu.Lock()
		delete(t.marked, d)
		t.mu.Unlock()
	}
	return err
}

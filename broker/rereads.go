package broker

import (
	"hash/maphash"
	"strings"
	"sync"
	"time"
)

// Past either limit its table starts afresh.
const (
	maxReaders = 1 << 16
	maxRereads = 1 << 12

	maxRereadClientBytes = 255
)

// Reread is a client that keeps going back to one offset. A Fetch does not name
// its group, so clients are told apart by their ids, which outlive a restart.
type Reread struct {
	Topic     string
	Partition int32
	Client    string
	Offset    int64
	// Times counts the reads after the first. First and Last are when they began and ended.
	Times       int
	First, Last time.Time
}

type reader struct {
	topic     [16]byte
	client    uint64
	partition int32
}

// rereads follows the offsets at which clients are given records.
type rereads struct {
	mu       sync.Mutex
	seed     maphash.Seed
	latest   map[reader]int64
	repeated map[reader]Reread
}

func (r *rereads) note(client string, sources []*source) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.latest == nil {
		r.seed, r.latest, r.repeated = maphash.MakeSeed(), map[reader]int64{}, map[reader]Reread{}
	}
	hash := maphash.String(r.seed, client)
	for _, s := range sources {
		if s.records == nil {
			continue
		}
		key := reader{s.topic.ID, hash, s.key.index}
		if latest, known := r.latest[key]; known && s.offset <= latest {
			r.wentBack(key, client, s)
		} else if !known && len(r.latest) == maxReaders {
			clear(r.latest)
		}
		r.latest[key] = s.offset
	}
}

func (r *rereads) wentBack(key reader, client string, s *source) {
	now := time.Now()
	again, known := r.repeated[key]
	if !known && len(r.repeated) == maxRereads {
		clear(r.repeated)
	}
	if !known || again.Offset != s.offset {
		client = strings.Clone(client[:min(len(client), maxRereadClientBytes)])
		again = Reread{Topic: s.topic.Name, Partition: s.key.index, Client: client, Offset: s.offset, First: now}
	}
	again.Times, again.Last = again.Times+1, now
	r.repeated[key] = again
}

// Rereads lists the clients that have gone back to an offset twice or more, and lately.
func (b *Broker) Rereads(since time.Time) (found []Reread) {
	b.rereads.mu.Lock()
	defer b.rereads.mu.Unlock()
	for _, again := range b.rereads.repeated {
		if again.Times >= 2 && again.Last.After(since) {
			found = append(found, again)
		}
	}
	return found
}

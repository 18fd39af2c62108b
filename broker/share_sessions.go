package broker

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/group/share"
	"splav/queue"
)

const (
	// maxSharePartitions bounds the partitions of all of a node's share sessions.
	maxSharePartitions = 1 << 20
	// reconnectGrace is how long a session outlives its connection. A client that
	// stops hangs up on its long poll, and then sends its last acknowledgements.
	reconnectGrace = time.Second
)

type shareMember struct{ group, id string }

func newShareMember(group, id *string) (shareMember, error) {
	m := shareMember{textOrEmpty(group), textOrEmpty(id)}
	if m.group == "" || m.id == "" || max(len(m.group), len(m.id)) > share.MaxNameBytes {
		return m, fmt.Errorf("%w: the group id and the member id must each have from 1 to %d bytes", kerr.InvalidRequest, share.MaxNameBytes)
	}
	return m, nil
}

type sharePartition struct {
	topic [16]byte
	index int32
}

// shareSessions are the members that work on this node's partitions.
type shareSessions struct {
	limit      int
	partitions atomic.Int64

	mu       sync.Mutex
	byMember map[shareMember]*shareSession
	closed   bool
	expiring sync.WaitGroup
}

// shareSession is what a member fetches from here, and where it may hold jobs.
type shareSession struct {
	member shareMember
	of     *shareSessions

	// These belong to the lock of shareSessions.
	epoch      int32 // of the next request
	connection context.Context
	unwatch    func() bool
	// superseded is closed by the next request, which ends a long poll on a dead connection.
	superseded chan struct{}

	// mu is held while jobs are acquired, so that none is acquired after all are released.
	mu       sync.Mutex
	ended    bool
	sources  []*shareSource
	turn     int // the source that is asked first
	held     map[sharePartition]*queue.Dispatcher
	servedAt time.Time // when it last got a job
}

type shareSource struct {
	sharePartition
	failing bool
}

// enter checks a request's epoch. The channel is closed when the member sends its next request.
func (all *shareSessions) enter(connection context.Context, member shareMember, epoch int32) (*shareSession, <-chan struct{}, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.byMember[member]
	switch {
	case s == nil && epoch != openingEpoch:
		return nil, nil, kerr.ShareSessionNotFound
	case s == nil && len(all.byMember) >= all.limit:
		return nil, nil, fmt.Errorf("%w: this node has %d share sessions, which is group.share.max.share.sessions", kerr.ShareSessionLimitReached, all.limit)
	case s == nil:
		if all.byMember == nil {
			all.byMember = map[shareMember]*shareSession{}
		}
		s = &shareSession{member: shareMember{strings.Clone(member.group), strings.Clone(member.id)}, of: all, held: map[sharePartition]*queue.Dispatcher{}}
		all.byMember[s.member] = s
	case epoch != openingEpoch && epoch != closingEpoch && epoch != s.epoch:
		return nil, nil, fmt.Errorf("%w: the session is at epoch %d, not %d", kerr.InvalidShareSessionEpoch, s.epoch, epoch)
	default:
		close(s.superseded)
	}
	s.epoch, s.superseded = epoch%math.MaxInt32+1, make(chan struct{})
	if epoch == closingEpoch {
		all.remove(s)
	} else if s.connection != connection {
		all.follow(s, connection)
	}
	return s, s.superseded, nil
}

func (all *shareSessions) remove(s *shareSession) {
	s.unwatch()
	delete(all.byMember, s.member)
}

// follow ends a session soon after its connection, unless it has moved to another by then.
func (all *shareSessions) follow(s *shareSession, connection context.Context) {
	if s.unwatch != nil {
		s.unwatch()
	}
	s.connection = connection
	current := func() bool { return !all.closed && all.byMember[s.member] == s && s.connection == connection }
	expire := func() {
		all.mu.Lock()
		if !current() {
			all.mu.Unlock()
			return
		}
		all.remove(s)
		all.expiring.Go(func() { s.end(true) })
		all.mu.Unlock()
	}
	s.unwatch = context.AfterFunc(connection, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if current() {
			s.unwatch = time.AfterFunc(reconnectGrace, expire).Stop
		}
	})
}

// close releases nothing: the node no longer leads.
func (all *shareSessions) close() {
	all.mu.Lock()
	all.closed = true
	for _, s := range all.byMember {
		all.remove(s)
	}
	all.mu.Unlock()
	all.expiring.Wait()
}

// end releases the member's jobs.
func (s *shareSession) end(crashed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, dispatcher := range s.held {
		dispatcher.ReleaseAll(s.member.id, crashed)
	}
	s.of.partitions.Add(-int64(len(s.sources)))
	s.ended, s.sources, s.held = true, nil, nil
}

// update changes what is fetched. Jobs of a forgotten partition stay with the member.
func (s *shareSession) update(afresh bool, added []*shareAnswer, forgotten map[sharePartition]bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return kerr.ShareSessionNotFound
	}
	var sources []*shareSource
	if !afresh {
		sources = slices.Clone(s.sources)
	}
	listed := make(map[sharePartition]bool, len(sources))
	for _, source := range sources {
		listed[source.sharePartition] = true
	}
	for _, answer := range added {
		if !listed[answer.sharePartition] {
			sources = append(sources, &shareSource{sharePartition: answer.sharePartition})
		}
	}
	sources = slices.DeleteFunc(sources, func(source *shareSource) bool { return forgotten[source.sharePartition] })
	if growth := int64(len(sources) - len(s.sources)); s.of.partitions.Add(growth) > maxSharePartitions && growth > 0 {
		s.of.partitions.Add(-growth)
		return fmt.Errorf("%w: a node's share sessions may have %d partitions in all", kerr.ShareSessionLimitReached, maxSharePartitions)
	}
	s.sources = sources
	return nil
}

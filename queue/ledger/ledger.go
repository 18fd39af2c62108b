// Package ledger is the replicated state of the jobs in one partition: what each
// share group has settled and tried, and a summary of the records' splav-* headers.
//
// Offsets are kept in pages of 1,024, as bitmaps, and whole runs of settled pages as
// two numbers. Nothing is kept for each delayed job, since the log has its headers.
// So ten million of them add a few hundred kilobytes to a checkpoint.
//
// Like the rest of a shard's state machine, a Ledger reads neither the clock nor the
// metadata. A nil *Ledger can be read, and is empty.
package ledger

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/protocol"
	"splav/queue/ledger/ledgerpb"
	"splav/settings"
)

// MaxGroups is how many share groups may read one partition.
const MaxGroups = 1000

// ErrUnknownChange stops a replica: one that skipped a change would no longer agree with the others.
var ErrUnknownChange = errors.New("a change to jobs is malformed, or from a later release")

// Ledger is safe for concurrent use.
type Ledger struct {
	mu        sync.Mutex
	schedules []*schedule // by page
	faded     Faded
	groups    map[string]*group
	serial    int64
	ids       ids
	sources   map[Token]int64
}

// New returns an empty Ledger.
func New() *Ledger { return &Ledger{groups: map[string]*group{}, sources: map[Token]int64{}} }

// Tag is what an append says about its jobs. The zero Tag says nothing.
type Tag struct {
	// Scheduled says that a Checker passed the batch, and found headers.
	Scheduled bool
	// A batch with a Token is stored once within the topic's window. With a Serial
	// too, it is stored only if that is above the last one of the Token.
	Token  Token
	Serial int64
	// Partitions is how many the topic had for whoever chose this one for an id.
	Partitions int32
}

// Arrival is a batch at the end of its partition.
type Arrival struct {
	Tag
	Batch       protocol.Batch
	End, NowMs  int64
	Topic       string
	TopicConfig *settings.Topic
}

// Admit decides on a batch. For a copy it returns where the first is, or -1 if that is not known.
func (l *Ledger) Admit(a *Arrival) (first int64, duplicate bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch first = -1; {
	case a.Serial != 0:
		duplicate, err = l.checkSource(a.Token, a.Serial, a.NowMs)
	case a.Token != Token{}:
		first, duplicate, err = l.checkID(a.Tag, a.NowMs, a.TopicConfig.IDWindow)
	}
	if limit := a.TopicConfig.MaxLength; limit > 0 && a.TopicConfig.Queue && !duplicate {
		length := a.End
		if own := l.groups[a.Topic]; own != nil {
			length -= own.settled
		}
		if length+int64(a.Batch.RecordCount()) > limit {
			err = fmt.Errorf("%w: queue %s is full: the partition has %d unsettled jobs, and its max length is %d", kerr.PolicyViolation, a.Topic, length, limit)
		}
	}
	return first, duplicate, err
}

// Record notes a batch that was admitted and is being stored.
func (l *Ledger) Record(a *Arrival) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case a.Serial != 0:
		l.sources[a.Token] = a.Serial
	case a.Token != Token{}:
		l.ids.add(a.Token, a.End, a.NowMs)
	}
	if a.Scheduled {
		l.schedule(a.Batch, a.End, a.NowMs, a.TopicConfig.LogAppendTime)
	}
}

// Apply makes a change in a partition that ends at end. A *kerr.Error refuses it.
func (l *Ledger) Apply(change *ledgerpb.Change, end int64, topic string, config *settings.Topic) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ids.expire(change.TimeMs, config.IDWindow)
	name := string(change.Group)
	g := l.groups[name]
	switch kind := change.Kind.(type) {
	case *ledgerpb.Change_OpenAt:
		if g == nil {
			return l.begin(name, min(kind.OpenAt, end))
		}
	case *ledgerpb.Change_ResetTo:
		return l.begin(name, min(kind.ResetTo, end))
	case *ledgerpb.Change_Claim:
		return l.claim(kind.Claim, change.TimeMs)
	case *ledgerpb.Change_Delete:
		delete(l.groups, name)
	case *ledgerpb.Change_Update:
		if g == nil {
			return fmt.Errorf("%w: the group's offsets were deleted", kerr.InvalidRecordState)
		}
		if len(kind.Update.Settled)%2 != 0 || len(kind.Update.Quiet)%2 != 0 {
			return ErrUnknownChange
		}
		l.noteTries(g, kind.Update.Tries, end, change.TimeMs)
		g.update(kind.Update, end, func(page int64) {
			if config.Queue && l.groups[topic] != nil {
				l.fade(page, change.TimeMs)
			}
		})
	default:
		return ErrUnknownChange
	}
	return nil
}

func (g *group) update(update *ledgerpb.Update, end int64, filled func(page int64)) {
	for pair := range slices.Chunk(update.Settled, 2) {
		g.settle(max(pair[0], 0), min(pair[0]+pair[1], end), filled)
	}
	for pair := range slices.Chunk(update.Quiet, 2) {
		if p := g.pages[pair[0]]; p != nil {
			p.quietMs, p.saved = pair[1], nil
		}
	}
	if route := update.Route; route != nil && !bytes.Equal(route.TopicId, g.route.GetTopicId()) {
		g.route = route
	}
	g.advance()
}

func (l *Ledger) begin(name string, start int64) error {
	if l.groups[name] == nil && len(l.groups) >= MaxGroups {
		return fmt.Errorf("%w: %d share groups read the partition already", kerr.PolicyViolation, MaxGroups)
	}
	g := newGroup(start)
	g.faded, l.groups[name] = l.faded, g
	return nil
}

func (l *Ledger) noteTries(g *group, tries []*ledgerpb.Try, end, nowMs int64) {
	for _, saved := range tries {
		try := loadTry(saved)
		if try.Cause != Alive {
			l.serial = max(l.serial+1, nowMs<<serialShift)
			try.Serial = l.serial
		}
		if try.Offset >= 0 && try.Offset < end {
			g.note(try)
		}
	}
}

// Trim follows the log's start: what is before it counts as settled.
func (l *Ledger) Trim(start int64) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	first, _ := l.findSchedule(start / PageSize)
	l.schedules = slices.Delete(l.schedules, 0, first)
	if l.faded.Limit <= start/PageSize {
		l.faded = Faded{}
	}
	for _, g := range l.groups {
		g.skipTo(start)
	}
}

func loadTry(saved *ledgerpb.Try) Try {
	return Try{
		Offset: saved.Offset, DueMs: saved.DueMs, Serial: saved.Serial, Reason: string(saved.Reason),
		Attempts: int16(saved.Attempts), Alone: saved.Alone, Cause: Cause(saved.Cause),
	}
}

// Encode returns the try as a command or a checkpoint has it.
func (t Try) Encode() *ledgerpb.Try {
	return &ledgerpb.Try{
		Offset: t.Offset, DueMs: t.DueMs, Serial: t.Serial, Reason: []byte(t.Reason),
		Attempts: int32(t.Attempts), Alone: t.Alone, Cause: int32(t.Cause),
	}
}

func compareTokens(a, b Token) int { return cmp.Compare(string(a[:]), string(b[:])) }

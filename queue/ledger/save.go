package ledger

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"splav/disk"
	"splav/queue/ledger/ledgerpb"
)

const stateVersion = 1

var errMalformed = fmt.Errorf("%w: a ledger of jobs is malformed", disk.ErrDamaged)

// Save encodes anew only the pages that have changed. Equal ledgers give equal bytes.
func (l *Ledger) Save() (saved []byte, err error) {
	if l == nil {
		return nil, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	marshal := func(message proto.Message) []byte {
		encoded, failure := proto.Marshal(message)
		err = errors.Join(err, failure)
		return encoded
	}
	state := &ledgerpb.State{FormatVersion: stateVersion, Serial: l.serial, Ids: l.ids.entries, Faded: l.faded.encode()}
	for _, s := range l.schedules {
		if s.saved == nil {
			s.saved = marshal(&ledgerpb.Schedule{
				Page: s.page, Marked: s.Marked.encode(), Delayed: s.Delayed.encode(), Priority: uint32(s.Priority),
				EarliestMs: s.EarliestMs, LatestMs: s.LatestMs, ExpiryMs: s.ExpiryMs, Stamps: s.stamps, StampedMs: s.stampedMs,
				LastExpiryMs: s.lastExpiryMs,
			})
		}
		state.Schedules = append(state.Schedules, s.saved)
	}
	for _, name := range slices.Sorted(maps.Keys(l.groups)) {
		state.Groups = append(state.Groups, l.groups[name].save(name, marshal))
	}
	for _, token := range slices.SortedFunc(maps.Keys(l.sources), compareTokens) {
		state.Sources = append(state.Sources, &ledgerpb.Source{Token: token[:], Serial: l.sources[token]})
	}
	saved = marshal(state)
	return saved, err
}

func (g *group) save(name string, marshal func(proto.Message) []byte) *ledgerpb.Group {
	saved := &ledgerpb.Group{Name: []byte(name), Start: g.start, Route: g.route, Faded: g.faded.encode()}
	for _, r := range g.full {
		saved.Full = append(saved.Full, r.first, r.limit)
	}
	for _, number := range slices.Sorted(maps.Keys(g.pages)) {
		p := g.pages[number]
		if p.saved == nil {
			encoded := &ledgerpb.Page{Number: number, Settled: p.settled.encode(), QuietMs: p.quietMs}
			for _, try := range p.tries {
				encoded.Tries = append(encoded.Tries, try.Encode())
			}
			p.saved = marshal(encoded)
		}
		saved.Pages = append(saved.Pages, p.saved)
	}
	return saved
}

// Load undoes Save.
func Load(saved []byte) (*Ledger, error) {
	if len(saved) == 0 {
		return nil, nil
	}
	var state ledgerpb.State
	if proto.Unmarshal(saved, &state) != nil || len(state.Ids)%idBytes != 0 {
		return nil, errMalformed
	}
	if state.FormatVersion != stateVersion {
		return nil, fmt.Errorf("%w: a ledger of jobs has version %d, this release of splav reads %d", disk.ErrVersion, state.FormatVersion, stateVersion)
	}
	l, ok := New(), true
	l.serial, l.faded = state.Serial, loadFaded(state.Faded)
	for entry := range slices.Chunk(state.Ids, idBytes) {
		l.ids.add(Token(entry), int64(binary.BigEndian.Uint64(entry[16:])), int64(binary.BigEndian.Uint64(entry[24:])))
	}
	for _, source := range state.Sources {
		if ok = ok && len(source.Token) == len(Token{}); ok {
			l.sources[Token(source.Token)] = source.Serial
		}
	}
	for _, encoded := range state.Schedules {
		ok = ok && l.loadSchedule(encoded)
	}
	for _, g := range state.Groups {
		ok = ok && l.loadGroup(g)
	}
	if !ok {
		return nil, errMalformed
	}
	return l, nil
}

func (l *Ledger) loadSchedule(encoded []byte) bool {
	var saved ledgerpb.Schedule
	err := proto.Unmarshal(encoded, &saved)
	marked, markedOK := decodeBits(saved.Marked)
	delayed, delayedOK := decodeBits(saved.Delayed)
	l.schedules = append(l.schedules, &schedule{page: saved.Page, stampedMs: saved.StampedMs, lastExpiryMs: saved.LastExpiryMs, saved: encoded, Schedule: Schedule{
		Marked: marked, Delayed: delayed, Priority: uint8(saved.Priority),
		EarliestMs: saved.EarliestMs, LatestMs: saved.LatestMs, ExpiryMs: saved.ExpiryMs, stamps: saved.Stamps,
	}})
	return err == nil && markedOK && delayedOK
}

func (l *Ledger) loadGroup(saved *ledgerpb.Group) bool {
	g := &group{start: saved.Start, route: saved.Route, faded: loadFaded(saved.Faded), pages: map[int64]*page{}}
	for pair := range slices.Chunk(saved.Full, 2) {
		g.full = append(g.full, run{pair[0], pair[len(pair)-1]})
	}
	for _, encoded := range saved.Pages {
		var savedPage ledgerpb.Page
		err := proto.Unmarshal(encoded, &savedPage)
		settled, ok := decodeBits(savedPage.Settled)
		if err != nil || !ok || g.pages[savedPage.Number] != nil {
			return false
		}
		p := &page{settled: settled, quietMs: savedPage.QuietMs, saved: encoded}
		for i, try := range savedPage.Tries {
			if try.Offset < 0 || try.Offset/PageSize != savedPage.Number || i > 0 && try.Offset <= p.tries[i-1].Offset {
				return false
			}
			p.tries = append(p.tries, loadTry(try))
		}
		g.pages[savedPage.Number] = p
	}
	g.recount()
	l.groups[string(saved.Name)] = g
	return saved.Start >= 0 && len(saved.Full)%2 == 0
}

package consumer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"splav/coordinator"
	"splav/group/classic"
)

// Key is the key of one of a consumer group's records.
type Key struct {
	Group  string
	kind   int16
	member string
}

// ParseKey reads a key. It reports false for a kind of record that is not a consumer group's.
func ParseKey(data []byte) (Key, bool, error) {
	r := kbin.Reader{Src: data}
	key := Key{kind: r.Int16()}
	switch key.kind {
	case epochKind, assignmentEpochKind:
		key.Group = r.String()
	case profileKind, targetKind, holdingsKind:
		key.Group, key.member = r.String(), r.String()
	default:
		return Key{}, false, nil
	}
	return key, true, r.Complete()
}

// OfGroup tells whether this is the record whose tombstone ends the group.
func (k Key) OfGroup() bool { return k.kind == epochKind }

// Replay applies a record, or a tombstone if value is nil. Compaction leaves the
// kinds in any order, so none depends on another. Call Resume after the last.
func (g *Group) Replay(key Key, value []byte) error {
	m := g.members[key.member]
	if value == nil {
		switch {
		case m == nil:
		case key.kind == profileKind:
			g.forget(m)
		case key.kind == targetKind:
			m.target = nil
		case key.kind == holdingsKind:
			m.assigned, m.revoked = nil, nil
		}
		return nil
	}
	r := &reader{Reader: kbin.Reader{Src: value}}
	if version := r.Int16(); version != valueVersion {
		return fmt.Errorf("its version %d is unknown to this release", version)
	}
	if m == nil && key.kind != epochKind && key.kind != assignmentEpochKind {
		m = &member{id: key.member}
		g.members[m.id] = m
		g.setProfile(m, profile{subscription: g.subscriptionTo(nil, pattern{})})
	}
	switch key.kind {
	case epochKind:
		g.epoch, g.epochHash = r.Int32(), r.tag().Int64()
	case assignmentEpochKind:
		g.assignmentEpoch, g.since = r.Int32(), time.Time{}
		if millis := r.tag().Int64(); millis > 0 {
			g.since = time.UnixMilli(millis)
		}
	case profileKind:
		g.setProfile(m, g.readProfile(r))
	case targetKind:
		m.target = partitionsOf(r.holdings(0))
		r.tag()
	case holdingsKind:
		m.epoch, m.previousEpoch, m.progress = r.Int32(), r.Int32(), progress(r.Int8())
		m.assigned, m.revoked = r.holdings(m.epoch), r.holdings(m.epoch)
		r.tag()
	}
	return cmp.Or(r.err, r.Complete())
}

func (g *Group) readProfile(r *reader) profile {
	p := profile{
		instanceID: text(r.CompactNullableString()),
		rack:       text(r.CompactNullableString()),
		clientID:   r.CompactString(),
		clientHost: r.CompactString(),
	}
	var names []string
	for count := r.CompactArrayLen(); count > 0 && r.Ok(); count-- {
		names = append(names, r.CompactString())
	}
	var regex pattern
	regex, r.err = compilePattern(text(r.CompactNullableString()))
	p.subscription = g.subscriptionTo(names, regex)
	p.rebalanceTimeout = time.Duration(r.Int32()) * time.Millisecond
	p.assignor = text(r.CompactNullableString())

	field := r.tag()
	if field.Uvarint() != present {
		return p
	}
	p.classic = &classicProfile{sessionTimeout: time.Duration(field.Int32()) * time.Millisecond}
	for count := field.CompactArrayLen(); count > 0 && field.Ok(); count-- {
		p.classic.protocols = append(p.classic.protocols, classic.Protocol{Name: field.CompactString(), Metadata: bytes.Clone(field.CompactBytes())})
		field.tag()
	}
	if !field.Ok() || len(p.classic.protocols) == 0 || len(p.classic.protocols[0].Metadata) < 2 {
		r.err = errors.New("its classic member has no subscription")
	}
	return p
}

// reader reads the flexible encoding. Past the end it gives zeros.
type reader struct {
	kbin.Reader
	err error
}

// tag reads the end of a struct and returns its tag 0, which is empty if there is none.
func (r *reader) tag() *reader {
	field := &reader{}
	for count := r.Uvarint(); count > 0 && r.Ok(); count-- {
		if tag, data := r.Uvarint(), r.Span(int(r.Uvarint())); tag == 0 {
			field.Src = data
		}
	}
	return field
}

func (r *reader) int32s() []int32 {
	var numbers []int32
	for count := r.CompactArrayLen(); count > 0 && r.Ok(); count-- {
		numbers = append(numbers, r.Int32())
	}
	return numbers
}

// holdings reads partitions by topic. Those without an epoch of their own get the given one.
func (r *reader) holdings(epoch int32) []holding {
	var holdings []holding
	for count := r.CompactArrayLen(); count > 0 && r.Ok(); count-- {
		id, indexes, epochs := r.Uuid(), r.int32s(), r.tag().int32s()
		for i, index := range indexes {
			h := holding{Partition{Topic: id, Index: index}, epoch}
			if i < len(epochs) {
				h.since = epochs[i]
			}
			holdings = append(holdings, h)
		}
	}
	slices.SortFunc(holdings, compareHoldings)
	return holdings
}

// Resume gives each loaded member whole time-outs to find the new coordinator.
func (g *Group) Resume(step *coordinator.Step) {
	for _, m := range g.members {
		g.setHoldings(m, m.assigned, m.revoked)
		if m.instanceID != "" {
			g.instances[m.instanceID] = m
		}
		g.keepAlive(step.Now, m)
		switch {
		case m.classic != nil:
		case m.progress == revoking:
			g.startRebalanceTimeout(step.Now, m)
		case m.progress == settled && m.epoch > 0:
			if m.storedEpoch = m.epoch; slices.Equal(partitionsOf(m.assigned), m.target) {
				m.epoch = g.assignmentEpoch
			}
		}
	}
}

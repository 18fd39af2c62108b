package schema

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"splav/coordinator"
	"splav/schema/serde"
)

// The registry holds at most this much. Soft-deleted versions count.
const (
	maxVersions    = 200_000
	maxStoredBytes = 256 << 20
)

// state is all of the registry, on the node that leads its topic.
type state struct {
	subjects  map[string][]*entry // by ascending version
	ids       map[int32]map[*entry]bool
	idsOf     map[fingerprint][]int32 // more than one only after an import
	referrers map[place]map[*entry]bool
	configs   map[string]Config
	modes     map[string]Mode
	highestID int32
	stamp     Stamp

	versions, storedBytes int
	// compiled belongs to the holder of the leader's desk.
	compiled compiledCache
}

type entry struct {
	Version
	fingerprint fingerprint
}

type place struct {
	subject string
	version int32
}

type fingerprint [sha256.Size]byte

func fingerprintOf(d serde.Definition) fingerprint {
	return sha256.Sum256(fmt.Appendf(nil, "%s %#v %s", d.Type.Name(), append([]serde.Reference{}, d.References...), d.Text))
}

func sizeOf(d serde.Definition) int {
	size := len(d.Text)
	for _, reference := range d.References {
		size += len(reference.Name) + len(reference.Subject) + 64
	}
	return size
}

func newState() *state {
	return &state{
		subjects: map[string][]*entry{}, ids: map[int32]map[*entry]bool{}, idsOf: map[fingerprint][]int32{},
		referrers: map[place]map[*entry]bool{}, configs: map[string]Config{}, modes: map[string]Mode{},
	}
}

func (s *state) Start(step *coordinator.Step) { s.stamp.Loaded = step.Now.UnixNano() }

// The registry has no time-outs, and does not depend on the cluster's metadata.

func (*state) Deadline() time.Time       { return time.Time{} }
func (*state) Advance(*coordinator.Step) {}
func (*state) Refresh(*coordinator.Step) {}
func (*state) Discard()                  {}

func (s *state) index(subject string, version int32) (int, bool) {
	return slices.BinarySearchFunc(s.subjects[subject], version, func(e *entry, n int32) int { return cmp.Compare(e.Number, n) })
}

func (s *state) add(v Version) {
	e := &entry{v, fingerprintOf(v.Definition)}
	at, _ := s.index(v.Subject, v.Number)
	s.subjects[v.Subject] = slices.Insert(s.subjects[v.Subject], at, e)
	if s.ids[v.ID] == nil {
		s.idsOf[e.fingerprint] = append(s.idsOf[e.fingerprint], v.ID)
	}
	link(s.ids, v.ID, e)
	for _, reference := range v.References {
		link(s.referrers, place{reference.Subject, reference.Version}, e)
	}
	s.highestID = max(s.highestID, v.ID)
	s.versions, s.storedBytes = s.versions+1, s.storedBytes+sizeOf(v.Definition)
}

func (s *state) remove(subject string, version int32) {
	at, found := s.index(subject, version)
	if !found {
		return
	}
	e := s.subjects[subject][at]
	if s.subjects[subject] = slices.Delete(s.subjects[subject], at, at+1); len(s.subjects[subject]) == 0 {
		delete(s.subjects, subject)
	}
	if unlink(s.ids, e.ID, e); s.ids[e.ID] == nil {
		s.idsOf[e.fingerprint] = slices.DeleteFunc(s.idsOf[e.fingerprint], func(id int32) bool { return id == e.ID })
		if len(s.idsOf[e.fingerprint]) == 0 {
			delete(s.idsOf, e.fingerprint)
		}
	}
	for _, reference := range e.References {
		unlink(s.referrers, place{reference.Subject, reference.Version}, e)
	}
	s.versions, s.storedBytes = s.versions-1, s.storedBytes-sizeOf(e.Definition)
	s.compiled = compiledCache{} // a reference to this place may come to mean something else
}

func link[K comparable](sets map[K]map[*entry]bool, key K, e *entry) {
	if sets[key] == nil {
		sets[key] = map[*entry]bool{}
	}
	sets[key][e] = true
}

func unlink[K comparable](sets map[K]map[*entry]bool, key K, e *entry) {
	if delete(sets[key], e); len(sets[key]) == 0 {
		delete(sets, key)
	}
}

package schema

import (
	"cmp"
	"slices"
	"strings"
)

// maxListedBytes bounds the schemas in one reply.
const maxListedBytes = 8 << 20

// read answers the requests that parse no schema and change nothing.
func (s *state) read(r Request) (reply Reply, err *Error) {
	var e *entry
	switch r.Op {
	case ListSubjects:
		reply.Subjects = s.listSubjects(r.Prefix, r.Show)
	case ListVersions:
		if reply.Numbers = numbers(s.shown(r.Subject, r.Show)); len(reply.Numbers) == 0 {
			err = noSubject(r.Subject)
		}
	case ListSchemas:
		reply.Versions, err = s.listSchemas(r)
	case GetVersion:
		if e, err = s.find(r.Subject, r.Version, r.Show); err == nil {
			reply.Version = e.Version
		}
	case GetID:
		if e = s.withID(r.ID); e == nil {
			return reply, NoSchema(r.ID)
		}
		reply.Version, reply.Versions = Version{ID: e.ID, Definition: e.Definition}, places(s.ids[r.ID])
		reply.Stamp = s.stamp
	case ListReferrers:
		if e, err = s.find(r.Subject, r.Version, ShowAll); err == nil {
			reply.Versions = places(s.referrers[place{e.Subject, e.Number}])
		}
	case GetSettings:
		reply = s.settings(r.Subject)
	default:
		err = Errorf(StoreFailed, "the node that leads the registry does not know the operation %q", r.Op)
	}
	return reply, err
}

func noSubject(subject string) *Error {
	return Errorf(SubjectNotFound, "subject %q not found", subject)
}

// NoSchema is the error for an id that is not registered.
func NoSchema(id int32) *Error { return Errorf(SchemaNotFound, "schema %d not found", id) }

func (s *state) withID(id int32) *entry {
	for e := range s.ids[id] {
		return e
	}
	return nil
}

func (s *state) last(subject string, show Show) *entry {
	for _, e := range slices.Backward(s.subjects[subject]) {
		if show.admits(&e.Version) {
			return e
		}
	}
	return nil
}

func (s *state) shown(subject string, show Show) []*entry {
	return slices.DeleteFunc(slices.Clone(s.subjects[subject]), func(e *entry) bool { return !show.admits(&e.Version) })
}

func (s *state) find(subject string, version int32, show Show) (*entry, *Error) {
	last := s.last(subject, show)
	if last == nil {
		return nil, noSubject(subject)
	}
	if version == Latest {
		return last, nil
	}
	if at, found := s.index(subject, version); found && show.admits(&s.subjects[subject][at].Version) {
		return s.subjects[subject][at], nil
	}
	return nil, Errorf(VersionNotFound, "version %d of subject %q not found", version, subject)
}

func (s *state) listSubjects(prefix string, show Show) (names []string) {
	for name := range s.subjects {
		// A subject is deleted when all its versions are.
		if live := s.last(name, ShowLive) != nil; strings.HasPrefix(name, prefix) && show.admits(&Version{Deleted: !live}) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *state) listSchemas(r Request) (listed []Version, err *Error) {
	bytes := 0
	for _, subject := range r.Subjects {
		entries := s.shown(subject, r.Show)
		if r.LatestOnly {
			entries = entries[max(len(entries)-1, 0):]
		}
		skipped := min(r.Offset, len(entries))
		r.Offset -= skipped
		for _, e := range entries[skipped:] {
			if bytes += sizeOf(e.Definition) + len(subject); bytes > maxListedBytes {
				return nil, Errorf(NotPermitted, "these schemas have more than %d bytes; page through them with offset and limit", maxListedBytes)
			}
			if listed = append(listed, e.Version); len(listed) == r.Limit {
				return listed, nil
			}
		}
	}
	return listed, nil
}

func numbers(entries []*entry) []int32 {
	listed := make([]int32, len(entries))
	for i, e := range entries {
		listed[i] = e.Number
	}
	return listed
}

func places(entries map[*entry]bool) (listed []Version) {
	for e := range entries {
		listed = append(listed, Version{Subject: e.Subject, Number: e.Number, ID: e.ID, Deleted: e.Deleted})
	}
	slices.SortFunc(listed, func(a, b Version) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Number, b.Number))
	})
	return listed
}

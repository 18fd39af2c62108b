package schema

import (
	"context"
	"math"
	"slices"
	"strings"
)

// decide answers the requests that parse schemas or change something. It leaves
// the state as it is: the change is in the records.
func (s *state) decide(ctx context.Context, r Request) (reply Reply, records []record, err *Error) {
	switch r.Op {
	case LookUp:
		reply, err = s.lookUp(r)
	case Check:
		reply, err = s.check(ctx, r)
	case Register:
		reply.Version, records, err = s.register(ctx, r)
	case DeleteVersion:
		reply.Numbers, records, err = s.deleteVersion(r)
	case DeleteSubject:
		reply.Numbers, records, err = s.deleteSubject(r)
	case SetConfig:
		return s.setConfig(r)
	case SetMode:
		return s.setMode(r)
	default:
		reply, err = s.read(r)
	}
	return reply, records, err
}

func (s *state) register(ctx context.Context, r Request) (v Version, records []record, err *Error) {
	c, err := s.candidate(r)
	if err != nil {
		return v, nil, err
	}
	// Serializers register what they use, so this succeeds in every mode.
	if e := s.match(r.Subject, c, r.ID, ShowLive); e != nil && (r.Version == 0 || r.Version == e.Number) {
		return e.Version, nil, nil
	}
	if err := s.writable(r.Subject); err != nil {
		return v, nil, err
	}
	v = Version{Subject: r.Subject, Number: 1, Definition: c.Definition}
	if last := s.last(r.Subject, ShowAll); last != nil {
		v.Number = last.Number + 1
	}
	if s.effective(r.Subject).Mode == Import {
		err = s.placeImported(&v, c, r)
	} else {
		err = s.placeNew(ctx, &v, c, r)
	}
	switch {
	case err != nil:
		return v, nil, err
	case v.Number < 0:
		return v, nil, Errorf(NotPermitted, "the subject has used up its version numbers")
	case s.versions >= maxVersions || s.storedBytes+sizeOf(v.Definition) > maxStoredBytes:
		return v, nil, Errorf(NotPermitted, "the registry is full, at %d versions or %d bytes; delete some permanently", maxVersions, maxStoredBytes)
	}
	return v, []record{versionRecord(v)}, nil
}

func (s *state) placeNew(ctx context.Context, v *Version, c *candidate, r Request) *Error {
	if r.ID != 0 || r.Version != 0 && r.Version != v.Number {
		return Errorf(NotPermitted, "choosing an id or a version needs the mode IMPORT")
	}
	conflicts, err := s.conflicts(ctx, c, s.effective(r.Subject).Config.Level, s.predecessors(r.Subject))
	switch known := s.idsOf[c.fingerprint]; {
	case err != nil:
		return err
	case len(conflicts) > 0:
		return Errorf(Incompatible, "the schema is incompatible with an earlier schema of subject %q: %s", r.Subject, strings.Join(conflicts, "; "))
	case len(known) > 0:
		v.ID = slices.Min(known)
	case s.highestID == math.MaxInt32:
		return Errorf(NotPermitted, "the registry has used up its ids")
	default:
		v.ID = s.highestID + 1
	}
	return nil
}

func (s *state) placeImported(v *Version, c *candidate, r Request) *Error {
	if r.ID == 0 {
		return Errorf(NotPermitted, "the mode is IMPORT, in which a new schema must come with its id")
	}
	if holder := s.withID(r.ID); holder != nil && !c.is(holder) {
		return Errorf(NotPermitted, "id %d belongs to another schema", r.ID)
	} else if holder != nil {
		v.Definition = holder.Definition
	}
	if v.ID = r.ID; r.Version != 0 {
		v.Number = r.Version
	}
	if taken, _ := s.find(r.Subject, r.Version, ShowAll); taken != nil && taken.ID != r.ID {
		return Errorf(NotPermitted, "version %d of subject %q has id %d", r.Version, r.Subject, taken.ID)
	}
	return nil
}

func (s *state) deleteVersion(r Request) ([]int32, []record, *Error) {
	show := ShowAll
	if r.Version == Latest && !r.Permanent {
		show = ShowLive
	}
	e, err := s.find(r.Subject, r.Version, show)
	switch {
	case err != nil:
		return nil, nil, err
	case r.Permanent && !e.Deleted:
		return nil, nil, Errorf(VersionNotSoftDeleted, "version %d of subject %q must be soft-deleted before it is deleted permanently", e.Number, r.Subject)
	case !r.Permanent && e.Deleted:
		return nil, nil, Errorf(VersionSoftDeleted, "version %d of subject %q is soft-deleted already, and can be deleted permanently", e.Number, r.Subject)
	}
	return s.delete(r, []*entry{e})
}

func (s *state) deleteSubject(r Request) ([]int32, []record, *Error) {
	switch live := s.shown(r.Subject, ShowLive); {
	case s.subjects[r.Subject] == nil:
		return nil, nil, noSubject(r.Subject)
	case r.Permanent && len(live) > 0:
		return nil, nil, Errorf(SubjectNotSoftDeleted, "subject %q must be soft-deleted before it is deleted permanently", r.Subject)
	case r.Permanent:
		return s.delete(r, s.subjects[r.Subject])
	case len(live) == 0:
		return nil, nil, Errorf(SubjectSoftDeleted, "subject %q is soft-deleted already, and can be deleted permanently", r.Subject)
	default:
		return s.delete(r, live)
	}
}

func (s *state) delete(r Request, entries []*entry) (deleted []int32, records []record, err *Error) {
	if err := s.writable(r.Subject); err != nil {
		return nil, nil, err
	}
	if r.Permanent {
		records = append(records, highestRecord(s.highestID))
	}
	// From the last, so that if only some records commit, no referrer outlives its reference.
	for _, e := range slices.Backward(entries) {
		for referrer := range s.referrers[place{e.Subject, e.Number}] {
			goesToo := r.Op == DeleteSubject && referrer.Subject == r.Subject
			// A soft-deleted schema still decodes records, for which it needs its references.
			if !goesToo && (r.Permanent || !referrer.Deleted) {
				return nil, nil, Errorf(ReferenceExists, "schema %d refers to version %d of subject %q", referrer.ID, e.Number, e.Subject)
			}
		}
		if v := e.Version; r.Permanent {
			records = append(records, record{key: versionKey(v)})
		} else {
			v.Deleted = true
			records = append(records, versionRecord(v))
		}
	}
	if _, set := s.configs[r.Subject]; set && !r.Permanent && len(entries) == len(s.shown(r.Subject, ShowLive)) {
		records = append(records, record{key: settingsKey(configKind, r.Subject)})
	}
	if _, set := s.modes[r.Subject]; set && r.Permanent && len(entries) == len(s.subjects[r.Subject]) {
		records = append(records, record{key: settingsKey(modeKind, r.Subject)})
	}
	return numbers(entries), records, nil
}

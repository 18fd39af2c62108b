package schema

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"splav/schema/format"
	"splav/schema/serde"
)

const (
	// maxCompiledBytes of schema text are kept in parsed form.
	maxCompiledBytes = 2 << 20
	// maxConflicts is how many a refusal lists.
	maxConflicts = 5
	// maxNameBytes bounds a subject, and the name of a reference.
	maxNameBytes = 512
)

type compiledCache struct {
	schemas map[fingerprint]format.Schema
	bytes   int
}

func (s *state) compile(d serde.Definition, key fingerprint) (format.Schema, error) {
	if compiled := s.compiled.schemas[key]; compiled != nil {
		return compiled, nil
	}
	bytes := len(d.Text) + 1<<10 // even the smallest takes some room
	compiled, err := serde.Compile(d, func(r serde.Reference) (serde.Definition, error) {
		e, err := s.find(r.Subject, r.Version, ShowAll)
		if err != nil {
			return serde.Definition{}, err
		}
		bytes += len(e.Text)
		return e.Definition, nil
	})
	if err != nil {
		return nil, err
	}
	if s.compiled.bytes += bytes; s.compiled.schemas == nil || s.compiled.bytes > maxCompiledBytes {
		s.compiled = compiledCache{map[fingerprint]format.Schema{}, bytes}
	}
	s.compiled.schemas[key] = compiled
	return compiled, nil
}

// candidate is a schema that a request brought, in the form that would be stored.
type candidate struct {
	serde.Definition
	compiled    format.Schema
	fingerprint fingerprint
	// asGiven is the fingerprint without normalizing.
	asGiven fingerprint
}

func (s *state) candidate(r Request) (*candidate, *Error) {
	d := r.Definition
	if d.Type == serde.Avro {
		d.Type = ""
	}
	var refusal *Error
	if d.References, refusal = s.pin(d.References, r.Show); refusal != nil {
		return nil, refusal
	}
	given, err := s.compile(d, fingerprintOf(d))
	if err != nil {
		return nil, invalid(d, err)
	}
	d.Text = given.Text(false)
	c := &candidate{Definition: d, asGiven: fingerprintOf(d)}
	if always := s.effective(r.Subject).Config.Normalize; r.Normalize || always != nil && *always {
		c.Text = given.Text(true)
		slices.SortFunc(c.References, func(a, b serde.Reference) int { return cmp.Compare(a.Name, b.Name) })
	}
	// What is stored has to parse again, within the limits.
	c.fingerprint = fingerprintOf(c.Definition)
	if c.compiled, err = s.compile(c.Definition, c.fingerprint); err != nil {
		return nil, invalid(d, fmt.Errorf("in its stored form: %w", err))
	}
	return c, nil
}

func invalid(d serde.Definition, err error) *Error {
	if errors.Is(err, serde.ErrTooLarge) {
		return Errorf(SchemaTooLarge, "%v", err)
	}
	return Errorf(InvalidSchema, "invalid %.20s schema: %v", d.Type.Name(), err)
}

// pin checks references, and replaces Latest with a number.
func (s *state) pin(references []serde.Reference, show Show) ([]serde.Reference, *Error) {
	if len(references) > serde.MaxReferences {
		return nil, Errorf(SchemaTooLarge, "the schema has more than %d references", serde.MaxReferences)
	}
	var pinned []serde.Reference
	for _, reference := range references {
		if reference.Name == "" || len(reference.Name) > maxNameBytes {
			return nil, Errorf(InvalidSchema, "a reference's name must have 1 to %d bytes", maxNameBytes)
		}
		e, err := s.find(reference.Subject, reference.Version, show)
		if err != nil {
			return nil, Errorf(InvalidSchema, "reference %s: %v", reference.Name, err)
		}
		reference.Version = e.Number
		pinned = append(pinned, reference)
	}
	return pinned, nil
}

func (c *candidate) is(e *entry) bool {
	return e.fingerprint == c.fingerprint || e.fingerprint == c.asGiven
}

// match returns the highest version that has the schema, among those with an id, if one is given.
func (s *state) match(subject string, c *candidate, id int32, show Show) *entry {
	for _, e := range slices.Backward(s.subjects[subject]) {
		if c.is(e) && show.admits(&e.Version) && (id == 0 || e.ID == id) {
			return e
		}
	}
	return nil
}

func (s *state) lookUp(r Request) (Reply, *Error) {
	if s.last(r.Subject, r.Show) == nil {
		return Reply{}, noSubject(r.Subject)
	}
	c, err := s.candidate(r)
	if err != nil {
		return Reply{}, err
	}
	e := cmp.Or(s.match(r.Subject, c, 0, ShowLive), s.match(r.Subject, c, 0, r.Show))
	if e == nil {
		return Reply{}, Errorf(SchemaNotFound, "schema not found in subject %q", r.Subject)
	}
	return Reply{Version: e.Version}, nil
}

func (s *state) check(ctx context.Context, r Request) (reply Reply, err *Error) {
	c, err := s.candidate(r)
	if err != nil {
		return reply, err
	}
	var against []*entry
	switch e, missing := s.find(r.Subject, r.Version, ShowLive); {
	case r.Version == 0 && s.match(r.Subject, c, 0, ShowLive) != nil: // registering it would succeed
	case r.Version == 0:
		against = s.predecessors(r.Subject)
	case missing == nil:
		against = []*entry{e}
	case r.Version != Latest: // the first schema of a subject is compatible
		return reply, missing
	}
	reply.Conflicts, err = s.conflicts(ctx, c, s.effective(r.Subject).Config.Level, against)
	return reply, err
}

// predecessors are the versions that a new one is compared with.
func (s *state) predecessors(subject string) []*entry {
	if s.effective(subject).Config.Level.transitive() {
		return s.shown(subject, ShowLive)
	}
	if last := s.last(subject, ShowLive); last != nil {
		return []*entry{last}
	}
	return nil
}

func (s *state) conflicts(ctx context.Context, c *candidate, level Level, against []*entry) (found []string, _ *Error) {
	if !level.backward() && !level.forward() {
		return nil, nil
	}
	for _, e := range slices.Backward(against) {
		switch {
		case len(found) >= maxConflicts:
			return found, nil
		case ctx.Err() != nil:
			return nil, Errorf(TimedOut, "comparing with %d versions took too long", len(against))
		case e.Type != c.Type:
			found = append(found, fmt.Sprintf("%s: version %d is %s, and the new schema is %s", level, e.Number, e.Type.Name(), c.Type.Name()))
			continue
		case c.is(e):
			continue
		}
		old, err := s.compile(e.Definition, e.fingerprint)
		if err != nil {
			return nil, Errorf(StoreFailed, "version %d cannot be parsed: %v", e.Number, err)
		}
		if level.backward() {
			if conflict := c.compiled.Reads(old); conflict != nil {
				found = append(found, fmt.Sprintf("%s: the new schema (reader) cannot read version %d (writer): %s", level, e.Number, conflict))
			}
		}
		if level.forward() {
			if conflict := old.Reads(c.compiled); conflict != nil {
				found = append(found, fmt.Sprintf("%s: version %d (reader) cannot read the new schema (writer): %s", level, e.Number, conflict))
			}
		}
	}
	return found, nil
}

package jsonschema

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"splav/schema/format"
)

// A validation may apply this many subschemas, since alternatives that refer to
// each other can make it exponential.
const baseSteps, stepsPerByte = 100_000, 20

var errTooManySteps = errors.New("checking the value against this schema takes too many steps")

func (s *schema) Encode(json []byte, _ string) ([]byte, error) {
	value, err := format.ReadJSON(string(json))
	if err != nil {
		return nil, err
	}
	s.validating.Lock()
	defer s.validating.Unlock()
	if s.patterns.foreign != "" {
		return nil, fmt.Errorf("cannot check values against the pattern %q, which is not in RE2's syntax", s.patterns.foreign)
	}
	if !s.metered {
		s.meter(s.root, map[*node]bool{})
		s.metered = true
	}
	s.patterns.steps, s.stepsLeft = 0, baseSteps+stepsPerByte*len(json)
	err = s.root.Validate(value)
	switch {
	case s.stepsLeft < 0:
		return nil, errTooManySteps
	case err != nil:
		return nil, plain(firstCause(err))
	}
	return format.Compact(json)
}

func firstCause(err error) error {
	cause, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	for len(cause.Causes) > 0 {
		cause = cause.Causes[0]
	}
	return cause
}

// meter counts steps in each subschema's format, the only hook that the
// validator calls before it descends.
func (s *schema) meter(n *node, seen map[*node]bool) {
	if n == nil || seen[n] {
		return
	}
	seen[n] = true
	own := n.Format
	n.Format = &jsonschema.Format{Name: formatName(n), Validate: func(value any) error {
		if s.stepsLeft--; s.stepsLeft < 0 {
			return errTooManySteps
		}
		if own == nil {
			return nil
		}
		return own.Validate(value)
	}}
	prefix, rest := items(n)
	for _, child := range slices.Concat(conjuncts(n), n.AnyOf, n.OneOf, prefix,
		[]*node{rest, n.Not, n.If, n.Then, n.Else, n.PropertyNames, n.Contains, n.UnevaluatedItems, n.UnevaluatedProperties, subschema(n.AdditionalProperties)},
		slices.Collect(maps.Values(n.Properties)), slices.Collect(maps.Values(n.PatternProperties)), slices.Collect(maps.Values(dependentSchemas(n)))) {
		if child != nothing {
			s.meter(child, seen)
		}
	}
}

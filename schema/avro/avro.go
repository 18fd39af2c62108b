// Package avro is the Avro format of the schema registry.
package avro

import (
	"errors"
	"fmt"

	"github.com/twmb/avro"

	"splav/schema/format"
)

type schema struct {
	parsed *avro.Schema
	text   string
	hollow bool
}

// Parse reads a schema that may use the named types of its imports.
func Parse(text string, imports []format.Import) (format.Schema, error) {
	var cache avro.SchemaCache
	scale := scale{named: map[string]weight{}}
	parse := func(text string) (*schema, error) {
		document, err := format.ReadJSON(text)
		if err != nil {
			return nil, err
		}
		if err := scale.admit(document); err != nil {
			return nil, err
		}
		parsed, err := cache.Parse(text)
		if err != nil {
			return nil, err
		}
		return &schema{parsed, canonical(document), scale.hollow}, nil
	}
	for _, imported := range imports {
		if _, err := parse(imported.Text); err != nil {
			return nil, fmt.Errorf("reference %s: %w", imported.Name, err)
		}
	}
	s, err := parse(text)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Text has nothing left to normalize: the order of fields and symbols is data.
func (s *schema) Text(bool) string { return s.text }

func (s *schema) Reads(writer format.Schema) *format.Conflict {
	err := avro.CheckCompatibility(writer.(*schema).parsed, s.parsed)
	if err == nil {
		return nil
	}
	broken, ok := errors.AsType[*avro.CompatibilityError](err)
	switch {
	case !ok:
		return format.Conflictf("the root", "%v", err)
	case broken.WriterType == "":
		return format.Conflictf(broken.Path, "%s", broken.Detail)
	}
	return format.Conflictf(broken.Path, "%s: written as %s, read as %s", broken.Detail, broken.WriterType, broken.ReaderType)
}

var errHollow = errors.New("the schema repeats values that take no bytes, so a small record could be a huge text")

// isBytes marks the one schema whose payload serializers write without a length.
func (s *schema) isBytes() bool { return s.text == `"bytes"` }

func (s *schema) Decode(payload []byte) ([]byte, error) {
	if s.hollow {
		return nil, errHollow
	}
	if s.isBytes() {
		return s.parsed.EncodeJSON(payload)
	}
	// Tags keep a union's branch, which the bare value might not tell.
	var value any
	rest, err := s.parsed.Decode(payload, &value, avro.TaggedUnions())
	if err != nil {
		return nil, err
	}
	if len(rest) > 0 {
		return nil, fmt.Errorf("%d bytes follow the Avro value", len(rest))
	}
	return s.parsed.EncodeJSON(value)
}

func (s *schema) Encode(json []byte, _ string) ([]byte, error) {
	var value any
	if err := s.parsed.DecodeJSON(json, &value, avro.TaggedUnions()); err != nil {
		return nil, err
	}
	if raw, ok := value.([]byte); ok && s.isBytes() {
		return raw, nil
	}
	given, err := format.ReadJSON(string(json))
	if err != nil {
		return nil, err
	}
	if field := dropped(given, value); field != "" {
		return nil, fmt.Errorf("the schema has no field %q", field)
	}
	return s.parsed.Encode(value)
}

// dropped finds a member of the input that the decoder skipped: a mistyped name
// would otherwise lose its value to the field's default without a word.
func dropped(given, kept any) string {
	switch given := given.(type) {
	case []any:
		items, _ := untagged(kept).([]any)
		for i := range min(len(given), len(items)) {
			if name := dropped(given[i], items[i]); name != "" {
				return name
			}
		}
	case map[string]any:
		members, ok := kept.(map[string]any)
		if !ok {
			return ""
		}
		for name, value := range given {
			member, found := members[name]
			if inner, tagged := untagged(kept).(map[string]any); !found && tagged && len(members) == 1 {
				if member, found = inner[name]; !found && len(given) == 1 && isTag(name, members) {
					member, found = inner, true
				}
			}
			if !found {
				return name
			}
			if name := dropped(value, member); name != "" {
				return name
			}
		}
	}
	return ""
}

func untagged(value any) any {
	if members, ok := value.(map[string]any); ok && len(members) == 1 {
		for _, inner := range members {
			return inner
		}
	}
	return value
}

// isTag reports whether name is the short form of a union's tag.
func isTag(name string, tagged map[string]any) bool {
	for tag := range tagged {
		_, short := split(tag, "")
		return short == name
	}
	return false
}

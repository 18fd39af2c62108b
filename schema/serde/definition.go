// Package serde compiles schemas of any format, and turns records that carry a
// schema id into JSON and back. It knows a registry only as a Source, so a node
// and a command-line client use it alike.
package serde

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"splav/schema/avro"
	"splav/schema/format"
	"splav/schema/jsonschema"
	"splav/schema/protobuf"
)

const (
	// MaxSchemaBytes bounds one schema's text.
	MaxSchemaBytes = 1 << 20
	// MaxReferences and maxTotalBytes bound a schema with all that it refers to,
	// directly or not.
	MaxReferences = 200
	maxTotalBytes = 4 << 20
)

// ErrTooLarge marks a schema that is past a limit on size.
var ErrTooLarge = errors.New("the schema is too large")

// Type is a format's name in the API. The zero value stands for Avro.
type Type string

// The formats.
const (
	Avro     Type = "AVRO"
	Protobuf Type = "PROTOBUF"
	JSON     Type = "JSON"
)

// Name spells out the zero value.
func (t Type) Name() Type { return cmp.Or(t, Avro) }

// Definition is a schema as the registry stores it.
type Definition struct {
	Type       Type        `json:"schemaType,omitempty"`
	References []Reference `json:"references,omitempty"`
	Text       string      `json:"schema"`
}

// Reference makes a version of a subject known under a name: that of an Avro
// type, a Protobuf import or a $ref.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int32  `json:"version"`
}

// Resolve finds what a reference refers to.
type Resolve func(Reference) (Definition, error)

// Compile parses a schema. It reads nothing but what resolve returns.
func Compile(definition Definition, resolve Resolve) (format.Schema, error) {
	var parse func(string, []format.Import) (format.Schema, error)
	switch definition.Type.Name() {
	case Avro:
		parse = avro.Parse
	case Protobuf:
		parse = protobuf.Parse
	case JSON:
		parse = jsonschema.Parse
	default:
		return nil, fmt.Errorf("the schema type is %.50q; want AVRO, PROTOBUF or JSON", definition.Type)
	}
	if len(definition.Text) > MaxSchemaBytes {
		return nil, fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrTooLarge, len(definition.Text), MaxSchemaBytes)
	}
	text := strings.TrimPrefix(definition.Text, "\ufeff")
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the schema is empty")
	}
	g := gathering{resolve: resolve, seen: map[Reference]bool{}, bytes: len(text)}
	if err := g.gather(definition); err != nil {
		return nil, err
	}
	return parse(text, g.imports)
}

// gathering visits each reference once, however many paths lead to it.
type gathering struct {
	resolve Resolve
	seen    map[Reference]bool
	imports []format.Import
	bytes   int
}

func (g *gathering) gather(from Definition) error {
	for _, reference := range from.References {
		if g.seen[reference] {
			continue
		}
		if g.seen[reference] = true; len(g.seen) > MaxReferences {
			return fmt.Errorf("%w: it has more than %d references, counting theirs", ErrTooLarge, MaxReferences)
		}
		found, err := g.resolve(reference)
		if err != nil {
			return fmt.Errorf("reference %s: %w", reference.Name, err)
		}
		if found.Type.Name() != from.Type.Name() {
			return fmt.Errorf("reference %s is %s, not %s", reference.Name, found.Type.Name(), from.Type.Name())
		}
		if g.bytes += len(found.Text); g.bytes > maxTotalBytes {
			return fmt.Errorf("%w: with its references it has more than %d bytes", ErrTooLarge, maxTotalBytes)
		}
		if err := g.gather(found); err != nil {
			return err
		}
		g.imports = append(g.imports, format.Import{Name: reference.Name, Text: found.Text})
	}
	return nil
}

// Package format is what Avro, Protobuf and JSON Schema have in common.
package format

import "fmt"

// Schema is a parsed schema with its references. It is safe for concurrent use.
type Schema interface {
	// Text is the same for all spellings that the registry takes for one schema.
	// Normalizing also forgets orders that carry no meaning.
	Text(normalize bool) string
	// Reads returns nil if this schema reads whatever the writer, which has the
	// same format, can write.
	Reads(writer Schema) *Conflict
	// Decode turns what follows a record's schema id into JSON.
	Decode(payload []byte) ([]byte, error)
	// Encode is the reverse. Only Protobuf has a choice of message; "" is its first.
	Encode(json []byte, message string) ([]byte, error)
}

// Import is a referenced schema, under the name by which it is referred to.
// In a list, each comes after those that it needs.
type Import struct{ Name, Text string }

// Conflict is why one schema cannot read another's data.
type Conflict struct{ Path, Rule string }

// Conflictf formats the rule.
func Conflictf(path, rule string, args ...any) *Conflict {
	return &Conflict{path, fmt.Sprintf(rule, args...)}
}

func (c *Conflict) String() string { return fmt.Sprintf("at %.500s, %.500s", c.Path, c.Rule) }

// Package jsonschema is the JSON Schema format of the schema registry.
package jsonschema

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"splav/schema/format"
)

const (
	// base is the address of a schema that has no $id. Nothing is ever fetched from it.
	base = "schema:///"
	// maxSubschemas counts objects and booleans. The compiler's time is quadratic in them.
	maxSubschemas = 10_000
	// maxPatternSteps bounds the programs of a schema's patterns, which a{1000} inflates.
	maxPatternSteps = 1 << 20
)

type schema struct {
	root             *node
	compact, ordered string
	patterns         *patterns

	validating sync.Mutex
	metered    bool
	stepsLeft  int
}

type node = jsonschema.Schema

// Parse reads a schema of draft 4 to 2020-12; without $schema, of draft 7.
func Parse(text string, imports []format.Import) (format.Schema, error) {
	subschemas := 0
	read := func(text string) (any, error) {
		document, err := format.ReadJSON(text)
		if err != nil {
			return nil, err
		}
		return document, format.Walk(document, func(value any, _ int) error {
			switch value.(type) {
			case map[string]any, bool:
				if subschemas++; subschemas > maxSubschemas {
					return fmt.Errorf("the schema and its references have more than %d objects and booleans", maxSubschemas)
				}
			}
			return nil
		})
	}
	known := references{}
	for _, imported := range imports {
		document, err := read(imported.Text)
		if err != nil {
			return nil, fmt.Errorf("reference %s: %w", imported.Name, err)
		}
		known[imported.Name] = document
	}
	document, err := read(text)
	if err != nil {
		return nil, err
	}
	compact, _ := format.Compact([]byte(text))
	s := &schema{compact: string(compact), ordered: format.WriteJSON(document), patterns: &patterns{}}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7)
	compiler.UseLoader(known)
	compiler.UseRegexpEngine(s.patterns.compile)
	if err = compiler.AddResource(base, document); err == nil {
		s.root, err = compiler.Compile(base)
	}
	if err != nil {
		return nil, plain(err)
	}
	return s, nil
}

// plain puts the library's indented list on one line.
func plain(err error) error {
	return errors.New(strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), base, "")), " "))
}

// references is all that a $ref can reach outside its own schema.
type references map[string]any

// Load gets a resolved address, while a reference's name is the $ref as written,
// which may be relative. The longest name that ends the address wins.
func (r references) Load(address string) (any, error) {
	if unescaped, err := url.PathUnescape(address); err == nil {
		address = unescaped
	}
	var best, bestName string
	for name := range r {
		tail, _, _ := strings.Cut(name, "#")
		for strings.HasPrefix(tail, "./") || strings.HasPrefix(tail, "../") || strings.HasPrefix(tail, "/") {
			_, tail, _ = strings.Cut(tail, "/")
		}
		if strings.HasSuffix("/"+address, "/"+tail) && (len(tail) > len(best) || tail == best && name < bestName) {
			best, bestName = tail, name
		}
	}
	if best == "" {
		return nil, errors.New("it is not among the schema's references")
	}
	return r[bestName], nil
}

// patterns lets a schema have the look-arounds and back-references of ECMAScript.
// They can be stored and compared, but package regexp cannot run them.
type patterns struct {
	foreign string
	steps   int
}

type foreignPattern string

func (p foreignPattern) String() string        { return string(p) }
func (foreignPattern) MatchString(string) bool { return false }

func (p *patterns) compile(pattern string) (jsonschema.Regexp, error) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if refused, ok := errors.AsType[*syntax.Error](err); ok {
		switch refused.Code {
		case syntax.ErrInvalidPerlOp, syntax.ErrInvalidEscape, syntax.ErrInvalidNamedCapture, syntax.ErrInvalidRepeatSize, syntax.ErrInvalidCharRange:
			p.foreign = pattern
			return foreignPattern(pattern), nil
		default:
			return nil, err
		}
	}
	if p.steps += programSteps(parsed); p.steps > maxPatternSteps {
		return nil, fmt.Errorf("the schema's patterns expand to more than %d steps", maxPatternSteps)
	}
	return regexp.Compile(pattern)
}

func programSteps(pattern *syntax.Regexp) int {
	steps := 1
	for _, sub := range pattern.Sub {
		steps += programSteps(sub)
	}
	if pattern.Op == syntax.OpLiteral {
		steps = len(pattern.Rune)
	}
	return steps * max(pattern.Min, pattern.Max, 1)
}

func (s *schema) Text(normalize bool) string {
	if normalize {
		return s.ordered
	}
	return s.compact
}

func (s *schema) Decode(payload []byte) ([]byte, error) { return format.Compact(payload) }

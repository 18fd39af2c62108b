package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	// MaxDepth bounds the nesting of brackets in a schema's text.
	MaxDepth = 200
	// Validators expand numbers to exact fractions, which 1e999999 makes costly.
	maxNumberBytes, maxExponentDigits = 400, 3
)

// ReadJSON parses one JSON value, with numbers as json.Number.
func ReadJSON(text string) (any, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("not JSON, in line %d: %w", 1+strings.Count(text[:max(syntax.Offset-1, 0)], "\n"), err)
		}
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text follows the JSON value")
	}
	return value, Walk(value, func(value any, depth int) error {
		if depth > MaxDepth {
			return fmt.Errorf("the JSON is nested more than %d deep", MaxDepth)
		}
		number, _ := value.(json.Number)
		_, exponent, _ := strings.Cut(strings.ToLower(string(number)), "e")
		if len(number) > maxNumberBytes || len(strings.TrimLeft(exponent, "+-0")) > maxExponentDigits {
			return fmt.Errorf("a number has more than %d characters, or its exponent more than %d digits", maxNumberBytes, maxExponentDigits)
		}
		return nil
	})
}

// Walk visits a JSON value and all within it, up to the first error.
func Walk(value any, visit func(value any, depth int) error) error { return walk(value, 0, visit) }

func walk(value any, depth int, visit func(any, int) error) error {
	if err := visit(value, depth); err != nil {
		return err
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := walk(item, depth+1, visit); err != nil {
				return err
			}
		}
	case map[string]any:
		for _, member := range value {
			if err := walk(member, depth+1, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// WriteJSON prints what ReadJSON returned, with sorted keys and no white space.
func WriteJSON(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was JSON before
	return strings.TrimSuffix(out.String(), "\n")
}

// Compact drops the white space from JSON.
func Compact(text []byte) ([]byte, error) {
	var out bytes.Buffer
	err := json.Compact(&out, text)
	return out.Bytes(), err
}

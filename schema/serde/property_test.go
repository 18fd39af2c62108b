package serde_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"splav/schema/format"
	"splav/schema/serde"
)

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

// randomJSONSchema leaves out oneOf and default, for which the rules are lenient on purpose.
func randomJSONSchema(random *rand.Rand, depth int) string {
	keywords := []string{
		`"type":"integer"`, `"type":["string","null"]`, `"type":"number"`, `"type":"object"`, `"type":"array"`, `"enum":[1,"a"]`, `"const":1`,
		`"minimum":1`, `"exclusiveMinimum":1`, `"maximum":1`, `"multipleOf":2`, `"maxLength":1`, `"minItems":1`, `"uniqueItems":true`,
		`"required":["a"]`, `"additionalProperties":false`, `"maxProperties":1`, `"dependencies":{"a":["b"]}`,
	}
	if depth > 0 {
		keywords = append(keywords, `"properties":{"a":@}`, `"properties":{"a":@,"b":@}`, `"properties":{"b":{"$ref":"#"}}`, `"patternProperties":{"^a":@}`,
			`"additionalProperties":@`, `"items":@`, `"items":[@]`, `"additionalItems":@`, `"contains":@`, `"anyOf":[@,@]`, `"allOf":[@,@]`, `"not":@`, `"if":@,"then":@`)
	}
	parts := make([]string, random.IntN(3))
	for i := range parts {
		for parts[i] = pick(random, keywords...); strings.Contains(parts[i], "@"); {
			parts[i] = strings.Replace(parts[i], "@", randomJSONSchema(random, depth-1), 1)
		}
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func TestACompatibleJSONSchemaTakesEveryValueOfTheWriter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := strings.Fields(`null true 0 1 2 1.5 "a" "ab" [] [1] [1,1] ["a",2] [[]] {} {"a":1} {"a":"ab"} {"b":2} {"a":0,"b":null} {"ab":1.5} {"c":[]} {"b":{"a":"a"}}`)
	var texts []string
	for range 150 {
		texts = append(texts, randomJSONSchema(random, 2))
	}
	compatible := 0
	readers, valid := compileAll(t, texts), map[[2]int]bool{}
	for i, reader := range readers {
		for v, value := range values {
			_, err := reader.Encode([]byte(value), "")
			valid[[2]int{i, v}] = err == nil
		}
	}
	for w, writer := range compileAll(t, texts) {
		for r, reader := range readers {
			if conflict := reader.Reads(writer); conflict != nil {
				if r == w {
					t.Errorf("%s cannot read itself: %v", texts[r], conflict)
				}
				continue
			}
			compatible++
			for v, value := range values {
				if valid[[2]int{w, v}] && !valid[[2]int{r, v}] {
					t.Fatalf("%s is said to read %s, but refuses %s", texts[r], texts[w], value)
				}
			}
		}
	}
	if compatible < 2*len(texts) {
		t.Errorf("only %d pairs were compatible", compatible)
	}
}

func compileAll(t *testing.T, texts []string) (compiled []format.Schema) {
	for _, text := range texts {
		compiled = append(compiled, compile(t, serde.JSON, text))
	}
	return compiled
}

// FuzzSchema wants any schema that is accepted to be stored as text that means
// the same, and any payload to decode to JSON or to an error.
func FuzzSchema(f *testing.F) {
	kinds := []serde.Type{serde.Avro, serde.Protobuf, serde.JSON}
	f.Add(uint8(0), doubling(2, `"type":{"type":"enum","name":"a.E","symbols":["X"]}`, `"type":["null","T%[2]d"],"default":null`), []byte{0, 0, 0, 0, 0})
	f.Add(uint8(0), `{"type":"map","values":{"type":"bytes","logicalType":"decimal","precision":4}}`, []byte{0})
	for _, text := range protoFiles {
		f.Add(uint8(1), text, []byte{2, 0, 16, 1})
	}
	for seed := range uint64(5) {
		f.Add(uint8(2), randomJSONSchema(rand.New(rand.NewPCG(seed, 0)), 3), []byte(`{"a":[1]}`))
	}
	f.Fuzz(func(t *testing.T, choice uint8, text string, payload []byte) {
		kind := kinds[int(choice)%len(kinds)]
		given, err := serde.Compile(serde.Definition{Type: kind, Text: text}, nil)
		if err != nil {
			return
		}
		for _, normalize := range []bool{false, true} {
			stored, err := serde.Compile(serde.Definition{Type: kind, Text: given.Text(normalize)}, nil)
			if err != nil {
				return // the registry refuses it
			}
			if stored.Text(normalize) != given.Text(normalize) {
				t.Errorf("stored as\n%s\nand then as\n%s", given.Text(normalize), stored.Text(normalize))
			}
			if conflict := stored.Reads(given); conflict != nil && kind != serde.JSON {
				t.Error(conflict)
			}
		}
		if decoded, err := given.Decode(payload); err == nil && !json.Valid(decoded) {
			t.Errorf("decoded to %q", decoded)
		}
		_, _ = given.Encode(payload, "")
	})
}

package serde_test

import (
	"errors"
	"strings"
	"testing"

	"splav/schema/format"
	"splav/schema/serde"
)

// library resolves a reference by its subject.
type library map[string]serde.Definition

func (l library) resolve(r serde.Reference) (serde.Definition, error) {
	if found, ok := l[r.Subject]; ok {
		return found, nil
	}
	return serde.Definition{}, errors.New("not found")
}

func compile(t interface{ Fatalf(string, ...any) }, kind serde.Type, text string) format.Schema {
	compiled, err := serde.Compile(serde.Definition{Type: kind, Text: text}, nil)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return compiled
}

// change wants a conflict that has the given text, or none.
type change struct{ writer, reader, conflict string }

func checkChanges(t *testing.T, kind serde.Type, wrap func(string) string, changes []change) {
	t.Helper()
	for _, c := range changes {
		writer, reader := compile(t, kind, wrap(c.writer)), compile(t, kind, wrap(c.reader))
		got := reader.Reads(writer)
		if (got == nil) != (c.conflict == "") || got != nil && !strings.Contains(got.String(), c.conflict) {
			t.Errorf("%s\nread by %s\ngot %v, want %q", c.writer, c.reader, got, c.conflict)
		}
		if got := compile(t, kind, reader.Text(true)).Reads(reader); got != nil {
			t.Errorf("%s cannot read itself: %v", c.reader, got)
		}
	}
}

func avroRecord(fields string) string {
	return `{"type":"record","name":"R","fields":[` + fields + `]}`
}

func TestAvroChanges(t *testing.T) {
	const a = `{"name":"a","type":"int"}`
	checkChanges(t, serde.Avro, avroRecord, []change{
		{a, ``, ""},
		{``, a, "at a, reader field has no default"},
		{``, `{"name":"a","type":"int","default":1}`, ""},
		{a, `{"name":"a","type":"long"}`, ""},
		{`{"name":"a","type":"long"}`, a, "written as long, read as int"},
		{a, `{"name":"b","type":"int","aliases":["a"]}`, ""},
		{a, `{"name":"a","type":["null","int"]}`, ""},
		{`{"name":"a","type":["null","int"]}`, a, "at a,"},
		{`{"name":"a","type":{"type":"enum","name":"E","symbols":["X","Y"]}}`, `{"name":"a","type":{"type":"enum","name":"E","symbols":["X"]}}`, "Y"},
		{`{"name":"a","type":["null","R"]}`, `{"name":"a","type":["null","R","int"]}`, ""},
	})
}

func TestProtobufChanges(t *testing.T) {
	checkChanges(t, serde.Protobuf, func(body string) string { return `syntax = "proto3"; message M {` + body + `}` }, []change{
		{`int32 a = 1;`, `int64 renamed = 1; string b = 2;`, ""},
		{`int32 a = 1;`, ``, ""},
		{`int32 a = 1;`, `optional int32 a = 1;`, ""},
		{`int32 a = 1;`, `string a = 1;`, "at M.a, number 1: written as int32, read as string"},
		{`int32 a = 1;`, `sint32 a = 1;`, "encodings differ"},
		{`int32 a = 1;`, `E a = 1; enum E { Z = 0; }`, ""},
		{`repeated int32 a = 1;`, `int32 a = 1;`, "repeated and single"},
		{`string a = 1;`, `repeated bytes a = 1;`, ""},
		{`message N {}`, ``, "at M.N, the reader lacks this message"},
		{`message N {} message O {} N a = 1;`, `message N {} message O {} O a = 1;`, "message type must stay"},
		{`map<string, int32> a = 1;`, `map<string, int64> b = 1;`, ""},
		{`map<string, int32> a = 1;`, `map<string, string> a = 1;`, "M.AEntry.value"},
		{`M a = 1;`, `oneof o { M a = 1; int32 b = 2; }`, ""},
		{`int32 a = 1; int32 b = 2;`, `oneof o { int32 a = 1; int32 b = 2; }`, "keeps only one"},
		{`oneof o { int32 a = 1; int32 b = 2; }`, `oneof o { int32 a = 1; }`, "at M.b, number 2: the reader lacks this choice"},
	})
	checkChanges(t, serde.Protobuf, strings.TrimSpace, []change{
		{`message M {}`, `message M { required int32 a = 1; }`, "requires a field"},
		{`message M { required int32 a = 1; }`, `message M {}`, "lacks a required field"},
		{`package a; message M {}`, `package b; message M {}`, "package must stay"},
	})
}

func TestJSONSchemaChanges(t *testing.T) {
	const closed, a = `"additionalProperties":false`, `"properties":{"a":{"type":"string"}}`
	const tree = `"$ref":"#/definitions/t","definitions":{"t":{"type":"object","properties":{"next":{"$ref":"#/definitions/t"},"n":{"type":"%"}}}}`
	const modern = `"$schema":"https://json-schema.org/draft/2020-12/schema",`
	checkChanges(t, serde.JSON, func(body string) string { return "{" + body + "}" }, []change{
		{closed, closed + "," + a, ""},
		{``, a, `at #/properties/a, the property "a" is new`},
		{a, ``, ""},
		{closed + "," + a, closed, `the writer has the property "a"`},
		{a, a + `,"required":["a"]`, `requires the property "a"`},
		{a, `"properties":{"a":{"type":"string","default":""}},"required":["a"]`, ""},
		{a, a + "," + closed, "additionalProperties"},
		{a, `"properties":{"a":{"type":"number"}}`, "at #/properties/a, the writer allows the type string"},
		{`"type":"integer"`, `"type":"number"`, ""},
		{`"type":"number"`, `"type":"integer"`, "type number"},
		{`"enum":[1,2]`, `"enum":[1]`, "the value 2"},
		{`"maximum":5`, `"exclusiveMaximum":5`, "exclusiveMaximum"},
		{`"multipleOf":4`, `"multipleOf":2`, ""},
		{`"pattern":"^(?!a)"`, `"pattern":"^(?!b)"`, "pattern"},
		{`"type":["string","null"]`, `"oneOf":[{"type":"null"},{"type":"string"}]`, ""},
		{`"anyOf":[{"type":"null"},{"type":"string"}]`, `"type":"string"`, "type null"},
		{`"items":{"type":"integer"}`, `"items":{"type":"string"}`, "at #/items"},
		{`"items":[{"type":"integer"}],"additionalItems":false`, modern + `"prefixItems":[{"type":"number"},{"type":"null"}]`, ""},
		{strings.Replace(tree, "%", "integer", 1), strings.Replace(tree, "%", "number", 1), ""},
		{strings.Replace(tree, "%", "number", 1), strings.Replace(tree, "%", "integer", 1), "#/definitions/t/properties/n"},
		{``, modern + `"allOf":[{` + a + `}],"unevaluatedProperties":false`, "is new"},
		{``, `"dependencies":{"a":["b"]}`, "dependency of a"},
	})
}

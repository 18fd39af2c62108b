package serde_test

import (
	"strings"
	"testing"

	"splav/schema/protobuf"
	"splav/schema/serde"
)

func TestSpellingsOfOneSchema(t *testing.T) {
	for _, c := range []struct {
		kind          serde.Type
		one, other    string
		needNormalize bool
	}{
		{serde.Avro, `"string"`, "\ufeff{\r\n\"type\": \"string\"}\r\n", false},
		{serde.Avro, `{"type":"record","name":"a.R","fields":[{"name":"n","type":["null","a.R"]}]}`,
			`{"fields":[{"type":[{"type":"null"},"R"],"name":"n"}],"namespace":"a","name":"R","type":"record"}`, false},
		{serde.Protobuf, `syntax="proto3";package p;message M{M m=1;}`, "\ufeffsyntax = 'proto3';\r\npackage p; // {\r\nmessage M {\r\n .p.M m = 1;\r\n}", false},
		{serde.Protobuf, `syntax="proto3";message M{int32 a=1;int32 b=2;}`, `syntax="proto3";message M{int32 b=2;int32 a=1;}`, true},
		{serde.JSON, `{"type":"string"}`, "\ufeff{\r\n \"type\": \"string\"\r\n}", false},
		{serde.JSON, `{"type":"string","title":"t"}`, `{"title":"t","type":"string"}`, true},
	} {
		one, other := compile(t, c.kind, c.one), compile(t, c.kind, c.other)
		if one.Text(true) != other.Text(true) || (one.Text(false) != other.Text(false)) != c.needNormalize {
			t.Errorf("got\n%s\n%s", one.Text(false), other.Text(false))
		}
	}
}

var protoFiles = []string{
	`syntax = "proto3"; package a.b; import "google/protobuf/timestamp.proto"; import public "confluent/meta.proto";
	option java_package = "x\"y%d\n"; option optimize_for = CODE_SIZE;
	message M { message First {} map<string, First> m = 3; message Last { reserved 2, 5 to max; reserved "old"; }
		optional int32 o = 2 [json_name = "O", deprecated = true];
		oneof choice { google.protobuf.Timestamp at = 1; E e = 9 [(confluent.field_meta) = { tags: ["a", "b"] params { key: "k" value: "v" } }]; } }
	enum E { option allow_alias = true; Z = 0; ALIAS = 0; N = -1 [deprecated = true]; reserved 7 to 9; }
	service S { rpc Call(stream M) returns (M) { option deprecated = true; } }`,
	`syntax = "proto2"; message M { required bytes b = 1 [default = "\x00\xff"]; optional double d = 2 [default = -inf]; optional float f = 5 [default = 1e20];
		repeated group G = 3 { optional E e = 1 [default = Y]; } repeated int32 p = 4 [packed = true]; extensions 100 to max; }
	enum E { X = 1; Y = 2; } extend M { optional string x = 100; }`,
	`edition = "2023"; option features.field_presence = IMPLICIT; message M { reserved old; repeated int32 a = 1;
		M m = 2 [features.message_encoding = DELIMITED]; int32 r = 3 [features.field_presence = LEGACY_REQUIRED]; }`,
}

func serialized(t *testing.T, text string) string {
	t.Helper()
	encoded, err := compile(t, serde.Protobuf, text).(*protobuf.Schema).Serialized()
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestPrintingProtobufLosesNothing(t *testing.T) {
	for _, text := range protoFiles {
		printed := compile(t, serde.Protobuf, text).Text(false)
		if serialized(t, printed) != serialized(t, text) {
			t.Errorf("the descriptor changed in\n%s", printed)
		}
		if again := compile(t, serde.Protobuf, serialized(t, text)).Text(false); again != printed {
			t.Errorf("from text:\n%s\nfrom a descriptor:\n%s", printed, again)
		}
	}
}

func TestRecordsToJSONAndBack(t *testing.T) {
	union := avroRecord(`{"name":"u","type":["null",{"type":"record","name":"n.In","fields":[{"name":"x","type":"long","default":0}]}],"default":null}`)
	const messages = `syntax = "proto3"; package p; message A { int32 n = 1; } message B { message C { string snake_case = 1; } }`
	for _, c := range []struct {
		kind                         serde.Type
		schema, message, json, wrong string
		payload                      string
	}{
		{serde.Avro, union, "", `{"u":{"x":9007199254740993}}`, `{"u":{"typo":1}}`, "\x02\x82\x80\x80\x80\x80\x80\x80\x20"},
		{serde.Avro, union, "", `{"u":null}`, `{"typo":null}`, "\x00"},
		{serde.Avro, `"bytes"`, "", `"ab"`, `1`, "ab"},
		{serde.Protobuf, messages, "", `{"n":1}`, `{"typo":1}`, "\x00\x08\x01"},
		{serde.Protobuf, messages, "B.C", `{"snake_case":"s"}`, `{"n":1}`, "\x04\x02\x00\x0a\x01s"},
		{serde.JSON, `{"properties":{"n":{"maximum":5}}}`, "", `{"n":1}`, `{"n":6}`, `{"n":1}`},
	} {
		compiled := compile(t, c.kind, c.schema)
		if data, err := serde.Encode(compiled, 258, c.message, []byte(c.json)); string(data) != "\x00\x00\x00\x01\x02"+c.payload {
			t.Errorf("%s became %q, %v", c.json, data, err)
		}
		if json, err := compiled.Decode([]byte(c.payload)); string(json) != c.json {
			t.Errorf("%q became %s, %v", c.payload, json, err)
		}
		if _, err := compiled.Encode([]byte(c.wrong), c.message); err == nil {
			t.Errorf("%s was encoded", c.wrong)
		}
	}
	for _, tagged := range []string{`{"u":{"n.In":{"x":1}}}`, `{"u":{"In":{"x":1}}}`} {
		if data, err := compile(t, serde.Avro, union).Encode([]byte(tagged), ""); string(data) != "\x02\x02" {
			t.Errorf("%s became %q, %v", tagged, data, err)
		}
	}
}

func TestProtobufWithoutAPathIsTheFirstMessage(t *testing.T) {
	compiled := compile(t, serde.Protobuf, `syntax = "proto3"; message A { int32 n = 1; }`)
	if json, err := compiled.Decode([]byte("\x08\x01")); string(json) != `{"n":1}` {
		t.Errorf("got %s, %v", json, err)
	}
	_, err := compiled.Decode([]byte("\x02\x02\x08\x01"))
	wantError(t, err, "names a message")
}

func TestReferences(t *testing.T) {
	for _, c := range []struct {
		kind                 serde.Type
		name, imported, text string
	}{
		{serde.Avro, "n.In", `{"type":"record","name":"n.In","fields":[{"name":"x","type":"int"}]}`, avroRecord(`{"name":"in","type":"n.In"}`)},
		{serde.Protobuf, "a/in.proto", `syntax="proto3"; message In { int32 x = 1; }`, `syntax="proto3"; import "a/in.proto"; message M { In in = 1; }`},
		{serde.JSON, "in.json", `{"properties":{"x":{"type":"integer"}}}`, `{"properties":{"in":{"$ref":"in.json"}}}`},
		{serde.JSON, "../in.json", `{"properties":{"x":{"type":"integer"}}}`, `{"$id":"https://example.invalid/a/b.json","properties":{"in":{"$ref":"../in.json"}}}`},
	} {
		definition := serde.Definition{Type: c.kind, Text: c.text}
		if _, err := serde.Compile(definition, nil); err == nil {
			t.Errorf("%s compiled without its reference", c.text)
		}
		definition.References = []serde.Reference{{Name: c.name, Subject: "in", Version: 1}}
		compiled, err := serde.Compile(definition, library{"in": {Type: c.kind, Text: c.imported}}.resolve)
		if err != nil {
			t.Fatal(err)
		}
		data, err := compiled.Encode([]byte(`{"in":{"x":3}}`), "")
		if json, _ := compiled.Decode(data); string(json) != `{"in":{"x":3}}` {
			t.Errorf("%s: got %s, %v", c.kind, json, err)
		}
		if _, err := compiled.Encode([]byte(`{"in":{"x":"three"}}`), ""); err == nil || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: a wrong value gave %v", c.kind, err)
		}
	}
}

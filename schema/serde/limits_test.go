package serde_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"splav/schema/serde"
)

// chain has count parts; in each, %[1]d is its number and %[2]d the one before.
func chain(count int, part string) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = fmt.Sprintf(part, i+1, i)
	}
	return strings.Join(parts, ",")
}

// doubling is an Avro record of types that each hold the one before twice.
func doubling(levels int, leaf, field string) string {
	return avroRecord(`{"name":"f0","type":{"type":"record","name":"T0","fields":[{"name":"x",` + leaf + `}]}},` +
		chain(levels, `{"name":"f%[1]d","type":{"type":"record","name":"T%[1]d","fields":[{"name":"a",`+field+`},{"name":"b",`+field+`}]}}`))
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %.300v, want an error with %q", err, want)
	}
}

func TestRefusedSchemas(t *testing.T) {
	for _, c := range []struct {
		kind       serde.Type
		text, want string
	}{
		{"XML", "<a/>", "want AVRO, PROTOBUF or JSON"},
		{serde.Avro, " \r\n", "empty"},
		{serde.Avro, "{\n\n,}", "line 3"},
		{serde.Avro, `"int" "int"`, "text follows"},
		{serde.Avro, strings.Repeat(" ", serde.MaxSchemaBytes) + `"int"`, "too large"},
		{serde.Avro, strings.Repeat(`{"type":"array","items":`, 300) + `"int"` + strings.Repeat("}", 300), "nested more than"},
		{serde.Avro, doubling(60, `"type":"null"`, `"type":"T%[2]d"`), "expand"},
		{serde.Avro, doubling(60, `"type":"int","default":1`, `"type":["T%[2]d","null"],"default":{}`), "expand"},
		{serde.Protobuf, "syntax = \"proto3\";\nmessage M { Missing m = 1; }", "line 2"},
		{serde.Protobuf, strings.Repeat("message M {", 50_000), "nested more than"},
		{serde.Protobuf, `import "default";`, "cycle"},
		{serde.Protobuf, "word", "neither"},
		{serde.JSON, `{"type":"strnig"}`, "type"},
		{serde.JSON, `{"maximum":1e999999}`, "exponent"},
		{serde.JSON, `{"pattern":"("}`, "pattern"},
		{serde.JSON, `{"pattern":"` + strings.Repeat("a{1000}", 2000) + `"}`, "patterns expand"},
		{serde.JSON, `{"allOf":[` + strings.Repeat("{},", 20_000) + `{}]}`, "more than 10000"},
	} {
		_, err := serde.Compile(serde.Definition{Type: c.kind, Text: c.text}, nil)
		wantError(t, err, c.want)
	}
}

func TestNothingIsFetched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema caused a request") }))
	defer server.Close()
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"real.json": "{}", "real.proto": ""} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	path, _ := filepath.Abs("real.json")
	for _, address := range []string{server.URL, "file://" + path, path, "real.json"} {
		for _, keyword := range []string{"$ref", "$schema"} {
			if _, err := serde.Compile(serde.Definition{Type: serde.JSON, Text: fmt.Sprintf(`{%q:%q}`, keyword, address)}, nil); err == nil {
				t.Errorf("%s %s was resolved", keyword, address)
			}
		}
	}
	_, err := serde.Compile(serde.Definition{Type: serde.Protobuf, Text: `import "real.proto";`}, nil)
	wantError(t, err, "not among the schema's references")
}

// Each of these would take 2^60 steps if it were followed path by path.
func TestSharedPartsDoNotMultiply(t *testing.T) {
	optional := doubling(60, `"type":"int"`, `"type":["null","T%[2]d"]`)
	if conflict := compile(t, serde.Avro, optional).Reads(compile(t, serde.Avro, optional)); conflict != nil {
		t.Error(conflict)
	}
	definitions := func(part string) string {
		return `{"$ref":"#/definitions/d60","definitions":{"d0":{"type":"integer"},` +
			chain(60, `"d%[1]d":`+strings.ReplaceAll(part, "@", `{"$ref":"#/definitions/d%[2]d"}`)) + `}}`
	}
	nested, either := definitions(`{"properties":{"a":@,"b":@}}`), definitions(`{"anyOf":[@,@]}`)
	if conflict := compile(t, serde.JSON, nested).Reads(compile(t, serde.JSON, nested)); conflict != nil {
		t.Error(conflict)
	}
	if conflict := compile(t, serde.JSON, `{"type":"number"}`).Reads(compile(t, serde.JSON, either)); conflict != nil {
		t.Error(conflict)
	}
	_, err := compile(t, serde.JSON, either).Encode([]byte(`"text"`), "")
	wantError(t, err, "too many steps")
	_, err = compile(t, serde.Avro, `{"type":"array","items":"null"}`).Decode([]byte{2, 0})
	wantError(t, err, "take no bytes")
}

func TestReferencesAreCountedOnce(t *testing.T) {
	ladder := library{}
	rung := func(n int) serde.Definition {
		d := serde.Definition{Type: serde.JSON, Text: "{}"}
		for below := max(n-2, 0); below < n; below++ {
			d.References = append(d.References, serde.Reference{Name: fmt.Sprint(below), Subject: fmt.Sprint(below)})
		}
		return d
	}
	for n := range serde.MaxReferences + 1 {
		ladder[fmt.Sprint(n)] = rung(n)
	}
	if _, err := serde.Compile(rung(serde.MaxReferences), ladder.resolve); err != nil {
		t.Error(err)
	}
	_, err := serde.Compile(rung(serde.MaxReferences+1), ladder.resolve)
	wantError(t, err, "more than 200 references")
}

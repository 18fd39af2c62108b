package main

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
)

func FuzzJSONKeepsEveryByte(f *testing.F) {
	f.Add([]byte("key"), []byte("\"\\\n\u2028"), "header")
	f.Add([]byte{0xff}, []byte{}, "\xc3")
	f.Fuzz(func(t *testing.T, key, value []byte, header string) {
		want := &kgo.Record{Key: key, Value: value, Timestamp: time.UnixMilli(7), Headers: []kgo.RecordHeader{{Key: header, Value: key}}}
		line, err := json.Marshal(newJSONRecord(want))
		if err != nil {
			t.Fatal(err)
		}
		got, err := parseJSONRecord(line)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(kgo.RecordAttrs{}), cmp.AllowUnexported(kgo.Record{})); diff != "" {
			t.Errorf("%s: %s", line, diff)
		}
	})
}

func TestJSONThatWouldLoseDataIsRefused(t *testing.T) {
	for line, want := range map[string]string{
		`{"order":7}`:                           `unknown field "order"`,
		`{"key":"k"}`:                           `"value" is missing`,
		`null`:                                  `"value" is missing`,
		`{"value":"a","value_base64":"Yg=="}`:   "both as text and as base64",
		`{"value":"a"}{"value":"b"}`:            "text follows",
		`{"value":"a","headers":[{"key":"h"}]}`: "in a header",
		"{\"value\":\"\xff\"}":                  "not UTF-8",
	} {
		if _, err := parseJSONRecord([]byte(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

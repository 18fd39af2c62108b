package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"testing"
)

func FuzzParsePeers(f *testing.F) {
	f.Add("1=a:1, 2=[::1]:2,")
	f.Fuzz(func(t *testing.T, text string) {
		peers, err := parsePeers(text)
		if err != nil {
			return
		}
		var clean string
		for id, address := range peers {
			clean += fmt.Sprintf("%d=%s,", id, address)
		}
		if again, err := parsePeers(clean); err != nil || !maps.Equal(peers, again) {
			t.Errorf("%q gave %v, and then %v: %v", text, peers, again, err)
		}
	})
}

func FuzzParseJSONRecord(f *testing.F) {
	f.Add([]byte(`{"key_base64":"/w==","value":{"a":1},"headers":[{"key":"h","value":null}]}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		record, err := parseJSONRecord(line)
		if err != nil {
			return
		}
		printed, _ := json.Marshal(newJSONRecord(record))
		if again, err := parseJSONRecord(printed); err != nil || !bytes.Equal(record.Key, again.Key) || !bytes.Equal(record.Value, again.Value) {
			t.Errorf("%s was printed as %s: %v", line, printed, err)
		}
	})
}

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// jsonPair is a key and a value. Each is text or null under its own name, or,
// if it is not UTF-8, base64 under the other.
type jsonPair struct {
	Key         jsonBytes `json:"key,omitzero"`
	KeyBase64   []byte    `json:"key_base64,omitzero"`
	Value       jsonBytes `json:"value,omitzero"`
	ValueBase64 []byte    `json:"value_base64,omitzero"`
}

// jsonRecord is what consume --json prints and produce --input json reads.
type jsonRecord struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Timestamp *int64 `json:"timestamp"` // milliseconds since 1970
	jsonPair
	Headers []jsonPair `json:"headers"`
	decodedParts
}

// jsonBytes tells an absent field from null, and null from "".
type jsonBytes struct {
	present bool
	bytes   []byte
}

func (b jsonBytes) MarshalJSON() ([]byte, error) {
	if b.bytes == nil {
		return []byte("null"), nil
	}
	var out bytes.Buffer
	err := newJSONEncoder(&out).Encode(string(b.bytes))
	return out.Bytes(), err
}

// UnmarshalJSON takes a string's contents, and any other value as it is written.
func (b *jsonBytes) UnmarshalJSON(data []byte) error {
	*b = jsonBytes{present: true}
	switch data[0] {
	case 'n':
		return nil
	case '"':
		var text string
		err := json.Unmarshal(data, &text)
		b.bytes = []byte(text)
		return err
	}
	b.bytes = bytes.Clone(data)
	return nil
}

func newJSONPair(key, value []byte) jsonPair {
	split := func(data []byte) (jsonBytes, []byte) {
		if utf8.Valid(data) {
			return jsonBytes{true, data}, nil
		}
		return jsonBytes{}, data
	}
	var p jsonPair
	p.Key, p.KeyBase64 = split(key)
	p.Value, p.ValueBase64 = split(value)
	return p
}

func (p jsonPair) decode() (key, value []byte, err error) {
	if (p.Key.present && p.KeyBase64 != nil) || (p.Value.present && p.ValueBase64 != nil) {
		return nil, nil, errors.New("a key or value is given both as text and as base64")
	}
	if !p.Value.present && p.ValueBase64 == nil {
		return nil, nil, errors.New(`"value" is missing; a tombstone is "value":null`)
	}
	if key = p.KeyBase64; p.Key.present {
		key = p.Key.bytes
	}
	if value = p.ValueBase64; p.Value.present {
		value = p.Value.bytes
	}
	return key, value, nil
}

func newJSONRecord(r *kgo.Record) jsonRecord {
	headers := make([]jsonPair, len(r.Headers))
	for i, h := range r.Headers {
		headers[i] = newJSONPair([]byte(h.Key), h.Value)
	}
	return jsonRecord{r.Topic, r.Partition, r.Offset, known(r.Timestamp.UnixMilli()), newJSONPair(r.Key, r.Value), headers, decodedParts{}}
}

// parseJSONRecord ignores topic, partition and offset, which say where a record was.
func parseJSONRecord(line []byte) (*kgo.Record, error) {
	if !utf8.Valid(line) {
		return nil, errors.New("not UTF-8; put other bytes in value_base64")
	}
	var parsed jsonRecord
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&parsed); err != nil {
		return nil, fmt.Errorf(`%w; want one object a line, like {"key":"k","value":"v"}. To send lines as they are, leave out --input json`, err)
	}
	if len(bytes.TrimSpace(line[decoder.InputOffset():])) > 0 {
		return nil, errors.New("text follows the JSON object; want one object a line")
	}
	record := new(kgo.Record)
	var err error
	if record.Key, record.Value, err = parsed.decode(); err != nil {
		return nil, err
	}
	if parsed.Timestamp != nil {
		record.Timestamp = time.UnixMilli(*parsed.Timestamp)
	}
	for _, h := range parsed.Headers {
		key, value, err := h.decode()
		if err != nil {
			return nil, fmt.Errorf("in a header, %w", err)
		}
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: string(key), Value: value})
	}
	return record, nil
}

package schema

import (
	"encoding/json"
	"fmt"
)

// Keys and values in the topic are JSON, as Confluent's registry writes them:
//
//	{"keytype":"SCHEMA","subject":"a","version":1,"magic":1}  {"subject":"a","version":1,"id":7,"schema":"…","deleted":false}
//	{"keytype":"CONFIG","subject":"a","magic":0}              {"subject":"a","compatibilityLevel":"FULL"}
//	{"keytype":"MODE","subject":null,"magic":0}               {"mode":"IMPORT"}
//	{"keytype":"NOOP","subject":"highest id","magic":0}       {"id":7}
//
// magic is the format's version. The last record is ours, under a key that others
// skip: it keeps an id from being given out again once compaction has removed it.
const (
	schemaKind = "SCHEMA"
	configKind = "CONFIG"
	modeKind   = "MODE"
	noopKind   = "NOOP"

	schemaMagic = 1
)

type key struct {
	Kind    string  `json:"keytype"`
	Subject *string `json:"subject"`
	Version int32   `json:"version,omitempty"`
	Magic   int     `json:"magic"`
}

type (
	schemaValue struct {
		Version
		Deleted bool `json:"deleted"`
	}
	configValue struct {
		Subject string `json:"subject,omitempty"`
		Config
	}
	modeValue struct {
		Subject string `json:"subject,omitempty"`
		Mode    Mode   `json:"mode"`
	}
	highestValue struct {
		ID int32 `json:"id"`
	}
)

// record is a tombstone if it has no value.
type record struct{ key, value []byte }

func encode[T key | schemaValue | configValue | modeValue | highestValue](value T) []byte {
	encoded, _ := json.Marshal(value) // these types always encode
	return encoded
}

func newRecord[T schemaValue | configValue | modeValue | highestValue](key []byte, value T) record {
	return record{key, encode(value)}
}

func versionKey(v Version) []byte { return encode(key{schemaKind, &v.Subject, v.Number, schemaMagic}) }

func versionRecord(v Version) record { return newRecord(versionKey(v), schemaValue{v, v.Deleted}) }

func highestRecord(id int32) record {
	return newRecord(settingsKey(noopKind, "highest id"), highestValue{id})
}

func settingsKey(kind, subject string) []byte {
	if subject == "" {
		return encode(key{Kind: kind})
	}
	return encode(key{Kind: kind, Subject: &subject})
}

// Replay is the only way in which the state changes.
func (s *state) Replay(encodedKey, value []byte) error {
	var k key
	if err := json.Unmarshal(encodedKey, &k); err != nil {
		return fmt.Errorf("the key %.200q: %w", encodedKey, err)
	}
	var subject string
	if k.Subject != nil {
		subject = *k.Subject
	}
	switch {
	case k.Kind == schemaKind && k.Magic == schemaMagic:
		if s.remove(subject, k.Version); value == nil {
			s.stamp.Purges++
		}
		return decode(value, func(v schemaValue) {
			v.Version.Deleted = v.Deleted
			s.add(v.Version)
		})
	case k.Kind == configKind && k.Magic == 0:
		delete(s.configs, subject)
		return decode(value, func(v configValue) { s.configs[subject] = v.Config })
	case k.Kind == modeKind && k.Magic == 0:
		delete(s.modes, subject)
		return decode(value, func(v modeValue) { s.modes[subject] = v.Mode })
	case k.Kind == noopKind && k.Magic == 0:
		return decode(value, func(v highestValue) { s.highestID = max(s.highestID, v.ID) })
	}
	return fmt.Errorf("the key %.200s is of a later release", encodedKey)
}

func decode[T any](value []byte, apply func(T)) error {
	if value == nil {
		return nil
	}
	var decoded T
	if err := json.Unmarshal(value, &decoded); err != nil {
		return err
	}
	apply(decoded)
	return nil
}

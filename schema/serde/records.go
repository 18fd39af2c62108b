package serde

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"splav/schema/format"
)

// A key or value is a zero byte, the schema's id in four bytes, and the payload.
const headerBytes = 5

// maxKeptSchemas bounds a Decoder's memory. Past it, the Decoder starts afresh.
const maxKeptSchemas = 256

var (
	// ErrPlain is Decode's answer to data that carries no schema id.
	ErrPlain = errors.New("no schema id")
	// ErrUnknownID is how a Source says that an id is not registered.
	ErrUnknownID = errors.New("no schema has this id")
)

// ID returns the schema id that a key or value starts with.
func ID(data []byte) (id int32, ok bool) {
	if len(data) < headerBytes || data[0] != 0 {
		return 0, false
	}
	id = int32(binary.BigEndian.Uint32(data[1:]))
	return id, id > 0
}

// Source is a registry.
type Source interface {
	ByID(ctx context.Context, id int32) (Definition, error)
	// ByVersion also finds a soft-deleted version.
	ByVersion(ctx context.Context, subject string, version int32) (Definition, error)
}

// Load compiles a definition whose references are in a registry.
func Load(ctx context.Context, source Source, definition Definition) (format.Schema, error) {
	return Compile(definition, func(r Reference) (Definition, error) { return source.ByVersion(ctx, r.Subject, r.Version) })
}

// Encode makes a key or value of JSON.
func Encode(schema format.Schema, id int32, message string, json []byte) ([]byte, error) {
	payload, err := schema.Encode(json, message)
	if err != nil {
		return nil, err
	}
	return append(binary.BigEndian.AppendUint32(make([]byte, 1, headerBytes+len(payload)), uint32(id)), payload...), nil
}

// Decoder turns keys and values into JSON, for one reader: it asks its source
// about an id once, whatever the answer, and is not for concurrent use.
type Decoder struct {
	source Source
	loaded map[int32]loaded
}

type loaded struct {
	schema format.Schema
	err    error
}

// NewDecoder returns a Decoder that has asked nothing yet.
func NewDecoder(source Source) *Decoder { return &Decoder{source, map[int32]loaded{}} }

// Decode returns data as JSON, and its schema's id. Binary data can look like
// an id by chance, so after any error it is best shown as it is.
func (d *Decoder) Decode(ctx context.Context, data []byte) (json []byte, id int32, err error) {
	id, ok := ID(data)
	if !ok {
		return nil, 0, ErrPlain
	}
	l, known := d.loaded[id]
	if !known {
		var definition Definition
		if definition, l.err = d.source.ByID(ctx, id); l.err == nil {
			l.schema, l.err = Load(ctx, d.source, definition)
		}
		if len(d.loaded) >= maxKeptSchemas {
			clear(d.loaded)
		}
		d.loaded[id] = l
	}
	if err = l.err; err == nil {
		json, err = l.schema.Decode(data[headerBytes:])
	}
	if err != nil {
		return nil, id, fmt.Errorf("schema %d: %w", id, err)
	}
	return json, id, nil
}

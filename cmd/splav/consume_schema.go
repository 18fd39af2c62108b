package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"splav/schema/serde"
)

// decodedParts stand beside a record's bytes in JSON, so that a copy made from
// that JSON is still exact.
type decodedParts struct {
	KeySchemaID   int32           `json:"key_schema_id,omitzero"`
	KeyDecoded    json.RawMessage `json:"key_decoded,omitzero"`
	ValueSchemaID int32           `json:"value_schema_id,omitzero"`
	ValueDecoded  json.RawMessage `json:"value_decoded,omitzero"`
}

// recordDecoder connects to the registry when a record first needs it.
type recordDecoder struct {
	raw     bool
	decoder *serde.Decoder
	source  watchedSource
	noted   bool
}

// watchedSource tells a registry that fails from an id that it does not have.
type watchedSource struct {
	registryClient
	failure error
}

func (s *watchedSource) watch(definition serde.Definition, err error) (serde.Definition, error) {
	if err != nil && !errors.Is(err, serde.ErrUnknownID) {
		s.failure = err
	}
	return definition, err
}

func (s *watchedSource) ByID(ctx context.Context, id int32) (serde.Definition, error) {
	return s.watch(s.registryClient.ByID(ctx, id))
}

func (s *watchedSource) ByVersion(ctx context.Context, subject string, version int32) (serde.Definition, error) {
	return s.watch(s.registryClient.ByVersion(ctx, subject, version))
}

// print writes a record, with JSON for a key or value that carries a schema id.
func (c *consumer) print(ctx context.Context, record *kgo.Record) (err error) {
	var parts decodedParts
	if c.json || len(c.out.keySeparator) > 0 || slices.Contains(c.out.fields, "key") {
		parts.KeyDecoded, parts.KeySchemaID, err = c.decode(ctx, record, record.Key)
	}
	if err == nil {
		parts.ValueDecoded, parts.ValueSchemaID, err = c.decode(ctx, record, record.Value)
	}
	switch {
	case err != nil:
		return fmt.Errorf("cannot get the schema of offset %d in partition %d: %w\n--raw prints records as they are", record.Offset, record.Partition, err)
	case parts.KeyDecoded == nil && parts.ValueDecoded == nil:
		c.out.print(record)
	case c.json:
		line := newJSONRecord(record)
		line.decodedParts = parts
		_ = c.out.json.Encode(line) // a write error surfaces in Flush
	default:
		shown := *record
		if parts.KeyDecoded != nil {
			shown.Key = parts.KeyDecoded
		}
		if parts.ValueDecoded != nil {
			shown.Value = parts.ValueDecoded
		}
		c.out.print(&shown)
	}
	return nil
}

// decode returns nil for data that is to be printed as it is.
func (c *consumer) decode(ctx context.Context, record *kgo.Record, data []byte) ([]byte, int32, error) {
	d := &c.schemas
	if _, framed := serde.ID(data); !framed || d.raw {
		return nil, 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	if d.decoder == nil {
		url, err := askHTTPURL(ctx, c.session.raw)
		if d.raw = url == ""; d.raw { // such a cluster has no registry to ask
			return nil, 0, err
		}
		if d.source.api, err = c.connectAPI(ctx); err != nil {
			return nil, 0, err
		}
		d.decoder = serde.NewDecoder(&d.source)
	}
	text, id, err := d.decoder.Decode(ctx, data)
	if err == nil {
		return text, id, nil
	}
	if !d.noted && d.source.failure == nil {
		d.noted = true
		fmt.Fprintf(c.notes, "Records that cannot be decoded are printed as they are. The first is offset %d in partition %d: %s\n",
			record.Offset, record.Partition, printable(err.Error()))
	}
	return nil, 0, d.source.failure
}

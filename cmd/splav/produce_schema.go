package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/schema"
	"splav/schema/serde"
)

// recordEncoder turns the JSON of keys and values into their schemas' encodings.
type recordEncoder struct {
	keys, values              bool
	subject, version, message string

	key, value func(json []byte) ([]byte, error)
}

func (e *recordEncoder) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&e.values, "schema", false, "take values as JSON, and encode them with the latest schema of the subject TOPIC-value")
	flags.BoolVar(&e.keys, "key-schema", false, "the same for keys, with TOPIC-key")
	flags.StringVar(&e.subject, "schema-subject", "", "encode values with this `subject` instead")
	flags.StringVar(&e.version, "schema-version", "", "encode values with this `version` instead")
	flags.StringVar(&e.message, "schema-message", "", "encode values as the Protobuf message of this `name`, instead of the file's first")
}

func (e *recordEncoder) open(ctx context.Context, flags *clientFlags, topic string) error {
	if e.values = e.values || e.subject+e.version+e.message != ""; !e.keys && !e.values {
		return nil
	}
	api, err := flags.connectAPI(ctx)
	if err != nil {
		return err
	}
	return flags.within(ctx, func(ctx context.Context) (err error) {
		if e.values {
			e.value, err = registryClient{api}.encoder(ctx, cmp.Or(e.subject, topic+"-value"), cmp.Or(e.version, "latest"), e.message)
		}
		if e.keys && err == nil {
			e.key, err = registryClient{api}.encoder(ctx, topic+"-key", "latest", "")
		}
		return err
	})
}

func (r registryClient) encoder(ctx context.Context, subject, version, message string) (func([]byte) ([]byte, error), error) {
	v, err := askRegistry[schema.Version](ctx, r, http.MethodGet, versionPath(subject, version))
	if err != nil {
		return nil, fmt.Errorf("%w; see `splav schema list`", err)
	}
	if message != "" && v.Type != serde.Protobuf {
		return nil, fmt.Errorf("--schema-message is for Protobuf, and %s is %s", subject, v.Type.Name())
	}
	compiled, err := serde.Load(ctx, r, v.Definition)
	return func(json []byte) ([]byte, error) {
		encoded, err := serde.Encode(compiled, v.ID, message, bytes.TrimPrefix(json, []byte("\ufeff")))
		if err != nil {
			return nil, fmt.Errorf("not JSON that fits version %d of %s: %w", v.Number, subject, err)
		}
		return encoded, nil
	}, err
}

func (e *recordEncoder) encode(record *kgo.Record) (err error) {
	if e.key != nil && record.Key != nil {
		record.Key, err = e.key(record.Key)
	}
	if e.value != nil && record.Value != nil && err == nil {
		record.Value, err = e.value(record.Value)
	}
	return err
}

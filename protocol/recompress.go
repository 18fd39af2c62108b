package protocol

import (
	"bytes"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
)

// maxRequestGrowth bounds the memory that a request's batches gain by changing codec.
const maxRequestGrowth = 64 << 20

// Compression is the codec that a topic stores its batches in. The zero value
// leaves them as they come.
type Compression struct {
	forced bool
	codec  Codec
	effort effort
}

// effort is a codec's level as its Go package counts them, and zero for its default.
type effort int8

const (
	effortCount = 10
	// lz4FastLevel is Kafka's default, for which it uses the fast mode.
	lz4FastLevel = 9
)

// TopicCompression takes the values of compression.type and the three level configs.
func TopicCompression(name string, gzipLevel, lz4Level, zstdLevel int32) Compression {
	switch name {
	case "uncompressed":
		return Compression{true, Uncompressed, 0}
	case "gzip":
		return Compression{true, Gzip, effort(max(gzipLevel, 0))}
	case "snappy":
		return Compression{true, Snappy, 0}
	case "lz4":
		if lz4Level == lz4FastLevel {
			return Compression{true, LZ4, 0}
		}
		return Compression{true, LZ4, effort(lz4Level+1) / 2}
	case "zstd":
		return Compression{true, Zstd, effort(zstd.EncoderLevelFromZstd(int(zstdLevel)))}
	}
	return Compression{}
}

// Forced reports whether batches in another codec are compressed again.
func (c Compression) Forced() bool { return c.forced }

// recompress returns a batch that has been checked, in the topic's codec. As in
// Kafka, max.message.bytes holds for the result too.
func (v *Validator) recompress(batch Batch, rules BatchRules) (Batch, error) {
	to := rules.Compression
	if !to.forced || to.codec == batch.Codec() {
		return batch, nil
	}
	records := []byte(batch[BatchHeaderBytes:])
	if batch.Codec() != Uncompressed {
		source, err := batch.Codec().open(records, MaxExpandedBytes)
		if err != nil {
			return nil, err
		}
		defer source.release()
		limit := MaxExpandedBytes
		if to.codec == Uncompressed {
			limit = min(limit, rules.MaxBytes) // enough to be refused below
		}
		if records, err = io.ReadAll(io.LimitReader(source, int64(limit))); err != nil {
			return nil, undecodable(err)
		}
	}
	encoded, err := to.codec.compressWith(to.effort, bytes.Clone(batch[:BatchHeaderBytes]), records)
	if err != nil {
		return nil, err
	}
	if len(encoded) > rules.MaxBytes {
		return nil, fmt.Errorf("%w: in the topic's compression.type the batch exceeds max.message.bytes, %d", kerr.MessageTooLarge, rules.MaxBytes)
	}
	growth := max(len(encoded)-len(batch), 0)
	if v.grown+growth > maxRequestGrowth {
		return nil, fmt.Errorf("%w: in their topics' compression.type the request's batches grow by more than %d MiB", kerr.MessageTooLarge, maxRequestGrowth>>20)
	}
	v.grown += growth
	stored := Batch(encoded)
	stored.putAttributes(batch.attributes()&^codecMask | uint16(to.codec))
	return stored.seal(), nil
}

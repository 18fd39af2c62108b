package protocol

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Codec is how a batch's records are compressed.
type Codec int8

// Kafka's codecs, by their number in a batch's attributes.
const (
	Uncompressed Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
	codecCount
)

func (c Codec) String() string {
	if c < 0 || c >= codecCount {
		return fmt.Sprintf("codec %d", int8(c))
	}
	return [...]string{"none", "gzip", "snappy", "lz4", "zstd"}[c]
}

// decompressor is a reusable stream over one batch's records.
type decompressor struct {
	io.Reader
	codec  Codec
	input  bytes.Reader
	snappy snappyReader
}

var decompressors [codecCount]sync.Pool

func (c Codec) open(compressed []byte, limit int) (*decompressor, error) {
	if c >= codecCount {
		return nil, fmt.Errorf("%w: %v is unknown", kerr.UnsupportedCompressionType, c)
	}
	d, ok := decompressors[c].Get().(*decompressor)
	if !ok {
		d = newDecompressor(c)
	}
	d.input.Reset(compressed)
	var err error
	switch reader := d.Reader.(type) {
	case *gzip.Reader:
		err = reader.Reset(&d.input)
	case *zstd.Decoder:
		err = reader.Reset(&d.input)
	case *lz4.Reader:
		reader.Reset(&d.input)
	case *snappyReader:
		reader.reset(compressed, limit)
	}
	if err != nil {
		d.release()
		return nil, undecodable(err)
	}
	return d, nil
}

func newDecompressor(codec Codec) *decompressor {
	d := &decompressor{codec: codec}
	switch codec {
	case Gzip:
		d.Reader = new(gzip.Reader)
	case Snappy:
		d.Reader = &d.snappy
	case LZ4:
		d.Reader = lz4.NewReader(nil)
	default:
		// With a concurrency of one it starts no goroutine, and so needs no Close.
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxExpandedBytes))
		if err != nil {
			panic(err) // the options are constants
		}
		d.Reader = decoder
	}
	return d
}

func (d *decompressor) release() {
	d.input.Reset(nil)
	d.snappy.reset(nil, 0)
	decompressors[d.codec].Put(d)
}

// compressor is what the gzip, lz4 and zstd writers have in common.
type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

var compressors [codecCount][effortCount]sync.Pool

// compress appends records to dst, framed as the Java client frames them.
func (c Codec) compress(dst, records []byte) ([]byte, error) { return c.compressWith(0, dst, records) }

func (c Codec) compressWith(level effort, dst, records []byte) ([]byte, error) {
	switch c {
	case Uncompressed:
		return append(dst, records...), nil
	case Snappy:
		return append(dst, xerial.Encode(nil, records)...), nil
	}
	writer, ok := compressors[c][level].Get().(compressor)
	if !ok {
		var err error
		if writer, err = newCompressor(c, level); err != nil {
			return nil, err
		}
	}
	out := bytes.NewBuffer(dst)
	writer.Reset(out)
	if _, err := writer.Write(records); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	compressors[c][level].Put(writer)
	return out.Bytes(), nil
}

func newCompressor(codec Codec, level effort) (compressor, error) {
	switch codec {
	case Gzip:
		return gzip.NewWriterLevel(nil, cmp.Or(int(level), gzip.DefaultCompression))
	case LZ4:
		writer := lz4.NewWriter(nil)
		levels := [effortCount]lz4.CompressionLevel{lz4.Fast, lz4.Level1, lz4.Level2, lz4.Level3, lz4.Level4, lz4.Level5, lz4.Level6, lz4.Level7, lz4.Level8, lz4.Level9}
		return writer, writer.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.CompressionLevelOption(levels[level]))
	default:
		return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(cmp.Or(zstd.EncoderLevel(level), zstd.SpeedDefault)))
	}
}

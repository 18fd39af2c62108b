package protocol

import (
	"iter"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// HeaderChecker judges a Record's Headers. It is not asked about records that have none.
type HeaderChecker interface {
	CheckHeaders(headers []byte) error
}

// Headers yields the keys and values in a Record's Headers.
func Headers(encoded []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		reader := kbin.Reader{Src: encoded}
		for count := reader.VarintArrayLen(); count > 0; count-- {
			if key, value := reader.VarintBytes(), reader.VarintBytes(); !reader.Ok() || !yield(key, value) {
				return
			}
		}
	}
}

// EncodeHeaders makes a Record's Headers.
func EncodeHeaders(headers []kmsg.Header) []byte {
	if len(headers) == 0 {
		return nil
	}
	encoded := kbin.AppendVarint(nil, int32(len(headers)))
	for i := range headers {
		encoded = headers[i].AppendTo(encoded)
	}
	return encoded
}

package bench

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

func TestScanChecksBatches(t *testing.T) {
	batch := []byte(protocol.NewBatch([]protocol.Record{{Offset: 0, Value: []byte("a")}, {Offset: 1, Value: []byte("b")}}))
	damaged := slices.Clone(batch)
	damaged[len(damaged)-2] ^= 1
	for name, test := range map[string]struct {
		served  []byte
		records int64
		failure string
	}{
		"whole":           {served: batch, records: 2},
		"cut short after": {served: slices.Concat(batch, batch[:len(batch)-1]), records: 2},
		"repeated":        {served: slices.Concat(batch, batch), records: 2, failure: "where 2 was next"},
		"damaged":         {served: damaged, failure: "CRC"},
	} {
		s := scanner{next: map[int32]int64{0: 0}}
		err := s.advance(kmsg.FetchResponseTopicPartition{HighWatermark: 4, RecordBatches: test.served})
		if s.records != test.records || (err == nil) != (test.failure == "") || (err != nil && !strings.Contains(err.Error(), test.failure)) {
			t.Errorf("%s: got %d records and %v; want %d and %q", name, s.records, err, test.records, test.failure)
		}
	}
}

package fault

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	idHeader = "id"
	keyCount = 12

	usualValueBytes = 600
	largeValueBytes = 20 << 10
)

// NewRecord makes a writer's nth record. Its id is in a header, as a tombstone has no value.
func NewRecord(random *rand.Rand, p Partition, writer string, n int) *kgo.Record {
	record := &kgo.Record{
		Topic: p.Topic.Name, Partition: p.Index, Key: fmt.Append(nil, "k", random.IntN(keyCount)),
		Headers: []kgo.RecordHeader{{Key: idHeader, Value: fmt.Appendf(nil, "%s/%d", writer, n)}},
	}
	size := random.IntN(usualValueBytes)
	switch roll := random.IntN(100); {
	case roll < 15 && p.Topic.isCompacted():
		// A key that is rarely written stays deleted for long enough to be purged.
		record.Key = fmt.Append(nil, "rare", n/100)
		if roll < 8 {
			return record
		}
	case roll == 99 || roll < 30 && p.Topic.Bulky:
		size = random.IntN(largeValueBytes)
	}
	record.Value = make([]byte, size)
	for i := 0; i < size; i += 4 {
		record.Value[i] = byte(random.Uint32())
	}
	return record
}

// ContentOf identifies a record, as written or as read.
func ContentOf(record *kgo.Record) Content {
	content := Content{Key: string(record.Key), Checksum: crc32.ChecksumIEEE(record.Value), Tombstone: record.Value == nil}
	for _, header := range record.Headers {
		if header.Key == idHeader {
			content.ID = string(header.Value)
		}
	}
	return content
}

// RecordsOf describes what was fetched.
func RecordsOf(fetched []*kgo.Record, at time.Duration) []Record {
	records := make([]Record, len(fetched))
	for i, record := range fetched {
		records[i] = Record{Content: ContentOf(record), Offset: record.Offset, Epoch: record.LeaderEpoch, At: at}
	}
	return records
}

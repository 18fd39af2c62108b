package wire

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTopicCompression(t *testing.T) {
	c := parallel(t)
	const codecBits = 0x07
	value := strings.Repeat("timber ", 20_000)
	for id, name := range []string{"uncompressed", "gzip", "snappy", "lz4", "zstd"} {
		tp := c.newTopic(1, "compression.type="+name, "compression.gzip.level=1", "compression.lz4.level=17", "compression.zstd.level=-5")
		node := tp.leader(0)
		p := node.newProducer()
		for i, codec := range codecs {
			plain := batchOf(value, codec.Name).from(p, int32(2*i))
			for range 2 { // the second is a duplicate
				node.wantStored(tp, 0, plain.compressed(codec), int64(2*i))
			}
			stored := only(t, decodeBatches(t, node.fetch(tp, 0, int64(2*i)).RecordBatches))
			wantEqual(t, "stored codec", stored.Attributes&codecBits, int16(id))
			wantEqual(t, "producer", [2]int64{stored.ProducerID, int64(stored.FirstSequence)}, [2]int64{p.id, int64(2 * i)})
			records, err := kgo.DefaultDecompressor().Decompress(stored.Records, kgo.CompressionCodecType(id))
			check(t, err)
			wantEqual(t, codec.Name+" stored as "+name, string(records), string(plain.Records))
		}
	}
}

func TestBatchThatOutgrowsTheLimitInTheTopicsCodec(t *testing.T) {
	tp := parallel(t).newTopic(1, "compression.type=uncompressed", "max.message.bytes=10000")
	node := tp.leader(0)
	node.wantRefusal(node.produce(tp, 0, batchOf(strings.Repeat("v", 10_000)).compressed(gzipCodec)), kerr.MessageTooLarge)
	node.wantStored(tp, 0, batchOf(strings.Repeat("v", 9_000)).compressed(gzipCodec), 0)
}

package limits

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

// hostile is one way to waste a node's memory. Such a client sends its bytes, and then
// neither reads nor closes.
type hostile struct {
	name        string
	connections int
	sends       []byte
	// refused says that the node must close the connection, without waiting for more.
	refused bool
}

func frameOf(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, 1)
}

// patched overwrites four bytes of a frame.
func patched(frame []byte, at int, value uint32) []byte {
	frame = bytes.Clone(frame)
	binary.BigEndian.PutUint32(frame[at:], value)
	return frame
}

func produceOf(topic string, batches ...[]byte) []byte {
	request := &kmsg.ProduceRequest{Version: 9, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{{Topic: topic}}}
	for _, batch := range batches {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Records: batch})
	}
	return frameOf(request)
}

func fetchOf(topic string, partitions int32, wait time.Duration) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MinBytes, request.MaxWaitMillis = 12, 1, int32(wait.Milliseconds())
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic}}
	for index := range partitions {
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.Partition, wanted.PartitionMaxBytes = index, 50<<20
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, wanted)
	}
	return request
}

// bomb is a batch of some kilobytes whose one record expands to 256 MiB.
func bomb() []byte {
	const attributesAt, crcAt, lengthAt = 21, 17, 8
	plain := protocol.NewBatch([]protocol.Record{{Timestamp: time.Now().UnixMilli(), Value: make([]byte, 256<<20)}})
	encoder, _ := zstd.NewWriter(nil) // only options can be wrong
	batch := encoder.EncodeAll(plain[protocol.BatchHeaderBytes:], bytes.Clone(plain[:protocol.BatchHeaderBytes]))
	binary.BigEndian.PutUint16(batch[attributesAt:], uint16(protocol.Zstd))
	batch = patched(batch, lengthAt, uint32(len(batch)-lengthAt-4))
	return patched(batch, crcAt, crc32.Checksum(batch[attributesAt:], crc32.MakeTable(crc32.Castagnoli)))
}

// hostiles come to 5,000 connections. Few stop reading, since each pins megabytes in the kernel.
// The topic "backlog" has records, and "wide" many empty partitions.
func hostiles(widePartitions int32) []hostile {
	const countAt = 14 // in a Metadata v1
	large := produceOf("backlog", make([]byte, 8<<20))
	var tags kmsg.Tags
	tags.Set(9, nil)
	tagged, named := fetchOf("", 0, 0), &kmsg.MetadataRequest{Version: 9}
	for range 830_000 {
		tagged.Topics = append(tagged.Topics, kmsg.FetchRequestTopic{UnknownTags: tags})
	}
	for i := range int64(500_000) {
		named.Topics = append(named.Topics, kmsg.MetadataRequestTopic{Topic: new(strconv.FormatInt(i, 36))})
	}
	heavyPoll := fetchOf("wide", 1, time.Hour)
	heavyPoll.Rack = strings.Repeat("r", 1<<20)
	allMetadata := frameOf(&kmsg.MetadataRequest{Version: 1})
	return []hostile{
		{"silent", 1700, nil, false},
		{"half a size", 300, large[:2], false},
		{"announces 100 MB", 600, patched(large, 0, 100_000_000)[:10_000], false},
		{"stops just short of 8 MiB", 50, large[:len(large)-1], false},
		{"oversized", 200, patched(large, 0, 1<<30)[:100], true},
		{"negative size", 100, patched(large, 0, 1<<31)[:100], true},
		{"lying count", 200, patched(allMetadata, countAt, 1<<30), true},
		{"a tagged field every five bytes", 10, frameOf(tagged), true},
		{"half a million names", 10, frameOf(named), false},
		{"99,000 batches, unread", 20, bytes.Repeat(produceOf("backlog", make([][]byte, 99_000)...), 10), false},
		{"compression bomb", 60, produceOf("backlog", bomb()), false},
		{"stops reading records", 100, frameOf(fetchOf("backlog", 1, 0)), false},
		{"stops reading metadata", 50, bytes.Repeat(allMetadata, 40), false},
		{"asks for all metadata", 1000, allMetadata, false},
		{"polls every partition", 400, frameOf(fetchOf("wide", widePartitions, time.Hour)), false},
		{"polls with a megabyte", 200, frameOf(heavyPoll), false},
	}
}

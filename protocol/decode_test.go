package protocol

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func produceRequest(version int16, records ...[]byte) *kmsg.ProduceRequest {
	request := &kmsg.ProduceRequest{Version: version, Topics: []kmsg.ProduceRequestTopic{{Topic: "t"}}}
	for i, sent := range records {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(i), Records: sent})
	}
	return request
}

func frameOf(request kmsg.Request, correlationID int32) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("tester")).AppendRequest(nil, request, correlationID)
}

func TestProduceEntriesAreCountedBeforeDecoding(t *testing.T) {
	for _, version := range []int16{3, 9, 13} {
		decodeWith := func(partitions int) error {
			_, _, err := decode(prefix{key: kmsg.Produce, version: version}, frameOf(produceRequest(version, make([][]byte, partitions)...), 0)[prefixBytes:])
			return err
		}
		if err := decodeWith(maxProduceEntries - 1); err != nil {
			t.Errorf("v%d at the limit: %v", version, err)
		}
		if err := decodeWith(maxProduceEntries); !errors.Is(err, errBadRequest) || !strings.Contains(err.Error(), "more than") {
			t.Errorf("v%d past the limit: %v", version, err)
		}
	}
}

// The walk must accept whatever kmsg does, and decoding must refuse the rest cleanly.
func FuzzDecodeProduce(f *testing.F) {
	for version := range uint8(14) {
		f.Add(version, produceRequest(int16(version), twoRecords(), nil).AppendTo(nil))
	}
	f.Fuzz(func(t *testing.T, version uint8, body []byte) {
		request := &kmsg.ProduceRequest{Version: int16(version % 14)}
		walkErr := checkProduceCounts(body, request.Version, request.IsFlexible())
		if request.ReadFrom(body) == nil && walkErr != nil && len(body) < maxProduceEntries {
			t.Fatalf("kmsg reads what the walk refuses: %v", walkErr)
		}
		if _, _, err := decode(prefix{key: kmsg.Produce, version: request.Version}, body); err != nil && !errors.Is(err, errBadRequest) {
			t.Fatal(err)
		}
	})
}

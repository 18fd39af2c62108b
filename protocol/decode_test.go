package protocol

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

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
			_, err := countProduceEntries(prefix{key: kmsg.Produce, version: version}, frameOf(produceRequest(version, make([][]byte, partitions)...), 0)[prefixBytes:])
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
		header := []byte{0, 0}
		if request.IsFlexible() {
			header = append(header, 0)
		}
		_, walkErr := countProduceEntries(prefix{key: kmsg.Produce, version: request.Version}, append(header, body...))
		if request.ReadFrom(body) == nil && walkErr != nil && len(body) < maxProduceEntries {
			t.Fatalf("kmsg reads what the walk refuses: %v", walkErr)
		}
		if _, _, err := decode(prefix{key: kmsg.Produce, version: request.Version}, body); err != nil && !errors.Is(err, errBadRequest) {
			t.Fatal(err)
		}
	})
}

func TestOnlyCraftedRequestsAreTooHeavy(t *testing.T) {
	const count = 20_000
	named, empty, tagged := &kmsg.MetadataRequest{Version: 9}, &kmsg.MetadataRequest{Version: 9}, &kmsg.FetchRequest{Version: 12}
	var tags kmsg.Tags
	tags.Set(9, nil)
	for i := range count {
		named.Topics = append(named.Topics, kmsg.MetadataRequestTopic{Topic: new(strconv.FormatInt(int64(i), 36))})
		empty.Topics = append(empty.Topics, kmsg.MetadataRequestTopic{Topic: new("")})
		tagged.Topics = append(tagged.Topics, kmsg.FetchRequestTopic{UnknownTags: tags})
	}
	for request, crafted := range map[kmsg.Request]bool{named: false, empty: true, tagged: true} {
		frame := frameOf(request, 0)[prefixBytes:]
		p := prefix{size: len(frame), key: kmsg.Key(request.Key()), version: request.GetVersion()}
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		_, decoded, err := decode(p, frame)
		runtime.GC()
		runtime.ReadMemStats(&after)
		if err != nil {
			t.Fatal(err)
		}
		if taken, weight := int(after.HeapAlloc-before.HeapAlloc), weigh(decoded); taken > weight*3/2 || weight > worstWeight*p.size {
			t.Errorf("%s of %d bytes takes %d, and weighs %d", p.key.Name(), p.size, taken, weight)
		}
		if err := checkWeight(p, decoded); errors.Is(err, errBadRequest) != crafted {
			t.Errorf("%s, crafted %v: %v", p.key.Name(), crafted, err)
		}
		runtime.KeepAlive(frame)
	}
}

// Whatever a client sends, the connection ends cleanly and gives all its memory back.
func FuzzConnection(f *testing.F) {
	f.Add(frameOf(produceRequest(9, twoRecords()), 1))
	f.Add(append(frameOf(&kmsg.FetchRequest{Version: 12, Rack: strings.Repeat("r", 3000)}, 1), frameOf(&kmsg.ApiVersionsRequest{Version: 9}, 2)...))
	f.Fuzz(func(t *testing.T, sent []byte) {
		synctest.Test(t, func(t *testing.T) {
			answer := func(_ context.Context, _ Client, request kmsg.Request) Reply {
				return Reply{Body: request.ResponseKind()}
			}
			var routes []Route
			for _, key := range []kmsg.Key{kmsg.Produce, kmsg.Fetch, kmsg.Metadata, kmsg.ApiVersions, kmsg.JoinGroup} {
				routes = append(routes, Route{Key: key, MaxVersion: key.Request().MaxVersion(), MaxBytes: 1 << 20, Handle: answer})
			}
			server := NewServer(routes, tight, slog.New(slog.DiscardHandler))
			ours, theirs := net.Pipe()
			server.accept(theirs, &Listener{})
			testClient{ours, t}.send(sent)
			_, _ = io.Copy(io.Discard, ours) // until the server gives up
			if server.Close(); server.budget.free != tight.RequestMemoryBytes || server.unread.oldest != nil {
				t.Fatal("memory was not given back")
			}
		})
	})
}

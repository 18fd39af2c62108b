package protocol

import (
	"bytes"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

type memoryRecords struct {
	*bytes.Reader
	closed bool
}

func (r *memoryRecords) Close() error { r.closed = true; return nil }
func (r *memoryRecords) Short() bool  { return false }

// recorder is a socket that keeps what is written to it.
type recorder struct {
	net.Conn
	written bytes.Buffer
}

func (r *recorder) Write(p []byte) (int, error)      { return r.written.Write(p) }
func (r *recorder) SetWriteDeadline(time.Time) error { return nil }

func TestFetchRepliesMatchKmsgByteForByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		request := prefix{key: kmsg.Fetch, version: rapid.Int16Range(4, 18).Draw(t, "version"), correlationID: 7}
		response := &kmsg.FetchResponse{Version: request.version, Topics: make([]kmsg.FetchResponseTopic, rapid.IntRange(0, 3).Draw(t, "topics"))}
		var records []Records
		for i := range response.Topics {
			for range rapid.IntRange(0, 4).Draw(t, "partitions") {
				length := rapid.SampledFrom([]int{0, 1, 126, 127, 16383, maxCopiedRecordsBytes, maxCopiedRecordsBytes + 1}).Draw(t, "length")
				answer := kmsg.NewFetchResponseTopicPartition()
				answer.RecordBatches = bytes.Repeat([]byte{byte(len(records))}, length)
				response.Topics[i].Partitions = append(response.Topics[i].Partitions, answer)
				if records = append(records, nil); length > 0 {
					records[len(records)-1] = &memoryRecords{Reader: bytes.NewReader(answer.RecordBatches)}
				}
			}
		}
		want := appendReply(nil, request, response)

		socket := &recorder{}
		out := newOutput(socket, time.Minute)
		out.unread.parking = &parking{}
		if err := out.add(request, Reply{Body: response, Records: records}); err != nil {
			t.Fatal(err)
		}
		if err := out.flush(); err != nil || !bytes.Equal(socket.written.Bytes(), want) {
			t.Fatalf("wrote %d bytes that differ from kmsg's %d: %v", socket.written.Len(), len(want), err)
		}
		for i, r := range records {
			if r != nil && !r.(*memoryRecords).closed {
				t.Fatalf("the records of partition %d were not closed", i)
			}
		}
	})
}

package protocol

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxCopiedRecordsBytes is the size up to which copying records into the
	// reply is cheaper than the two more system calls of sending them in place.
	maxCopiedRecordsBytes = 32 << 10
	// flushBytes is how much is gathered before it is written regardless.
	flushBytes = 64 << 10
	// maxPooledBytes keeps a rare, huge reply from staying in memory.
	maxPooledBytes = 1 << 20
	// recordsBytes is about what a Records takes in memory.
	recordsBytes = 96
)

var errUnread = fmt.Errorf("%w: it left replies unread, holding memory that others need", errBadRequest)

var gatherers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// output gathers replies until flush. It holds memory only in between.
type output struct {
	socket   net.Conn
	deadline deadline
	timeout  time.Duration
	gathered *bytes.Buffer
	fetch    encodedFetch
	unread   claim
	// writes rises before and after each write of gathered replies.
	writes atomic.Uint64
}

// encodedFetch is a reply to Fetch whose records have yet to be put in.
type encodedFetch struct {
	scratch     *bytes.Buffer
	empty, null []byte
	records     []Records
	flexible    bool
}

func newOutput(socket net.Conn, timeout time.Duration) output {
	return output{socket: socket, deadline: deadline{set: socket.SetWriteDeadline}, timeout: timeout}
}

func (out *output) add(request prefix, reply Reply) error {
	out.encode(request, reply)
	if err := out.addRecords(); err != nil {
		return err
	}
	return out.flushIfFull()
}

// encode never waits for the client. addRecords must follow.
func (out *output) encode(request prefix, reply Reply) {
	reply.Body.SetVersion(request.version)
	if fetch, ok := reply.Body.(*kmsg.FetchResponse); ok {
		out.fetch = encodeFetch(request, fetch, reply.Records)
		return
	}
	out.buffer().Write(appendReply(out.buffer().AvailableBuffer(), request, reply.Body))
}

func appendReply(dst []byte, request prefix, body kmsg.Response) []byte {
	start := len(dst)
	dst = kbin.AppendInt32(dst, 0)
	dst = kbin.AppendInt32(dst, request.correlationID)
	// A client reads the reply to ApiVersions before it knows what we speak, so
	// that header never has tagged fields.
	if body.IsFlexible() && request.key != kmsg.ApiVersions {
		dst = append(dst, 0)
	}
	dst = body.AppendTo(dst)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-sizeBytes))
	return dst
}

// encodeFetch prepares for records that kmsg never sees. The reply is encoded twice,
// with empty and then with null records in their places: the encodings differ
// exactly at the length fields, after which the records belong.
func encodeFetch(request prefix, fetch *kmsg.FetchResponse, records []Records) encodedFetch {
	scratch := gatherers.Get().(*bytes.Buffer)
	setPlaceholders(fetch, nil)
	both := appendReply(scratch.AvailableBuffer(), request, fetch)
	length := len(both)
	setPlaceholders(fetch, records)
	both = appendReply(both, request, fetch)
	if cap(both) > scratch.Cap() {
		scratch = bytes.NewBuffer(both) // to serve the next reply
	}
	return encodedFetch{scratch, both[:length], both[length:], records, fetch.IsFlexible()}
}

// addRecords completes a reply to Fetch, and does nothing after any other.
func (out *output) addRecords() error {
	f := &out.fetch
	if f.scratch == nil {
		return nil
	}
	defer func() {
		closeAll(f.records)
		recycle(f.scratch)
		*f = encodedFetch{}
	}()

	var field [binary.MaxVarintLen32]byte
	width := len(appendRecordsLength(field[:0], 0, f.flexible))
	size := len(f.empty) - sizeBytes
	for _, r := range f.records {
		if r != nil {
			size += len(appendRecordsLength(field[:0], r.Len(), f.flexible)) - width + r.Len()
		}
	}
	binary.BigEndian.PutUint32(f.empty, uint32(size))

	sent, at := 0, sizeBytes
	for _, r := range f.records {
		if r == nil {
			continue
		}
		for f.empty[at] == f.null[at] {
			at++
		}
		out.buffer().Write(f.empty[sent:at])
		out.gathered.Write(appendRecordsLength(field[:0], r.Len(), f.flexible))
		at += width
		sent = at
		if err := out.addPartition(r); err != nil {
			return err
		}
	}
	out.buffer().Write(f.empty[sent:])
	return nil
}

// setPlaceholders makes RecordBatches null where there are records, and
// otherwise empty, which is what clients expect of a partition without any.
func setPlaceholders(fetch *kmsg.FetchResponse, records []Records) {
	next := 0
	for _, topic := range fetch.Topics {
		for i := range topic.Partitions {
			topic.Partitions[i].RecordBatches = []byte{}
			if next < len(records) && records[next] != nil {
				topic.Partitions[i].RecordBatches = nil
			}
			next++
		}
	}
}

func appendRecordsLength(dst []byte, length int, flexible bool) []byte {
	if flexible {
		return kbin.AppendUvarint(dst, uint32(length)+1)
	}
	return kbin.AppendInt32(dst, int32(length))
}

func (out *output) addPartition(records Records) error {
	if records.Len() <= maxCopiedRecordsBytes {
		if _, err := records.WriteTo(out.buffer()); err != nil {
			return fmt.Errorf("reading records: %w", err)
		}
		return out.flushIfFull()
	}
	if err := out.flush(); err != nil {
		return err
	}
	out.claimMemory()
	defer out.unread.hold(0)
	_, err := records.WriteTo(out.socket)
	return err
}

func closeAll(records []Records) {
	for _, r := range records {
		if r != nil {
			r.Close()
		}
	}
}

func (out *output) buffer() *bytes.Buffer {
	if out.gathered == nil {
		out.gathered = gatherers.Get().(*bytes.Buffer)
	}
	return out.gathered
}

func (out *output) flushIfFull() error {
	if out.gathered.Len() < flushBytes {
		return nil
	}
	return out.flush()
}

func (out *output) flush() (err error) {
	if out.gathered == nil {
		return nil
	}
	// In pieces, so that a client that does read keeps its claim new.
	for out.gathered.Len() > 0 && err == nil {
		out.claimMemory()
		out.deadline.after(out.timeout)
		out.writes.Add(1)
		_, err = out.socket.Write(out.gathered.Next(maxPooledBytes))
		out.writes.Add(1)
	}
	out.discard()
	return err
}

func (out *output) claimMemory() {
	bytes := len(out.fetch.records) * recordsBytes
	if out.fetch.scratch != nil {
		bytes += out.fetch.scratch.Cap()
	}
	if out.gathered != nil {
		bytes += out.gathered.Cap()
	}
	out.unread.hold(int64(bytes))
}

func (out *output) discard() {
	if out.gathered != nil {
		recycle(out.gathered)
		out.gathered = nil
	}
	out.unread.hold(0)
}

func recycle(buffer *bytes.Buffer) {
	if buffer.Cap() <= maxPooledBytes {
		buffer.Reset()
		gatherers.Put(buffer)
	}
}

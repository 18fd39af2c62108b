package protocol

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxProduceEntries caps the topics, partitions and tagged fields of one Produce.
	maxProduceEntries = 100_000

	// produceEntryBytes is what each of them takes from decoding until its reply is sent.
	produceEntryBytes = 768

	// Any other request is charged decodedWeight times its frame, and is refused if
	// decoded it takes more than that and smallRequestBytes. Only arrays of nearly
	// empty elements, or tagged fields on each, are so dense.
	decodedWeight     = 16
	smallRequestBytes = 16 << 10
	// worstWeight is the most that kmsg makes of a frame: a map for every few bytes.
	worstWeight = 128
	// collectAfterBytes is the size from which a refused frame may have left much garbage.
	collectAfterBytes = 512 << 10
)

// decode reads what follows the prefix: the rest of the header, then the body.
// The results alias frame.
func decode(p prefix, frame []byte) (clientID []byte, request kmsg.Request, err error) {
	request = p.key.Request()
	request.SetVersion(p.version)
	clientID, body, err := cutHeader(frame, request.IsFlexible())
	if err == nil {
		err = request.ReadFrom(body)
	}
	if err != nil {
		return nil, nil, p.undecodable(err)
	}
	return clientID, request, nil
}

func cutHeader(frame []byte, flexible bool) (clientID, body []byte, err error) {
	reader := kbin.Reader{Src: frame}
	if length := reader.Int16(); length != -1 {
		clientID = reader.Span(int(length))
	}
	if flexible {
		skipTags(&reader)
	}
	return clientID, reader.Src, reader.Complete()
}

func (p prefix) undecodable(cause error) error {
	return fmt.Errorf("%w: %s v%d cannot be decoded: %w", errBadRequest, p.key.Name(), p.version, cause)
}

func checkWeight(p prefix, request kmsg.Request) error {
	limit := decodedWeight*p.size + smallRequestBytes
	if worstWeight*p.size <= limit {
		return nil
	}
	if weight := weigh(request); weight > limit {
		return p.undecodable(fmt.Errorf("its %d bytes take %d in memory, and the limit is %d", p.size, weight, limit))
	}
	return nil
}

func skipTags(reader *kbin.Reader) (count int) {
	for left := reader.Uvarint(); left > 0 && reader.Ok(); left-- {
		reader.Uvarint()
		reader.Span(int(reader.Uvarint()))
		count++
	}
	return count
}

// countProduceEntries walks a Produce without allocating. kmsg makes room for an
// array as soon as it reads the count, which in a frame as large as Produce's
// could come to gigabytes.
func countProduceEntries(p prefix, frame []byte) (entries int, err error) {
	version := p.version
	flexible := (&kmsg.ProduceRequest{Version: version}).IsFlexible()
	_, body, err := cutHeader(frame, flexible)
	if err != nil {
		return 0, p.undecodable(err)
	}
	walk := produceWalk{reader: kbin.Reader{Src: body}, flexible: flexible}
	if version >= 3 {
		walk.skipString() // transactional id
	}
	walk.reader.Span(2 + 4) // acks, timeout
	for topics := walk.array(); topics > 0 && walk.ok(); topics-- {
		if version >= 13 {
			walk.reader.Uuid()
		} else {
			walk.skipString()
		}
		for partitions := walk.array(); partitions > 0 && walk.ok(); partitions-- {
			walk.reader.Int32()
			walk.skipBytes()
			walk.skipTags()
		}
		walk.skipTags()
	}
	walk.skipTags()
	if walk.entries > maxProduceEntries {
		return 0, p.undecodable(fmt.Errorf("it has more than %d topics, partitions and tagged fields", maxProduceEntries))
	}
	if err := walk.reader.Complete(); err != nil {
		return 0, p.undecodable(err)
	}
	return walk.entries, nil
}

type produceWalk struct {
	reader   kbin.Reader
	flexible bool
	entries  int
}

func (w *produceWalk) ok() bool { return w.reader.Ok() && w.entries <= maxProduceEntries }

func (w *produceWalk) array() (length int32) {
	if w.flexible {
		length = w.reader.CompactArrayLen()
	} else {
		length = w.reader.ArrayLen()
	}
	w.entries += int(max(length, 0))
	return length
}

func (w *produceWalk) skipString() {
	if w.flexible {
		w.reader.CompactNullableBytes()
	} else {
		w.reader.Span(int(max(w.reader.Int16(), 0)))
	}
}

func (w *produceWalk) skipBytes() {
	if w.flexible {
		w.reader.CompactNullableBytes()
	} else {
		w.reader.NullableBytes()
	}
}

func (w *produceWalk) skipTags() {
	if w.flexible {
		w.entries += skipTags(&w.reader)
	}
}

package protocol

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxProduceEntries caps the topics, partitions and tagged fields of one Produce.
	maxProduceEntries = 100_000

	// decodedWeight is how many times its frame a request other than Produce is
	// taken to occupy, once decoded and answered.
	decodedWeight = 8
)

// decode reads what follows the prefix: the rest of the header, then the body.
// The results alias frame.
func decode(p prefix, frame []byte) (clientID []byte, request kmsg.Request, err error) {
	request = p.key.Request()
	request.SetVersion(p.version)
	reader := kbin.Reader{Src: frame}
	if length := reader.Int16(); length != -1 {
		clientID = reader.Span(int(length))
	}
	if request.IsFlexible() {
		skipTags(&reader)
	}
	err = reader.Complete()
	// A smaller frame cannot hold that many entries.
	if err == nil && p.key == kmsg.Produce && len(frame) > maxProduceEntries {
		err = checkProduceCounts(reader.Src, p.version, request.IsFlexible())
	}
	if err == nil {
		err = request.ReadFrom(reader.Src)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %s v%d cannot be decoded: %w", errBadRequest, p.key.Name(), p.version, err)
	}
	return clientID, request, nil
}

func skipTags(reader *kbin.Reader) (count int) {
	for left := reader.Uvarint(); left > 0 && reader.Ok(); left-- {
		reader.Uvarint()
		reader.Span(int(reader.Uvarint()))
		count++
	}
	return count
}

// checkProduceCounts walks a Produce without allocating. kmsg makes room for an
// array as soon as it reads the count, which in a frame as large as Produce's
// could come to gigabytes.
func checkProduceCounts(body []byte, version int16, flexible bool) error {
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
		return fmt.Errorf("it has more than %d topics, partitions and tagged fields", maxProduceEntries)
	}
	return walk.reader.Complete()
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

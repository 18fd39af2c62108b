// Package wal is one Raft group's write-ahead log: its entries, term and vote.
//
// The log is a chain of preallocated files, named by sequence number and reused
// once a checkpoint covers them. A file is a run of frames. Each frame is one
// write and one sync, padded to a block, so a synced block is never rewritten:
//
//	frame    crc u32 | body length u32 | salt u64 | kind u8 | body | zeros
//
//	opening  "splavwal" | version u32 | sequence u64 | next index u64 | vote
//	entries  first index u64 | { term u64 | type u8 | length u32 | data }...
//	split    count u32 | { at u32 | length u32 | file u64 | offset u64 | crc u32 }... |
//	         the body of an entries frame, less those stretches
//	vote     term u64 | term of the vote u64 | candidate
//	reset    (empty)  all earlier entries are void
//	seal     (empty)  proves that the frame before it was synced
//	closing  (empty)  the log goes on in the next file
//
// Integers are little-endian. The CRC-32C covers the rest of the frame, seeded
// with its block number. The salt is random for each use of a file, so neither
// leftovers of an earlier use nor a record's bytes can pass for a frame. Entries
// replace any earlier ones from their first index on.
//
// The stretches that a split frame leaves out are in other files, where the log's user
// wants them anyway. They are synced before the frame is written. The log keeps a hard
// link to each such file, named <file>.lent, until a checkpoint covers its entries.
//
// A frame is written only after the one before it is synced. So a bad frame with
// a good one anywhere after it is damage, and only the very last can be torn.
package wal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"splav/buffer"
	"splav/disk"
)

const (
	magic         = "splavwal"
	formatVersion = 1

	frameHeaderBytes = 17
	firstIndexBytes  = 8
	entryHeaderBytes = 13
	voteHeaderBytes  = 16
	openingBytes     = len(magic) + 20
)

type frameKind uint8

const (
	kindOpening frameKind = iota + 1
	kindEntries
	kindVote
	kindReset
	kindSeal
	kindClosing
	kindSplit
)

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errMalformed = errors.New("malformed write-ahead log record")
)

// Position names an entry.
type Position struct{ Index, Term uint64 }

// Entry is an entry as it is read.
type Entry struct {
	Position
	Type uint8
	Data []byte
}

// Draft is an entry to be written. Its data is its parts, end to end.
type Draft struct {
	Position
	Type  uint8
	Parts [][]byte
	// Placed are in order, and do not overlap.
	Placed []Placement
}

// Vote is Raft's durable state beside its entries.
type Vote struct {
	CurrentTerm uint64
	Term        uint64
	Candidate   string
}

// opening is the first frame of a file.
type opening struct {
	sequence  uint64
	nextIndex uint64
	vote      Vote
}

func padded(length int) int {
	return (length + disk.BlockBytes - 1) / disk.BlockBytes * disk.BlockBytes
}

// newFrame borrows a frame, and returns it with its empty body to append to.
func newFrame(kind frameKind, bodyBytes int) (frame *buffer.Buffer, body []byte) {
	frame = buffer.Get(padded(frameHeaderBytes + bodyBytes))
	order.PutUint32(frame.Bytes[4:], uint32(bodyBytes))
	frame.Bytes[16] = byte(kind)
	clear(frame.Bytes[frameHeaderBytes+bodyBytes:])
	return frame, frame.Bytes[frameHeaderBytes:frameHeaderBytes]
}

func smallFrame(kind frameKind, content []byte) *buffer.Buffer {
	frame, body := newFrame(kind, len(content))
	copy(body[:len(content)], content)
	return frame
}

// stampFrame ties a frame to its place.
func stampFrame(frame []byte, salt uint64, offset int64) {
	order.PutUint64(frame[8:], salt)
	order.PutUint32(frame, checksum(frame[:frameHeaderBytes+int(order.Uint32(frame[4:]))], offset))
}

func checksum(frame []byte, offset int64) uint32 {
	return crc32.Update(uint32(offset/disk.BlockBytes), castagnoli, frame[4:])
}

func saltOf(frame []byte) uint64 { return order.Uint64(frame[8:]) }

// parseFrame reads the frame that data starts with, if a good one is there.
func parseFrame(data []byte, salt uint64, offset int64) (kind frameKind, body []byte, ok bool) {
	if len(data) < frameHeaderBytes || saltOf(data) != salt {
		return 0, nil, false
	}
	end := frameHeaderBytes + int64(order.Uint32(data[4:]))
	if end > int64(len(data)) || checksum(data[:end], offset) != order.Uint32(data) {
		return 0, nil, false
	}
	return frameKind(data[16]), data[frameHeaderBytes:end], true
}

func (d *Draft) dataBytes() int {
	total := 0
	for _, part := range d.Parts {
		total += len(part)
	}
	return total
}

func (d *Draft) appendTo(body []byte) []byte {
	body = order.AppendUint64(body, d.Term)
	body = append(body, d.Type)
	body = order.AppendUint32(body, uint32(d.dataBytes()))
	for _, part := range d.Parts {
		body = append(body, part...)
	}
	return body
}

// DecodeEntries reads entries as Range.Encoded has them. Their data stays in encoded.
func DecodeEntries(firstIndex uint64, encoded []byte) ([]Entry, error) {
	var entries []Entry
	for index := firstIndex; len(encoded) > 0; index++ {
		if len(encoded) < entryHeaderBytes {
			return nil, errMalformed
		}
		end := entryHeaderBytes + int64(order.Uint32(encoded[9:]))
		if end > int64(len(encoded)) {
			return nil, errMalformed
		}
		position := Position{Index: index, Term: order.Uint64(encoded)}
		entries = append(entries, Entry{position, encoded[8], encoded[entryHeaderBytes:end]})
		encoded = encoded[end:]
	}
	return entries, nil
}

func (v Vote) appendTo(body []byte) []byte {
	body = order.AppendUint64(body, v.CurrentTerm)
	body = order.AppendUint64(body, v.Term)
	return append(body, v.Candidate...)
}

func decodeVote(body []byte) (Vote, error) {
	if len(body) < voteHeaderBytes {
		return Vote{}, errMalformed
	}
	return Vote{order.Uint64(body), order.Uint64(body[8:]), string(body[voteHeaderBytes:])}, nil
}

func (o opening) encode() []byte {
	body := order.AppendUint32([]byte(magic), formatVersion)
	body = order.AppendUint64(body, o.sequence)
	body = order.AppendUint64(body, o.nextIndex)
	return o.vote.appendTo(body)
}

func decodeOpening(body []byte) (opening, error) {
	if len(body) < openingBytes || string(body[:len(magic)]) != magic {
		return opening{}, errMalformed
	}
	fields := body[len(magic):]
	if version := order.Uint32(fields); version != formatVersion {
		return opening{}, fmt.Errorf("format version %d, but this splav reads version %d", version, formatVersion)
	}
	vote, err := decodeVote(body[openingBytes:])
	return opening{order.Uint64(fields[4:]), order.Uint64(fields[12:]), vote}, err
}

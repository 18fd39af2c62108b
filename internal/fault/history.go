package fault

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// Topic is one life of a topic's name.
type Topic struct {
	// Bulky topics get batches that are large enough to be written only once.
	Bulky      bool
	Name       string
	ID         [16]byte
	Partitions int32
	// Retention is zero if records never expire.
	Retention time.Duration
	// TombstoneRetention is zero unless the topic is compacted.
	TombstoneRetention time.Duration
	// Trimmed says that one task deletes its records, and notes that in trims.
	Trimmed bool
	trims   []trim
}

// shrinks says whether the start of the topic's logs may move.
func (t *Topic) shrinks() bool { return t.Retention > 0 || t.Trimmed }

func (t *Topic) isCompacted() bool { return t.TombstoneRetention > 0 }

// Partition is comparable, and tells a topic from an earlier one of its name.
type Partition struct {
	Topic *Topic
	Index int32
}

func (p Partition) String() string { return fmt.Sprintf("%s-%d", p.Topic.Name, p.Index) }

// Span is when a request was sent and answered, since the trial began.
type Span struct{ Begin, End time.Duration }

// Outcome is what a client was told.
type Outcome uint8

// An Unknown request may take effect at any later time.
const (
	Unknown Outcome = iota
	Acknowledged
	Refused
)

// Content identifies a record. No two writes have the same ID.
type Content struct {
	ID, Key   string
	Checksum  uint32 // of the value
	Tombstone bool
}

// Write is one record given to a producer.
type Write struct {
	Partition
	Content
	Span
	Outcome Outcome
	Offset  int64 // if acknowledged
	// Producer is set if it promises to store its records in the order of their Number.
	Producer string
	Number   int
	// MayRepeat says that the producer retries without idempotence.
	MayRepeat bool
}

// Record is one record as a reader got it.
type Record struct {
	Content
	Offset int64
	Epoch  int32
	At     time.Duration
}

// Reader is someone who reads a partition from its start.
type Reader struct {
	Partition
	Name string
	// Rereads allows going back, as a group does after a rebalance.
	Rereads bool
	// FinishedAt is set for a reading of the whole log, after the last write.
	FinishedAt time.Duration
}

// Quantity is a number that a leader reports about its partition.
type Quantity string

// A HighWatermark may be stale, as it can come from a deposed leader. The others may not.
const (
	LatestOffset  Quantity = "latest offset"
	LogStart      Quantity = "log start"
	LeaderEpoch   Quantity = "leader epoch"
	HighWatermark Quantity = "high watermark"
)

// Report is a node's answer about a Quantity.
type Report struct {
	Partition
	Span
	Node     int32
	Quantity Quantity
	Value    int64
	Epoch    int32 // in which a HighWatermark was given
}

// Position is where a group keeps one committed offset.
type Position struct {
	Group string
	Partition
}

// Commit is one attempt to commit an offset. Its Token, sent as the metadata, is unique.
type Commit struct {
	Position
	Span
	Outcome Outcome
	Token   string
	Offset  int64
}

// Lookup is an answer to OffsetFetch. Its Offset is negative if there was none.
type Lookup struct {
	Position
	Span
	Node   int32
	Token  string
	Offset int64
}

// History is all that clients asked and were told. It is safe for concurrent use.
type History struct {
	mu       sync.Mutex
	writes   []Write
	readings map[Reader][]Record
	reports  []Report
	commits  []Commit
	lookups  []Lookup

	acknowledgedEnds map[Partition]int64
}

// NewHistory returns an empty History.
func NewHistory() *History {
	return &History{readings: map[Reader][]Record{}, acknowledgedEnds: map[Partition]int64{}}
}

// AddWrite records a write once its outcome is known, or never will be.
func (h *History) AddWrite(w Write) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.writes = append(h.writes, w)
	if w.Outcome == Acknowledged {
		h.acknowledgedEnds[w.Partition] = max(h.acknowledgedEnds[w.Partition], w.Offset+1)
	}
}

// AddRecords continues a reader's reading. With no records, it notes that there was one.
func (h *History) AddRecords(reader Reader, records ...Record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.readings[reader] = append(h.readings[reader], records...)
}

// AddReport records an answer about offsets.
func (h *History) AddReport(r Report) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reports = append(h.reports, r)
}

// AddCommit records an attempt to commit.
func (h *History) AddCommit(c Commit) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.commits = append(h.commits, c)
}

// AddLookup records an answer to OffsetFetch.
func (h *History) AddLookup(l Lookup) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lookups = append(h.lookups, l)
}

// HasReadAll says whether a reader has come to the last acknowledged record.
func (h *History) HasReadAll(reader Reader) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	last := h.acknowledgedEnds[reader.Partition] - 1
	return last < 0 || slices.ContainsFunc(h.readings[reader], func(r Record) bool { return r.Offset >= last })
}

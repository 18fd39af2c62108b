package queue

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/partition"
	"splav/protocol"
)

const (
	// A read takes windowBytes where more jobs follow, and glanceBytes for one on its own.
	windowBytes = 256 << 10
	glanceBytes = 8 << 10
	// idleReaderMs is how long unused windows are kept.
	idleReaderMs = 1000
)

// reader keeps the last stretches of the log that it read. They never change, so
// their batches can be handed out.
type reader struct {
	partition *partition.Partition
	committed bool
	windows   [2]*window // the latest first
	usedMs    int64
}

// window is all the batches from an offset up to the end of its last one.
type window struct {
	first   int64
	batches []protocol.Batch
	aborted []partition.Aborted
}

func (r *reader) holds() bool { return r.windows[0] != nil }
func (r *reader) drop()       { clear(r.windows[:]) }

// windowAt has no batch from offset on only if the log has none.
func (r *reader) windowAt(offset int64, maxBytes int, nowMs int64) (*window, error) {
	r.usedMs = nowMs
	for _, w := range r.windows {
		if w != nil && w.first <= offset && len(w.from(offset)) > 0 {
			return w, nil
		}
	}
	w := &window{first: offset}
	records, err := r.open(w, maxBytes)
	if err != nil || records == nil {
		return w, err
	}
	content := bytes.NewBuffer(make([]byte, 0, records.Len()+bytes.MinRead))
	_, err = records.WriteTo(content)
	err = errors.Join(err, records.Close())
	for rest := content.Bytes(); len(rest) > 0 && err == nil; {
		var batch protocol.Batch
		batch, rest, err = protocol.NextBatch(rest)
		w.batches = append(w.batches, batch)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: reading jobs of %s: %s", kerr.KafkaStorageError, r.partition, *protocol.ErrorMessage(err))
	}
	r.windows = [2]*window{w, r.windows[0]}
	return w, nil
}

func (r *reader) open(w *window, maxBytes int) (records protocol.Records, err error) {
	for offset := w.first; ; {
		if r.committed {
			records, w.aborted, _, err = r.partition.ReadCommitted(offset, maxBytes, true)
		} else {
			records, _, err = r.partition.Read(offset, maxBytes, true)
		}
		if !errors.Is(err, kerr.OffsetOutOfRange) {
			return records, err
		}
		bounds, err := r.partition.Offsets()
		if err != nil || offset >= bounds.End {
			return nil, err
		}
		offset = max(offset, bounds.Start)
	}
}

// from returns the batches that end at or after offset.
func (w *window) from(offset int64) []protocol.Batch {
	return w.batches[sort.Search(len(w.batches), func(i int) bool { return w.batches[i].LastOffset() >= offset }):]
}

func (w *window) isAborted(batch protocol.Batch) bool {
	return batch.IsTransactional() && slices.ContainsFunc(w.aborted, func(a partition.Aborted) bool {
		return a.ProducerID == batch.ProducerID() && a.FirstOffset <= batch.BaseOffset() && batch.BaseOffset() <= a.LastOffset
	})
}

// batchAt returns the batch that spans an offset, or nil.
func (r *reader) batchAt(offset int64, maxBytes int, nowMs int64) (protocol.Batch, error) {
	w, err := r.windowAt(offset, maxBytes, nowMs)
	if err != nil {
		return nil, err
	}
	if batches := w.from(offset); len(batches) > 0 && batches[0].BaseOffset() <= offset && !batches[0].IsControl() {
		return batches[0], nil
	}
	return nil, nil
}

var errEnough = errors.New("enough")

// records visits the records that a partition has at some offsets, which are in
// order, until visit returns false. A record is valid only during the call.
func records(p *partition.Partition, offsets []int64, visit func(*protocol.Record) bool) error {
	r := reader{partition: p}
	for len(offsets) > 0 {
		batch, err := r.batchAt(offsets[0], min(len(offsets)*glanceBytes, windowBytes), 0)
		if err != nil {
			return err
		}
		if batch == nil {
			offsets = offsets[1:]
			continue
		}
		err = batch.Records(func(record protocol.Record) error {
			if _, wanted := slices.BinarySearch(offsets, record.Offset); wanted && !visit(&record) {
				return errEnough
			}
			return nil
		})
		if errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
		after, _ := slices.BinarySearch(offsets, batch.LastOffset()+1)
		offsets = offsets[after:]
	}
	return nil
}

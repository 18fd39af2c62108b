package lag

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"splav/group/lag/lagpb"
	"splav/partition"
	"splav/protocol"
)

// maxMarkers is how many transaction markers in a row are looked past.
const maxMarkers = 64

func (m *Meter) answer(ctx context.Context, encoded []byte) ([]byte, error) {
	var request lagpb.Request
	if err := proto.Unmarshal(encoded, &request); err != nil {
		return nil, err
	}
	var response lagpb.Response
	image := m.cluster.Image()
	for _, position := range request.Positions {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		var id [16]byte
		copy(id[:], position.TopicId)
		extent := new(lagpb.Extent)
		if p, err := m.cluster.Local(image.TopicByID(id), position.Partition); err == nil {
			extent = m.extentOf(p, position.Offset, !request.RecordsOnly)
		}
		response.Extents = append(response.Extents, extent)
	}
	return proto.Marshal(&response)
}

func (m *Meter) extentOf(p *partition.Partition, offset int64, withTime bool) *lagpb.Extent {
	bounds, err := p.Offsets()
	if err != nil {
		return new(lagpb.Extent)
	}
	extent := &lagpb.Extent{Known: true, Start: bounds.Start, End: bounds.End}
	offset = max(offset, bounds.Start)
	asked := place{p.ID(), offset}
	var remembered bool
	if extent.TimestampMs, remembered = m.times.find(asked); remembered || !withTime {
		return extent
	}
	for i := 0; i < maxMarkers && offset < bounds.End; i++ {
		header, err := headerAt(p, offset)
		if err != nil {
			return new(lagpb.Extent)
		}
		if len(header) < protocol.BatchHeaderBytes {
			break
		}
		if !header.IsControl() {
			extent.TimestampMs = header.MaxTimestamp()
			// Compaction may yet remove the batch.
			if !p.Config().Compact {
				m.times.remember(asked, extent.TimestampMs)
			}
			break
		}
		offset = header.LastOffset() + 1
	}
	return extent
}

// headerAt returns the header of the batch that holds offset, or of the next.
func headerAt(p *partition.Partition, offset int64) (protocol.Batch, error) {
	records, _, err := p.Read(offset, 1, true)
	if records == nil {
		return nil, err
	}
	defer records.Close()
	var header headerWriter
	if _, err = records.WriteTo(&header); errors.Is(err, errHeaderRead) {
		err = nil
	}
	return protocol.Batch(header), err
}

var errHeaderRead = errors.New("the rest of the batch is not needed")

type headerWriter []byte

func (h *headerWriter) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), protocol.BatchHeaderBytes-len(*h))]...)
	if len(*h) == protocol.BatchHeaderBytes {
		return 0, errHeaderRead
	}
	return len(p), nil
}

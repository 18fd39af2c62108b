package lag

import (
	"context"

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
			extent = extentOf(p, position.Offset)
		}
		response.Extents = append(response.Extents, extent)
	}
	return proto.Marshal(&response)
}

func extentOf(p *partition.Partition, offset int64) *lagpb.Extent {
	bounds, err := p.Offsets()
	if err != nil {
		return new(lagpb.Extent)
	}
	extent := &lagpb.Extent{Known: true, Start: bounds.Start, End: bounds.End}
	offset = max(offset, bounds.Start)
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
	_, err = records.WriteTo(&header)
	return protocol.Batch(header), err
}

type headerWriter []byte

func (h *headerWriter) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), protocol.BatchHeaderBytes-len(*h))]...)
	return len(p), nil
}

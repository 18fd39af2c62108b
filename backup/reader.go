package backup

import (
	"errors"
	"fmt"
	"io"
	"time"

	"splav/backup/backuppb"
	"splav/partition"
	"splav/partition/partitionpb"
)

// Summary describes a backup.
type Summary struct {
	ClusterID string    `json:"cluster_id"`
	Taken     time.Time `json:"taken"`
	// Topics and Partitions leave the internal ones out.
	Topics     int   `json:"topics"`
	Partitions int   `json:"partitions"`
	Bytes      int64 `json:"bytes"`
	// HeaderBytes is how much of the backup Check needs.
	HeaderBytes int64 `json:"-"`
}

// reader checks that a backup has all of every partition, once and in order.
type reader struct {
	frames      frameReader
	header      *backuppb.Header
	headerBytes int64
	// due has the next offset of each partition that is not complete.
	due  map[partition.ID]int64
	gone [][]byte
}

func newReader(from io.Reader) (*reader, error) {
	r := &reader{frames: frameReader{from: from}, due: map[partition.ID]int64{}}
	if err := r.frames.open(); err != nil {
		return nil, err
	}
	first, err := r.frames.read()
	if err != nil {
		return nil, err
	}
	if r.header, r.headerBytes = first.GetHeader(), r.frames.bytes; r.header.GetCatalog() == nil {
		return nil, damaged("has no header")
	}
	for _, topic := range r.header.Catalog.Topics {
		for index := range topic.Partitions {
			r.due[idOf(&partitionpb.Copy{TopicId: topic.Id, Index: int32(index)})] = 0
		}
	}
	return r, nil
}

func idOf(c *partitionpb.Copy) (id partition.ID) {
	copy(id.Topic[:], c.GetTopicId())
	id.Index = c.GetIndex()
	return id
}

// each returns nil only after the whole of a sound backup.
func (r *reader) each(visit func(*partitionpb.Transit) error) error {
	for {
		frame, err := r.frames.read()
		if err != nil {
			return err
		}
		switch kind := frame.Kind.(type) {
		case *backuppb.Frame_Records:
			if err = r.follow(kind.Records); err == nil {
				err = visit(kind.Records)
			}
		case *backuppb.Frame_Gone:
			r.forget(kind.Gone)
		case *backuppb.Frame_Failure:
			err = fmt.Errorf("the backup is incomplete: %s", kind.Failure)
		case *backuppb.Frame_End:
			return r.end()
		default:
			err = damaged("has a frame of an unknown kind")
		}
		if err != nil {
			return err
		}
	}
}

func (r *reader) follow(records *partitionpb.Transit) error {
	for _, i := range records.Imports {
		if offset, open := r.due[idOf(i.Copy)]; !open || offset != i.From {
			return damaged("has records out of place")
		}
		r.due[idOf(i.Copy)] = i.End
	}
	for _, adoption := range records.Adoptions {
		if offset, open := r.due[idOf(adoption.Copy)]; !open || offset != adoption.Snapshot.GetEnd() {
			return damaged("lacks records of a partition")
		}
		delete(r.due, idOf(adoption.Copy))
	}
	if err := partition.CheckFill(records); err != nil {
		return damaged("has a partition that cannot be loaded: %v", err)
	}
	return nil
}

func (r *reader) forget(topic []byte) {
	r.gone = append(r.gone, topic)
	gone := idOf(&partitionpb.Copy{TopicId: topic}).Topic
	for id := range r.due {
		if id.Topic == gone {
			delete(r.due, id)
		}
	}
}

func (r *reader) end() error {
	if len(r.due) > 0 {
		return damaged("lacks %d partitions", len(r.due))
	}
	switch _, err := r.frames.take(1); {
	case err == nil:
		return damaged("goes on after its end")
	case !errors.Is(err, errTruncated):
		return err
	}
	return nil
}

func (r *reader) summary() Summary {
	s := Summary{ClusterID: r.header.Catalog.ClusterId, Taken: time.UnixMilli(r.header.TakenMs).UTC(), Bytes: r.frames.bytes, HeaderBytes: r.headerBytes}
	gone := map[string]bool{}
	for _, id := range r.gone {
		gone[string(id)] = true
	}
	for _, topic := range r.header.Catalog.Topics {
		if !topic.Internal && !gone[string(topic.Id)] {
			s.Topics, s.Partitions = s.Topics+1, s.Partitions+len(topic.Partitions)
		}
	}
	return s
}

// Verify reads a backup to its end, and fails unless it is whole and sound.
func Verify(from io.Reader) (Summary, error) {
	r, err := newReader(from)
	if err == nil {
		err = r.each(func(*partitionpb.Transit) error { return nil })
	}
	if err != nil {
		return Summary{}, err
	}
	return r.summary(), nil
}

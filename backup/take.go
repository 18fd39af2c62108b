package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"splav/backup/backuppb"
	"splav/log"
	"splav/partition"
	"splav/partition/partitionpb"
)

// Take writes a backup. If it fails after it has begun to write, the stream says why
// as well, and started is true.
func (s Service) Take(ctx context.Context, to io.Writer) (started bool, err error) {
	c, release := s.holdNodes(ctx)
	defer release()
	if err := persist(ctx, func() error { return c.pin(ctx) }); err != nil {
		return false, err
	}
	w := &copier{cut: c, frames: frameWriter{to: to}, gone: map[[16]byte]bool{}}
	if err = w.copyAll(ctx); err != nil && w.frames.began {
		// If this fails too, the missing end tells the reader.
		_ = w.frames.write(&backuppb.Frame{Kind: &backuppb.Frame_Failure{Failure: strings.ToValidUTF8(err.Error(), "?")}})
	}
	return w.frames.began, err
}

// copier writes out what a cut has pinned.
type copier struct {
	*cut
	frames frameWriter
	gone   map[[16]byte]bool
}

func (w *copier) header() *backuppb.Header {
	epochs := map[[16]byte][]int32{}
	for _, partitions := range w.byReplica {
		for _, p := range partitions {
			if epochs[p.Topic] == nil {
				epochs[p.Topic] = make([]int32, len(p.topic.Partitions))
			}
			epochs[p.Topic][p.Index] = p.snapshot.LeaderEpoch
			w.gone[p.Topic] = w.image.TopicByID(p.Topic) == nil
		}
	}
	return &backuppb.Header{TakenMs: w.taken.UnixMilli(), Catalog: w.Cluster.Catalog(w.image, epochs)}
}

func (w *copier) copyAll(ctx context.Context) error {
	if err := w.frames.write(&backuppb.Frame{Kind: &backuppb.Frame_Header{Header: w.header()}}); err != nil {
		return err
	}
	for replica, waiting := range w.byReplica {
		var round []*pinned
		for len(round)+len(waiting) > 0 {
			more := min(partition.MaxTransitPartitions-len(round), len(waiting))
			round, waiting = append(round, waiting[:more]...), waiting[more:]
			if err := w.copySome(ctx, replica, round); err != nil {
				return err
			}
			round = slices.DeleteFunc(round, func(p *pinned) bool { return p.snapshot == nil || w.gone[p.Topic] })
		}
	}
	return w.frames.write(&backuppb.Frame{Kind: &backuppb.Frame_End{End: &backuppb.End{}}})
}

// copySome writes one frame, and takes the snapshots from the partitions that it completes.
func (w *copier) copySome(ctx context.Context, from partition.Replica, partitions []*pinned) error {
	var answers []*partitionpb.TransitReply_Exported
	err := persist(ctx, func() (err error) {
		if partitions, err = w.withoutDeleted(partitions); err != nil || len(partitions) == 0 {
			answers = nil
			return err
		}
		answers, err = w.Store.ReadPinned(ctx, from, w.hold, cursors(partitions))
		if failed := slices.IndexFunc(answers, func(a *partitionpb.TransitReply_Exported) bool { return a.Failure != "" }); failed >= 0 {
			return fmt.Errorf("reading %s-%d: %s", partitions[failed].topic.Name, partitions[failed].Index, answers[failed].Failure)
		}
		return err
	})
	if err != nil {
		return err
	}
	records, room := new(partitionpb.Transit), partition.MaxTransitBytes
	for i := 0; i < len(answers) && room > 0; i++ {
		p := partitions[i]
		id := &partitionpb.Copy{TopicId: p.Topic[:], Index: p.Index}
		if from := p.Offset; from < p.snapshot.End {
			if p.Offset, err = w.reach(p, answers[i].Transfer); err != nil {
				return fmt.Errorf("reading %s-%d: %w", p.topic.Name, p.Index, err)
			}
			records.Imports = append(records.Imports, &partitionpb.Import{Copy: id, From: from, End: p.Offset, Transfer: answers[i].Transfer})
		}
		if p.Offset == p.snapshot.End {
			records.Adoptions = append(records.Adoptions, &partitionpb.Adoption{Copy: id, Snapshot: p.snapshot})
			room, p.snapshot = room-len(p.snapshot.State), nil
		}
	}
	return w.frames.write(&backuppb.Frame{Kind: &backuppb.Frame_Records{Records: records}})
}

func (w *copier) reach(p *pinned, encoded []byte) (int64, error) {
	transfer, err := log.DecodeTransfer(encoded)
	if err != nil {
		return 0, err
	}
	// Records that someone deletes meanwhile may be missed, but not jobs that were due at the cut.
	if transfer.From > max(p.Offset, p.snapshot.Start) {
		if config, err := w.Cluster.Settings().Topic(p.topic.Configs); err != nil || config.Queue {
			return 0, errors.New("jobs were removed by a node that came up during the backup")
		}
	}
	return transfer.Reach(p.Offset, p.snapshot.End)
}

// withoutDeleted tells the reader of each topic that has been deleted since the cut.
func (w *copier) withoutDeleted(partitions []*pinned) (left []*pinned, err error) {
	image := w.Cluster.Image()
	for _, p := range partitions {
		if !w.gone[p.Topic] && image.TopicByID(p.Topic) == nil {
			if err := w.frames.write(&backuppb.Frame{Kind: &backuppb.Frame_Gone{Gone: p.Topic[:]}}); err != nil {
				return partitions, err
			}
			w.gone[p.Topic] = true
		}
		if !w.gone[p.Topic] {
			left = append(left, p)
		}
	}
	return left, nil
}

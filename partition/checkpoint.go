package partition

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"splav/disk"
	"splav/log"
	"splav/partition/partitionpb"
)

const manifestVersion = 1

// capture is what there is to do once a checkpoint is durable.
type capture struct {
	ends        map[*Partition]int64
	marked      []doom
	hadProgress bool
}

// Checkpoint encodes only the partitions that changed. Protobuf messages merge when
// joined, so the manifest is its header and each partition's last encoding in a row.
func (m *machine) Checkpoint() (persist func() ([]byte, error)) {
	t := m.table.Load()
	m.captured = &capture{ends: map[*Partition]int64{}, marked: m.trash.dooms(), hadProgress: len(m.progress.logs) > 0}
	m.progress = newProgress(m.commands)

	header, err := proto.Marshal(&partitionpb.Manifest{
		FormatVersion: manifestVersion, Commands: m.commands, Reconciles: t.reconciles, MetadataVersion: t.metadataVersion,
	})
	parts := append(make([][]byte, 0, 1+len(t.sorted)), header)
	var unsynced syncSet
	for _, p := range t.sorted {
		if err == nil && p.changed.Swap(false) {
			m.captured.ends[p] = p.stable.Load()
			p.saved, err = p.encode(unsynced.add(p.log, p.logNumber))
		}
		parts = append(parts, p.saved)
	}
	return func() ([]byte, error) {
		if err != nil {
			return nil, err
		}
		if err := unsynced.sync(m.fs); err != nil {
			return nil, err
		}
		return slices.Concat(parts...), nil
	}
}

func (p *Partition) encode(files *partitionpb.LogCopy) ([]byte, error) {
	state, err := p.state(files)
	if err != nil {
		return nil, err
	}
	return proto.Marshal(&partitionpb.Manifest{Partitions: []*partitionpb.PartitionState{state}})
}

func (p *Partition) state(files *partitionpb.LogCopy) (*partitionpb.PartitionState, error) {
	jobs, err := p.Jobs().Save()
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	state := &partitionpb.PartitionState{
		Definition: p.definition(), Sealed: p.sealed, Adopted: p.adopted, End: p.end, ClockMs: p.clockMs,
		Epochs: p.epochs.save(), Producers: p.producers.save(), Log: files, Jobs: jobs,
	}
	p.mu.Unlock()
	return state, nil
}

// Checkpointed lets compaction go further, and removes what only an older manifest needed.
func (m *machine) Checkpointed() {
	c := m.captured
	m.captured = nil
	for p, end := range c.ends {
		p.durableEnd.Store(end)
	}
	var err error
	if c.hadProgress {
		err = m.removeProgress()
	}
	if err == nil {
		err = m.trash.unmark(c.marked)
	}
	if err != nil {
		m.logger.Warn("could not remove files that are no longer needed", "dir", m.dir, "error", err)
	}
}

// syncSet gathers logs, to make them durable in one go.
type syncSet struct {
	logs   []*log.Log
	states []log.State
	names  []string
}

// add returns a description of the log that holds once sync has succeeded.
func (s *syncSet) add(l *log.Log, number uint32) *partitionpb.LogCopy {
	state, names := l.Checkpoint()
	s.logs, s.states, s.names = append(s.logs, l), append(s.states, state), append(s.names, names...)
	return &partitionpb.LogCopy{Number: number, State: state.Encode()}
}

func (s *syncSet) sync(fs disk.FS) error {
	slices.Sort(s.names)
	if err := fs.SyncAll(slices.Compact(s.names)); err != nil {
		return err
	}
	for i, l := range s.logs {
		l.Synced(s.states[i])
	}
	return nil
}

func decodeManifest(encoded []byte) (*partitionpb.Manifest, error) {
	manifest := new(partitionpb.Manifest)
	if err := proto.Unmarshal(encoded, manifest); err != nil {
		return nil, fmt.Errorf("%w: a shard's manifest: %w", disk.ErrDamaged, err)
	}
	if len(encoded) > 0 && manifest.FormatVersion != manifestVersion {
		return nil, fmt.Errorf("%w: a shard's manifest has version %d, this release of splav reads %d",
			disk.ErrVersion, manifest.FormatVersion, manifestVersion)
	}
	return manifest, nil
}

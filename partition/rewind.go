package partition

import (
	"fmt"
	"log/slog"
	"time"

	"splav/disk"
	"splav/partition/partitionpb"
)

// Rewind prepares a stopped shard for losing committed commands. Its files may be
// ahead of its manifest, trusting those commands to come: Apply would take what a
// catch-up pulled for the new batches at those offsets, and a deletion by retention
// would cover them.
func Rewind(fs disk.FS, dir string, manifest []byte) error {
	m := newMachine(newEnvironment(fs, slog.New(slog.DiscardHandler), nil), &Shard{}, dir)
	defer m.stop()
	if err := m.Recover(manifest); err != nil {
		return err
	}
	earlier := m.progress.logs
	m.progress = newProgress(m.commands)
	for _, p := range m.table.Load().sorted {
		if m.isAhead(p) {
			copied, err := m.copyToEnd(p)
			if err != nil {
				return fmt.Errorf("rewind %s: %w", p, err)
			}
			m.progress.logs[p.id] = copied
		} else if pulled := earlier[p.id]; pulled != nil && pulled.Definition.GetStay() == p.stay {
			m.progress.logs[p.id] = pulled
		}
	}
	if len(earlier)+len(m.progress.logs) == 0 {
		return nil
	}
	return m.saveProgress()
}

// isAhead includes an empty log with files, which may say that later offsets are deleted.
func (m *machine) isAhead(p *Partition) bool {
	if p.log.End() > p.end || p.log.Start() < p.log.End() {
		return p.log.End() > p.end
	}
	names, _ := m.fs.List(p.log.Dir())
	return len(names) > 0
}

// copyToEnd makes a durable log that ends where the partition does.
func (m *machine) copyToEnd(p *Partition) (*partitionpb.Progress_Pulled, error) {
	saved, number := p.definition(), p.logNumber+1
	copied, err := m.openLog(saved, &partitionpb.LogCopy{Number: number})
	if err != nil {
		return nil, err
	}
	defer copied.Close()
	for copied.End() < p.end {
		transfer, err := p.log.Export(copied.End(), maxPullBytes)
		if err == nil {
			err = copied.Import(transfer, p.end, time.Now())
		}
		if err != nil {
			return nil, err
		}
	}
	var unsynced syncSet
	files := unsynced.add(copied, number)
	return &partitionpb.Progress_Pulled{Definition: saved, Log: files}, unsynced.sync(m.fs)
}

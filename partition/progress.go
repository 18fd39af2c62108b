package partition

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	"splav/disk"
	"splav/partition/partitionpb"
)

const progressVersion = 1

// progress keeps what an interrupted catch-up has pulled.
//
// The replica goes back to its old manifest, but takes these logs in place of the
// manifest's. They hold committed batches, the very ones that applying would
// write, so a log may run ahead of its partition: Apply skips what is there, and
// the next catch-up goes on from its end. The next manifest takes them over.
type progress struct {
	logs map[ID]*partitionpb.Progress_Pulled
	// commands identifies the manifest that the logs improve on.
	commands uint64
}

func newProgress(commands uint64) progress {
	return progress{logs: map[ID]*partitionpb.Progress_Pulled{}, commands: commands}
}

// filesOf is nil unless something was pulled for this very stay.
func (p progress) filesOf(d *partitionpb.Definition) *partitionpb.LogCopy {
	if pulled := p.logs[loadID(d.GetId())]; pulled.GetDefinition().GetStay() == d.GetStay() {
		return pulled.GetLog()
	}
	return nil
}

func (m *machine) loadProgress(commands uint64) error {
	m.progress = newProgress(commands)
	body, err := disk.ReadRecord(m.fs, filepath.Join(m.dir, progressName), progressVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var saved partitionpb.Progress
	if err := proto.Unmarshal(body, &saved); err != nil {
		return fmt.Errorf("%w: %s in %s: %w", disk.ErrDamaged, progressName, m.dir, err)
	}
	for _, pulled := range saved.Logs {
		if id := loadID(pulled.GetDefinition().GetId()); saved.Commands == commands && !m.trash.holds(pulled.GetDefinition()) {
			m.progress.logs[id] = pulled
		}
	}
	return nil
}

func (m *machine) saveProgress() error {
	body, err := proto.Marshal(&partitionpb.Progress{Commands: m.progress.commands, Logs: slices.Collect(maps.Values(m.progress.logs))})
	if err != nil {
		return err
	}
	return disk.WriteRecord(m.fs, filepath.Join(m.dir, progressName), progressVersion, body)
}

func (m *machine) removeProgress() error {
	return errors.Join(m.fs.Remove(filepath.Join(m.dir, progressName)), m.fs.SyncDir(m.dir))
}

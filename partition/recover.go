package partition

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"splav/disk"
	"splav/log"
	"splav/partition/partitionpb"
	"splav/queue/ledger"
)

// Recover retires every Partition and makes new ones from the manifest.
func (m *machine) Recover(encoded []byte) error {
	m.stop()
	manifest, err := decodeManifest(encoded)
	if err != nil {
		return err
	}
	// After a kill, the markers and the progress that we go by may not be durable yet.
	if err := errors.Join(disk.MakeDir(m.fs, m.dir), m.fs.SyncDir(m.dir)); err != nil {
		return err
	}
	names, err := m.fs.List(m.dir)
	if err != nil {
		return err
	}
	m.trash.load(names)
	m.commands = manifest.Commands
	if err := m.loadProgress(manifest.Commands); err != nil {
		return err
	}

	next := newTable()
	next.metadataVersion, next.reconciles = manifest.MetadataVersion, manifest.Reconciles
	for _, state := range manifest.Partitions {
		if m.trash.holds(state.GetDefinition()) {
			continue
		}
		p, err := m.openPartition(state)
		if err != nil {
			next.sort()
			next.close()
			return err
		}
		next.put(p)
	}
	m.publish(next)
	nudge(m.damaged)
	nudge(m.untidy)
	return m.sweep(names)
}

// stop returns when nothing changes the shard's files any more.
func (m *machine) stop() {
	m.table.Load().close()
	_ = m.trash.empty() // the sweep tries again, and reports
	m.touched, m.captured = nil, nil
}

func (t *table) close() {
	for _, p := range t.sorted {
		p.retire(errRecovered)
		p.log.Close()
	}
}

// openPartition opens a partition of the manifest, or a new one if state has no log.
func (m *machine) openPartition(state *partitionpb.PartitionState) (*Partition, error) {
	p, err := m.loadPartition(state)
	if err != nil {
		return nil, err
	}
	files := state.Log
	if pulled := m.progress.filesOf(state.GetDefinition()); pulled != nil {
		files = pulled
	}
	p.logNumber = files.GetNumber()
	p.log, err = m.openLog(state.GetDefinition(), files)
	return p, err
}

// loadPartition makes all of a partition but its log.
func (m *machine) loadPartition(state *partitionpb.PartitionState) (*Partition, error) {
	d := state.GetDefinition()
	p := &Partition{
		shard: m.shard, id: loadID(d.GetId()), topicName: d.GetTopicName(), baseEpoch: d.GetBaseEpoch(),
		end: state.End, clockMs: state.ClockMs, epochs: loadEpochs(state.Epochs),
		residence: residence{stay: d.GetStay(), arriving: d.GetArriving(), sealed: state.Sealed, adopted: state.Adopted, since: time.Now()},
	}
	p.leaving.Store(d.GetLeaving())
	p.config.Store(loadConfig(d.GetConfig()))
	p.changed.Store(true)
	if err := p.producers.load(state.Producers); err != nil {
		return nil, fmt.Errorf("%w: the manifest of %s: %w", disk.ErrDamaged, p, err)
	}
	jobs, err := ledger.Load(state.Jobs)
	if err != nil {
		return nil, fmt.Errorf("the manifest of %s: %w", p, err)
	}
	p.jobs.Store(jobs)
	p.publishStable()
	p.durableEnd.Store(p.stable.Load())
	return p, nil
}

// openLog starts an empty log if files has no state.
func (m *machine) openLog(d *partitionpb.Definition, files *partitionpb.LogCopy) (*log.Log, error) {
	dir, config := filepath.Join(m.dir, logDirName(d, files.GetNumber())), logConfig(loadConfig(d.GetConfig()))
	if len(files.GetState()) == 0 {
		return m.logs.Stage(dir, 0, config)
	}
	state, err := log.DecodeState(files.GetState())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return m.logs.Open(dir, state, config)
}

// sweep removes what the recovered state has no use for: logs that were deleted or
// replaced, and those of partitions that the replay will create again.
func (m *machine) sweep(names []string) error {
	keep := map[string]bool{progressName: len(m.progress.logs) > 0}
	for _, d := range m.trash.dooms() {
		keep[markerName(d)] = true
	}
	for _, pulled := range m.progress.logs {
		keep[logDirName(pulled.Definition, pulled.Log.GetNumber())] = true
	}
	for _, p := range m.table.Load().sorted {
		keep[filepath.Base(p.log.Dir())] = true
	}
	garbage := slices.DeleteFunc(names, func(name string) bool { return keep[name] })
	if len(garbage) == 0 {
		return nil
	}
	if err := m.trash.sweep(garbage); err != nil {
		return err
	}
	// A name may be used again, and its old files must not come back after a power cut.
	return m.fs.SyncDir(m.dir)
}

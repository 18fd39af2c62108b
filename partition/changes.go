package partition

import (
	"splav/log"
	"splav/partition/partitionpb"
)

func (m *machine) reconcile(r *partitionpb.Reconcile) error {
	next := m.table.Load().clone()
	next.metadataVersion = r.GetMetadataVersion()
	next.reconciles++
	defer m.publish(next) // also after an error, for Recover to close the new logs

	deleted := map[[16]byte]bool{}
	for _, topic := range r.GetDeletedTopicIds() {
		deleted[loadID(&partitionpb.PartitionID{TopicId: topic}).Topic] = true
	}
	if err := m.deleteTopics(next, deleted); err != nil {
		return err
	}
	for _, d := range r.GetDefine() {
		if err := m.define(next, d); err != nil {
			return err
		}
	}
	return nil
}

func (m *machine) publish(next *table) {
	next.sort()
	m.table.Store(next)
}

func (m *machine) define(next *table, d *partitionpb.Definition) error {
	id := loadID(d.GetId())
	if p := next.byID[id]; p != nil {
		config := loadConfig(d.GetConfig())
		p.config.Store(config)
		p.log.Configure(logConfig(config))
		p.changed.Store(true)
		return nil
	}
	if m.trash.holds(id.Topic) {
		return nil // a replay; the deletion follows
	}
	p, err := m.openPartition(&partitionpb.PartitionState{Definition: d})
	if err == nil {
		next.byID[id] = p
	}
	return err
}

func logConfig(c *Config) log.Config {
	return log.Config{SegmentBytes: c.SegmentBytes, SegmentAge: c.SegmentAge}
}

// deleteTopics takes the topics' partitions out of a table that is not yet published.
func (m *machine) deleteTopics(next *table, topics map[[16]byte]bool) error {
	var doomed []*Partition
	for id, p := range next.byID {
		if topics[id.Topic] {
			doomed = append(doomed, p)
		}
	}
	if len(doomed) == 0 {
		return nil
	}
	if err := m.trash.add(doomed); err != nil {
		return err
	}
	for _, p := range doomed {
		delete(next.byID, p.id)
	}
	nudge(m.untidy)
	return nil
}

func (m *machine) moveStarts(moves []*partitionpb.MoveStarts_Move) error {
	partitions := m.table.Load().byID
	for _, move := range moves {
		p := partitions[loadID(move.GetId())]
		if p == nil {
			continue
		}
		start := min(move.GetStart(), p.end)
		if err := p.log.AdvanceStart(start); err != nil {
			return err
		}
		p.Jobs().Trim(start)
		p.mu.Lock()
		p.epochs.trim(start)
		p.mu.Unlock()
		p.changed.Store(true)
		p.watchers.wake()
	}
	nudge(m.untidy)
	return nil
}

func (m *machine) expireProducers(cutoffMs int64) {
	for _, p := range m.table.Load().sorted {
		p.mu.Lock()
		if p.producers.anySilentSince(cutoffMs) {
			p.producers.expire(cutoffMs)
			p.changed.Store(true)
		}
		p.mu.Unlock()
	}
}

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
	if err := m.dismiss(next, next.displaced(r)); err != nil {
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
	if p := next.find(loadID(d.GetId())); p != nil {
		config := loadConfig(d.GetConfig())
		p.config.Store(config)
		p.log.Configure(logConfig(config))
		p.changed.Store(true)
		return m.resettle(next, p, d)
	}
	if m.trash.holds(d) {
		return nil // a replay; the deletion follows
	}
	p, err := m.openPartition(&partitionpb.PartitionState{Definition: d})
	if err == nil {
		next.put(p)
	}
	return err
}

func logConfig(c *Config) log.Config {
	return log.Config{SegmentBytes: c.SegmentBytes, SegmentAge: c.SegmentAge}
}

// deleteTopics takes the topics' partitions out of a fresh clone of the table.
func (m *machine) deleteTopics(next *table, topics map[[16]byte]bool) error {
	var doomed []*Partition
	for _, p := range m.table.Load().sorted {
		if topics[p.id.Topic] {
			doomed = append(doomed, p)
		}
	}
	if len(doomed) == 0 {
		return nil
	}
	if err := m.trash.add(doomed, errDeleted, func(p *Partition) doom { return wholeTopic(p.id.Topic) }); err != nil {
		return err
	}
	for _, p := range doomed {
		next.remove(p.id)
	}
	nudge(m.untidy)
	return nil
}

// refusal tells the proposer that a partition was sealed before its start could move.
func (t *table) refusal(starts *partitionpb.MoveStarts) []Result {
	for _, move := range starts.GetMoves() {
		if t.inTransit[loadID(move.GetId())] != nil {
			return []Result{refused(errMoving)}
		}
	}
	return nil
}

func (m *machine) moveStarts(moves []*partitionpb.MoveStarts_Move) error {
	partitions := m.table.Load().byID
	for _, move := range moves {
		p := partitions[loadID(move.GetId())]
		if p == nil {
			continue
		}
		start := min(move.GetStart(), p.end, p.removableBelow()) // a group may have started or been reset since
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

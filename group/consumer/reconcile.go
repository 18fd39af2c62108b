package consumer

import (
	"slices"

	"splav/coordinator"
)

func (g *Group) reconciled(m *member) bool {
	return m.progress == settled && m.epoch == g.assignmentEpoch
}

// reconcile takes m one move towards its target, given what it says it owns,
// and reports whether its assignment changed.
func (g *Group) reconcile(step *coordinator.Step, m *member, owned claim) (changed bool) {
	if m.progress == revoking && !owned.excludes(m.revoked) {
		return false
	}
	target := m.target
	if g.epoch > g.assignmentEpoch {
		// It need not wait for the assignor to drop what it no longer wants.
		target = slices.DeleteFunc(slices.Clone(target), func(p Partition) bool { return !m.subscription.includes(p.Topic) })
	}
	var assigned, revoked []holding
	for _, h := range m.assigned {
		if contains(target, h.Partition) {
			assigned = append(assigned, h)
		} else {
			revoked = append(revoked, h)
		}
	}
	epoch, next := m.epoch, revoking
	if len(revoked) == 0 || owned.excludes(revoked) {
		epoch, revoked = g.assignmentEpoch, nil
		assigned, next = g.grant(m, target)
	}

	changed = !slices.Equal(assigned, m.assigned)
	if !changed && epoch == m.epoch && next == m.progress {
		return false
	}
	// Were an epoch that changes nothing stored, each join would cost a record for every member.
	silent := !changed && m.progress == settled && next == settled && m.epoch > 0 && m.classic == nil
	if epoch != m.epoch {
		m.previousEpoch, m.epoch = m.epoch, epoch
	}
	if silent {
		return false
	}
	m.progress = next
	g.setHoldings(m, assigned, revoked)
	g.storeHoldings(step, m)
	g.stopRebalanceTimeout(m)
	if next == revoking {
		g.startRebalanceTimeout(step.Now, m)
	}
	return changed
}

// grant is the part of the target that nobody else owns.
func (g *Group) grant(m *member, target []Partition) ([]holding, progress) {
	var granted []holding
	next := settled
	for _, p := range target {
		if h, has := findHolding(m.assigned, p); has {
			granted = append(granted, h)
		} else if owner := g.owners[p]; owner == nil || owner == m {
			granted = append(granted, holding{p, g.assignmentEpoch})
		} else {
			next = awaiting
		}
	}
	return granted, next
}

// awaitsOthers tells whether another member still owns some of m's target.
func (g *Group) awaitsOthers(m *member) bool {
	return slices.ContainsFunc(m.target, func(p Partition) bool { return g.owners[p] != nil && g.owners[p] != m })
}

// mayBeAt tells whether the previous coordinator may have moved m to an epoch
// without a record. It had the same partitions in all such epochs.
func (g *Group) mayBeAt(m *member, epoch int32) bool {
	return 0 < m.storedEpoch && m.storedEpoch <= epoch && epoch <= g.assignmentEpoch
}

package fault

import (
	"errors"
	"syscall"
	"time"

	"splav/disk/crashfs"
)

// ailments are what is wrong with a machine's disk.
type ailments struct {
	perSync      time.Duration
	failure      error
	failingShare float64
	isFull       bool
	// changesLeft counts down to a power cut, if it is positive.
	changesLeft int
}

func (a ailments) mayFail() bool { return a.failure != nil || a.isFull }

func (s *simulation) afflict(node int32, change func(*machine)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(s.machines[node])
}

func (s *simulation) CutPowerAt(node int32, n int) {
	s.afflict(node, func(m *machine) { m.changesLeft = n })
}

func (s *simulation) SlowDisk(node int32, perSync time.Duration) {
	s.afflict(node, func(m *machine) { m.perSync = perSync })
}

func (s *simulation) FailDisk(node int32, err error, share float64) {
	s.afflict(node, func(m *machine) { m.failure, m.failingShare = err, share })
}

func (s *simulation) FillDisk(node int32, freeBytes int64) {
	s.afflict(node, func(m *machine) {
		m.isFull = true
		m.files.SetCapacity(m.files.UsedBytes() + freeBytes)
	})
}

func (s *simulation) healDisks() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for node, m := range s.machines {
		if m.changesLeft > 0 {
			s.kill(node, (*crashfs.FS).Reboot)
		}
		if m.mayFail() {
			m.failedUntil = time.Now()
		}
		m.ailments = ailments{}
		m.files.SetCapacity(capacityBytes)
	}
	close(s.healed)
	s.healed = make(chan struct{})
}

func (s *simulation) beforeDiskOperation(node int32, l *life, op crashfs.Op) error {
	if op.Kind == crashfs.Sync || op.Kind == crashfs.SyncDir {
		s.awaitSync(node, l)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.machines[node]
	if m.life != l {
		return crashfs.ErrCrashed
	}
	if op.Mutates() && m.changesLeft > 0 {
		if m.changesLeft--; m.changesLeft == 0 {
			s.journal.add(node, "the power fails at "+string(op.Kind)+" "+op.Name)
			s.kill(node, (*crashfs.FS).Reboot)
		}
	}
	if m.failure != nil && (op.Mutates() || errors.Is(m.failure, syscall.EIO)) && s.random.Float64() < m.failingShare {
		return m.failure
	}
	return nil
}

func (s *simulation) awaitSync(node int32, l *life) {
	s.mu.Lock()
	timer, healed := time.NewTimer(s.syncTime/2+upTo(s.random, s.syncTime)+s.machines[node].perSync), s.healed
	s.mu.Unlock()
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-healed:
	case <-l.killed:
	}
}

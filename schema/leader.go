package schema

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"splav/coordinator"
)

// writeTimeout is how long the leader waits for its records to be replicated.
const writeTimeout = 5 * time.Second

// leader answers requests while this node leads the topic's one partition.
type leader struct {
	runtime *coordinator.Runtime[*state]
	// desk is a lock. Only its holder changes the state, so it can read the state
	// between steps, and parse and compare schemas without holding up reads.
	desk chan struct{}
}

// answer is the leader's. One that is not Served comes from a node that does not lead.
type answer struct {
	Served bool
	// Doubtful says that a change may have been stored all the same.
	Doubtful bool
	Reply    Reply
	Error    *Error
}

func newLeader(topic coordinator.Topic, logger *slog.Logger) *leader {
	return &leader{coordinator.NewRuntime(topic, newState, writeTimeout, logger), make(chan struct{}, 1)}
}

func (op Op) needsDesk() bool {
	return slices.Contains([]Op{LookUp, Check, Register, DeleteVersion, DeleteSubject, SetConfig, SetMode}, op)
}

func (l *leader) answer(ctx context.Context, r Request) (a answer) {
	var seen *state
	err := l.runtime.DoCurrent(ctx, 0, func(s *state, _ *coordinator.Step) {
		if seen = s; !r.Op.needsDesk() {
			a.Reply, a.Error = s.read(r)
		}
	})
	if err != nil || !r.Op.needsDesk() {
		a.Served = err == nil
		return a
	}
	select {
	case l.desk <- struct{}{}:
		defer func() { <-l.desk }()
	case <-ctx.Done():
		return answer{}
	}
	var records []record
	if a.Reply, records, a.Error = seen.decide(ctx, r); a.Error != nil {
		records = nil
	}
	// Even without records: an answer may rest on an earlier write that has since failed.
	var current bool
	err = l.runtime.Do(ctx, 0, func(s *state, step *coordinator.Step) {
		if current = s == seen; current {
			s.apply(step, records)
		}
	})
	if err != nil || !current {
		return answer{Doubtful: current && len(records) > 0}
	}
	a.Served = true
	return a
}

func (s *state) apply(step *coordinator.Step, records []record) {
	for _, r := range records {
		if err := s.Replay(r.key, r.value); err != nil {
			panic("schema: a record of our own does not replay: " + err.Error())
		}
		step.Write(r.key, r.value)
	}
}

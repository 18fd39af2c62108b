package clients

import (
	"context"
	"slices"
	"strings"
	"testing"
)

// cooperator is a client with a cooperative assignor.
type cooperator interface {
	// cooperate stays in the group until leave is closed. For each partition
	// that it gains or gives up, it reports "assigned 3", "revoked 3" or "lost 3".
	cooperate(ctx context.Context, j job, leave <-chan struct{}, report func(string)) error
}

type member struct {
	*fixture
	events chan string
	leave  chan struct{}
	ended  chan struct{}
	err    error
}

func (f *fixture) join(c cooperator) *member {
	m := &member{fixture: f, events: make(chan string), leave: make(chan struct{}), ended: make(chan struct{})}
	go func() {
		defer close(m.ended)
		m.err = c.cooperate(f.ctx, f.job, m.leave, func(event string) {
			select {
			case m.events <- event:
			case <-f.ctx.Done():
			}
		})
	}()
	f.t.Cleanup(func() { <-m.ended })
	return m
}

// next returns the partitions of the member's next events, which must all be
// of one kind.
func (m *member) next(kind string, count int) []string {
	m.t.Helper()
	var moved []string
	for len(moved) < count {
		select {
		case event := <-m.events:
			partition, ok := strings.CutPrefix(event, kind+" ")
			if !ok {
				m.t.Fatalf("got %q while waiting for %d partitions to be %s", event, count, kind)
			}
			moved = append(moved, partition)
		case <-m.ended:
			m.t.Fatalf("the member ended with %v of %d partitions %s: %v", moved, count, kind, m.err)
		}
	}
	slices.Sort(moved)
	return moved
}

func TestCooperativeRebalanceMovesOnlyWhatItMust(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		client cooperator
		short  bool
	}{
		{"Java", program(java), false},
		{"confluent-kafka", python("confluent_client.py"), false},
		{"franz-go", franz{}, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			if !c.short {
				skipIfShort(t)
			}
			t.Parallel()
			f := newFixture(t, shared.Brokers(t))
			first := f.join(c.client)
			first.next("assigned", partitions)

			second := f.join(c.client)
			moved := first.next("revoked", partitions/2)
			wantEqual(t, "the newcomer's partitions", second.next("assigned", partitions/2), moved)
			described, err := f.admin.DescribeGroups(f.ctx, f.group)
			check(t, err)
			wantEqual(t, "assignor", described[f.group].Protocol, "cooperative-sticky")

			close(second.leave)
			second.next("revoked", partitions/2)
			wantEqual(t, "the partitions that came back", first.next("assigned", partitions/2), moved)
		})
	}
}

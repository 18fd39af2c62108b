package partition

import (
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"splav/disk/crashfs"
)

// eventful has every kind of entry, and goes through three terms.
func eventful() *script {
	s := &script{term: 1}
	s.define(1, definition(orders, plain), definition(accounts, compacted), definition(scratch, plain))
	late := ID{orders.Topic, 1}
	for i := range 18 {
		s.term, s.timeMs = uint64(1+i/6), int64(i)
		s.append(orders, from(int64(i%2), i/2, batchOf(fmt.Sprint("order=", i))))
		s.append(accounts, batchOf(fmt.Sprint("account", i%2, "=", i)))
		switch i {
		case 1:
			s.append(accounts, batchOf("closed=1"))
			s.append(scratch, batchOf("a=1"))
		case 8:
			s.append(scratch, batchOf("a=2"))
			s.append(accounts, batchOf("closed"))
			s.delete(2, scratch)
		case 10:
			s.define(3, definition(late, plain))
			s.append(late, batchOf("a=1"))
			s.moveStart(orders, 6)
		}
	}
	return s
}

// live applies the script up to end in small steps, with checkpoints and upkeep between them.
func (r *replica) live(end int) error {
	for step := 0; r.applied < end; step++ {
		if _, err := r.applyTo(min(r.applied+5, end)); err != nil {
			return err
		}
		if step%2 == 0 {
			if err := r.checkpoint(); err != nil {
				return err
			}
		}
		if err := r.upkeep(); err != nil {
			return err
		}
	}
	return nil
}

// forEachCrash lets every write, sync and rename of work be the last, for a power
// cut and for a kill. Recovery is then crashed at its every step too.
func forEachCrash(t *testing.T, prepare func(seed uint64) *replica, work func(*replica) error, check func(*replica)) {
	for name, restart := range map[string]func(*crashfs.FS) *crashfs.FS{"power cut": (*crashfs.FS).Reboot, "kill": (*crashfs.FS).Kill} {
		for step := 1; ; step++ {
			r := prepare(uint64(step))
			r.disk.CrashAfter(step)
			err := work(r)
			if !r.disk.Crashed() {
				must(t, err)
				if step < 10 {
					t.Fatalf("only %d steps", step)
				}
				break
			}
			files := restart(r.disk)
			for again := 1; ; again++ {
				files.CrashAfter(again)
				if err = r.start(files); !errors.Is(err, crashfs.ErrCrashed) {
					break
				}
				files = files.Reboot()
			}
			files.CrashAfter(0)
			if err != nil {
				t.Fatalf("%s at step %d: %v", name, step, err)
			}
			if check(r); t.Failed() {
				t.Fatalf("%s at step %d", name, step)
			}
		}
	}
}

func outcomeOf(t *testing.T, s *script) []string {
	r := newReplica(t, s, 0)
	r.applyAll(t)
	return describe(t, r.machine)
}

// endsAs finishes the script, and checks the state before and after one more power cut.
func endsAs(t *testing.T, r *replica, want []string) {
	t.Helper()
	for _, p := range r.table.Load().sorted {
		if damage := p.log.Damage(); len(damage) > 0 {
			t.Errorf("before the replay: %v", damage)
		}
	}
	r.applyAll(t)
	if diff := cmp.Diff(want, describe(t, r.machine)); diff != "" {
		t.Error(diff)
	}
	must(t, r.checkpoint())
	must(t, r.start(r.disk.Reboot()))
	if diff := cmp.Diff(want, describe(t, r.machine)); diff != "" {
		t.Errorf("after another power cut: %s", diff)
	}
	if names := r.names(t); len(names) > len(r.table.Load().sorted)+len(r.trash.dooms()) {
		t.Errorf("left on disk: %v", names)
	}
}

func TestEveryCrashOfAReplicaIsRecovered(t *testing.T) {
	s := eventful()
	want := outcomeOf(t, s)
	forEachCrash(t,
		func(seed uint64) *replica { return newReplica(t, s, seed) },
		func(r *replica) error { return r.live(len(s.entries)) },
		func(r *replica) { endsAs(t, r, want) })
}

func TestEveryCrashOfACatchUpIsRecovered(t *testing.T) {
	s := eventful()
	want := outcomeOf(t, s)
	source := newReplica(t, s, 0)
	must(t, source.live(len(s.entries)-4))
	must(t, source.checkpoint())
	must(t, source.upkeep())
	source.applyAll(t)

	prepare := func(seed uint64) *replica {
		r := newReplica(t, s, seed)
		must(t, r.live(10))
		// The first try is cut short, so that there is progress to save and to go on from.
		r.beforePull = failPull(2)
		return r
	}
	work := func(r *replica) error {
		if err := r.catchUp(source); !errors.Is(err, errCut) || r.disk.Crashed() {
			return fmt.Errorf("the first try gave %w", err)
		}
		return r.catchUp(source)
	}
	t.Run("then replaying the log", func(t *testing.T) {
		forEachCrash(t, prepare, work, func(r *replica) { endsAs(t, r, want) })
	})
	t.Run("then catching up again", func(t *testing.T) {
		forEachCrash(t, prepare, work, func(r *replica) {
			r.beforePull = nil
			must(t, r.catchUp(source))
			endsAs(t, r, want)
		})
	})
}

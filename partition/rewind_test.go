package partition

import (
	"errors"
	"strings"
	"testing"
)

// salvage loses the script from entry number kept on, as a forced recovery does.
func (r *replica) salvage(t *testing.T, kept int) {
	t.Helper()
	r.script.entries = r.script.entries[:kept]
	files := r.disk.Reboot()
	must(t, Rewind(files, shardDir, r.manifest))
	must(t, r.start(files.Reboot()))
}

func TestAppendsAfterASalvageAreStoredOverAnUnfinishedCatchUp(t *testing.T) {
	for _, name := range []string{"in no checkpoint", "in progress", "in a checkpoint"} {
		t.Run(name, func(t *testing.T) {
			s := new(script)
			s.define(1, definition(orders, plain))
			s.fill(orders, 4)
			r, kept := newReplica(t, s, 0), len(s.entries)
			if name != "in no checkpoint" {
				r = checkpointed(t, s)
			}
			for range 3 {
				s.append(orders, batchOf("lost="+strings.Repeat("x", maxPullBytes*2/3)))
			}
			r.beforePull = failPull(3)
			if err := r.catchUp(checkpointed(t, s)); !errors.Is(err, errCut) {
				t.Fatal(err)
			}
			if name == "in a checkpoint" {
				must(t, r.checkpoint())
			}
			r.salvage(t, kept)
			s.fill(orders, 4)
			r.applyAll(t)
			if strings.Contains(strings.Join(contents(t, r.partition(orders)), " "), "lost") {
				t.Fatal("the offsets of new records hold pulled ones")
			}
			endsAs(t, r, outcomeOf(t, s))
		})
	}
}

func TestAppendsAfterASalvageOutliveALostRetention(t *testing.T) {
	s := new(script)
	s.define(1, definition(orders, plain))
	s.fill(orders, 2)
	r, kept := checkpointed(t, s), len(s.entries)
	s.fill(orders, 20)
	s.moveStart(orders, 20)
	r.applyAll(t)
	must(t, r.upkeep())
	r.salvage(t, kept)
	s.moveStart(orders, 2) // what was deleted stays so
	s.fill(orders, 4)
	endsAs(t, r, outcomeOf(t, s))
}

package partition

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"splav/replication"
)

func (n *node) leaveFree(t *testing.T, bytes int64) {
	volume, err := n.disk.Space("/")
	must(t, err)
	n.disk.SetCapacity(volume.TotalBytes - volume.FreeBytes + bytes)
}

func TestCompactionWaitsForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startNodes(t, 1, replication.Options{CheckpointAge: time.Second},
			map[string]string{"splav.disk.reserve.bytes": "400000000", "log.cleaner.backoff.ms": "5000"}, definition(accounts, compacted))
		for i := range 10 {
			c.write(accounts, fmt.Sprint("a=", i))
		}
		c.all[0].leaveFree(t, 90_000_000)
		time.Sleep(time.Minute)
		if got := contents(t, c.partition(accounts)); len(got) != 10 {
			t.Fatalf("compacted with too little room: %v", got)
		}
		c.all[0].leaveFree(t, 110_000_000)
		c.await("compaction", func() bool { return len(contents(t, c.partition(accounts))) < 10 })
	})
}

func TestCatchUpWaitsForRoom(t *testing.T) {
	s := new(script)
	s.define(1, definition(orders, plain))
	r := checkpointed(t, s)
	s.fill(orders, 10)
	full := true
	r.logs.CheckRoom = func(bytes int) error {
		if full && bytes > 0 {
			return errNoRoom
		}
		return nil
	}
	if err := r.catchUp(checkpointed(t, s)); !errors.Is(err, errNoRoom) {
		t.Fatalf("got %v", err)
	}
	full = false
	must(t, r.catchUp(checkpointed(t, s)))
	endsAs(t, r, outcomeOf(t, s))
}

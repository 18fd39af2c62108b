package replication

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"splav/disk"
	"splav/disk/crashfs"
)

func survey(t *testing.T, fs disk.FS) *Stopped {
	t.Helper()
	stopped, err := Survey(fs, dataDir)
	if err != nil {
		t.Fatal(err)
	}
	return stopped
}

func TestSurveyChangesNothing(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		c.write(5, 0)
		n := c.nodes[0]
		c.powerOff(n)
		n.fs.Inject(func(op crashfs.Op) error {
			if op.Mutates() && op.Kind != crashfs.SyncDir && op.Kind != crashfs.Mkdir { // of the directory that exists
				t.Errorf("%s %s", op.Kind, op.Name)
			}
			return nil
		})
		stopped := survey(t, n.fs)
		defer stopped.Close()
		if commands, err := stopped.Replicas[0].Commands(); err != nil || len(commands) != 5 {
			t.Errorf("found %d commands: %v", len(commands), err)
		}
	})
}

func TestSalvageOfADamagedLogKeepsWhatPrecedesTheDamageThroughAnyCrash(t *testing.T) {
	for step, crashed := 1, true; crashed; step++ {
		withCluster(t, 1, func(t *testing.T, c *testCluster) {
			c.write(6, 0)
			n := c.nodes[0]
			c.powerOff(n)
			stopped := survey(t, n.fs)
			written, err := stopped.Replicas[0].Commands()
			if err := errors.Join(err, stopped.Close()); err != nil {
				t.Fatal(err)
			}
			rotLogAt(t, n.fs, stopped.Replicas[0].dir, string(written[3].Command))

			stopped = survey(t, n.fs)
			if r := stopped.Replicas[0]; r.LogErr == nil || r.Stranded != 3 {
				t.Fatalf("%d entries are stranded: %v", r.Stranded, r.LogErr)
			}
			n.fs.CrashAfter(step)
			crashed = stopped.Salvage() != nil
			n.fs = n.fs.Reboot()

			stopped = survey(t, n.fs)
			kept, err := stopped.Replicas[0].Commands()
			if err := errors.Join(err, stopped.Salvage(), stopped.Close()); err != nil {
				t.Fatalf("step %d: %v", step, err)
			}
			if fmt.Sprint(kept) != fmt.Sprint(written[:3]) {
				t.Fatalf("step %d: kept %v of %v", step, kept, written)
			}
			c.start(n)
			if c.leader(); len(n.ledger.read()) != 3 {
				t.Fatalf("step %d: the state is %v", step, n.ledger.read())
			}
		})
	}
}

func rotLogAt(t *testing.T, fs *crashfs.FS, replicaDir, text string) {
	t.Helper()
	names, _ := fs.List(filepath.Join(replicaDir, walDir))
	for _, name := range slices.Backward(names) {
		name = filepath.Join(replicaDir, walDir, name)
		file, err := fs.Open(name, disk.ReadOnly)
		if err != nil {
			t.Fatal(err)
		}
		content := make([]byte, 1<<20)
		length, _ := file.ReadAt(content, 0)
		file.Close()
		if at := strings.Index(string(content[:length]), text); at >= 0 {
			if err := fs.FlipBit(name, int64(at)); err != nil {
				t.Fatal(err)
			}
			return
		}
	}
	t.Fatalf("the log has no %q", text)
}

func TestNodesThatWereSalvagedApartNeverMix(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		for _, n := range c.nodes {
			c.powerOff(n)
		}
		chosen, rival := c.nodes[0], c.nodes[2]
		for _, n := range []*testNode{rival, chosen} {
			stopped := survey(t, n.fs)
			if err := errors.Join(stopped.Salvage(), stopped.Close()); err != nil {
				t.Fatal(err)
			}
			c.start(n)
			clear(c.acknowledged) // the rival's are given up
			c.write(3, 0)
			c.powerOff(n)
		}
		c.wipe(c.nodes[1])
		c.start(chosen, c.nodes[1])
		wantError(t, c.tryStart(rival), "recovered separately")
		c.wipe(rival)
		c.start(rival)
		c.settle()
	})
}

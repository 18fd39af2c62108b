package limits

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/bench/launch"
)

const (
	segments = "groups/*/state/orders-0-*/*.log"
	logs     = "groups/*/wal/*.wal"
)

// rarely leaves all that a test writes in the write-ahead log only.
var rarely = map[string]string{"splav.checkpoint.ms": "3600000"}

// rot flips a bit where text first stands in the files that match pattern, and returns that file.
func (c *cluster) rot(node int32, pattern string, text []byte) string {
	c.t.Helper()
	names, err := filepath.Glob(filepath.Join(c.Node(node).DataDir(), pattern))
	c.must(err)
	for _, name := range names {
		content, err := os.ReadFile(name)
		c.must(err)
		if at := bytes.Index(content, text); at >= 0 {
			content[at+1] ^= 1
			c.must(os.WriteFile(name, content, 0o600))
			return name
		}
	}
	c.t.Fatalf("none of %v has %q", names, text)
	return ""
}

func (c *cluster) fingerprint(node int32) map[string][sha256.Size]byte {
	sums := map[string][sha256.Size]byte{}
	c.must(filepath.WalkDir(c.Node(node).DataDir(), func(name string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && !entry.IsDir() {
			content, err = os.ReadFile(name)
		}
		sums[name] = sha256.Sum256(content)
		return err
	}))
	return sums
}

func TestInspectingAKilledNodeChangesNothing(t *testing.T) {
	c := newCluster(t, launch.Options{Settings: rarely})
	c.createTopic("orders", 2, 1, nil)
	c.write("orders", 1, 0, 20)
	c.run(1, "log verify", 1, "in use by another process")
	c.Kill()
	before := c.fingerprint(1)
	c.run(1, "log verify", 0, "orders 0 0 0 0 0 0 sound", "orders 1 0 20 1 20", "No damage")
	if dumped := c.run(1, "log dump orders -p 1 --from 5", 0, "<record 000005>", "<record 000019>"); strings.Count(dumped, "\n") != 15 {
		t.Errorf("dumped:\n%s", dumped)
	}
	c.run(1, "log dump invoices", 1, `no partition of topic "invoices"`)
	c.run(1, "log dump orders -p 2", 1, "does not hold partition 2")
	c.run(1, "log repair --execute", 0, "No shard needs this")
	c.run(1, "cluster recover", 0, "Nothing was changed")
	if !maps.Equal(before, c.fingerprint(1)) {
		t.Error("the directory changed")
	}
}

func TestARottenSegmentIsRepairedFromAnotherReplica(t *testing.T) {
	c := newCluster(t, launch.Options{Nodes: 3})
	c.createTopic("orders", 1, 3, nil)
	c.write("orders", 0, 0, 30)
	leader := c.awaitInSync("orders").Partitions[0].Leader
	c.must(c.Node(leader).Terminate(c.ctx))
	file := c.rot(leader, segments, valueAt(10))
	c.run(leader, "log verify", 1, file, "damaged")

	c.start(leader)
	// Only a read of the rotten copy finds the damage before the scrub does, and reads
	// go to another node until this one leads again.
	c.await("the damage is repaired", func() error {
		if c.read("orders", 0, 0, 30); !strings.Contains(c.logOf(leader), "repaired a damaged log") {
			return errors.New("no repair is logged")
		}
		return nil
	})
	c.must(c.Node(leader).Terminate(c.ctx))
	c.run(leader, "log verify", 0, "orders 0 0 30", "No damage")
	c.run(leader, "log dump orders", 0, string(valueAt(10)))
}

func TestWithOneReplicaRotIsNamedAndTheRestIsServed(t *testing.T) {
	c := newCluster(t, launch.Options{})
	c.createTopic("orders", 2, 1, nil)
	c.write("orders", 0, 0, 30)
	c.write("orders", 1, 0, 30)
	c.must(c.Node(1).Terminate(c.ctx))
	file := c.rot(1, segments, valueAt(10))
	c.run(1, "log verify", 1, file, "offsets 10 to 10")
	if dumped := c.run(1, "log dump orders -p 0", 1, file); strings.Count(dumped, "\n") != 29 {
		t.Errorf("dumped:\n%s", dumped)
	}

	c.start(1)
	if err := c.fetchError(1, c.awaitInSync("orders"), 10); !errors.Is(err, kerr.KafkaStorageError) {
		t.Errorf("a read of the rotten batch got %v", err)
	}
	c.awaitLog(1, file)
	c.awaitLog(1, "offsets 10 to 10")
	c.read("orders", 0, 0, 10)
	c.write("orders", 0, 30, 31)
	c.read("orders", 0, 11, 31)
	c.read("orders", 1, 0, 30)
}

func TestAReplicaWithADamagedLogRejoinsAsAWipedOne(t *testing.T) {
	c := newCluster(t, launch.Options{Nodes: 3, Settings: rarely})
	c.createTopic("orders", 1, 3, nil)
	c.write("orders", 0, 0, 30)
	leader := c.awaitInSync("orders").Partitions[0].Leader
	c.Node(leader).Kill()
	c.run(leader, "log verify", 1, c.rot(leader, logs, valueAt(10)))
	c.run(leader, "log repair --execute", 0, "No shard needs this")

	c.start(leader)
	c.awaitLog(leader, "will be rebuilt from the others")
	c.awaitInSync("orders")
	c.read("orders", 0, 0, 30)
	c.Node(leader%3 + 1).Kill() // so the majority needs the rebuilt replica
	c.write("orders", 0, 30, 31)
}

func TestASingleNodeGetsPastADamagedLog(t *testing.T) {
	c := newCluster(t, launch.Options{Settings: rarely})
	c.createTopic("orders", 1, 1, nil)
	c.write("orders", 0, 0, 30)
	epoch := c.awaitInSync("orders").Partitions[0].LeaderEpoch
	c.Kill()
	file := c.rot(1, logs, valueAt(20))

	c.start(1)
	c.awaitLog(1, file)
	c.awaitLog(1, "splav log repair")
	c.must(c.Node(1).Terminate(c.ctx))
	c.run(1, "log repair", 0, "loses at least 10", "orders 0 0 later records", "Nothing was changed")
	c.run(1, "log repair --execute", 0, "Done")

	c.start(1)
	c.write("orders", 0, 20, 25)
	c.read("orders", 0, 0, 25)
	if after := c.awaitInSync("orders").Partitions[0].LeaderEpoch; after < epoch+1000 {
		t.Errorf("the leader epoch went from %d to %d", epoch, after)
	}
}

func TestASingleNodeGetsPastADamagedMetadataLog(t *testing.T) {
	c := newCluster(t, launch.Options{Settings: rarely})
	c.createTopic("orders", 1, 1, nil)
	c.write("orders", 0, 0, 5)
	c.createTopic("doomed", 1, 1, nil)
	c.createTopic("stranded", 1, 1, nil)
	c.Kill()
	c.rot(1, "groups/0/wal/*.wal", []byte("doomed"))

	c.must(c.Node(1).Start(c.ctx))
	c.awaitLog(1, "splav log repair")
	c.Kill()
	c.run(1, "log repair --execute", 0, "The metadata keeps", "Done")
	c.start(1)
	c.createTopic("doomed", 1, 1, nil)
	c.write("doomed", 0, 0, 5)
	c.write("orders", 0, 5, 10)
	c.read("orders", 0, 0, 10)
}

func TestASingleNodeGetsItsRecordsBackAfterADamagedCheckpoint(t *testing.T) {
	c := newCluster(t, launch.Options{})
	c.createTopic("orders", 1, 1, nil)
	c.write("orders", 0, 0, 30)
	c.must(c.Node(1).Terminate(c.ctx))
	file := c.rot(1, "groups/[1-9]*/checkpoint", []byte("orders"))

	c.start(1)
	c.awaitLog(1, "splav log repair")
	c.must(c.Node(1).Terminate(c.ctx))
	aside := filepath.Dir(file) + ".aside-1"
	c.run(1, "log repair --execute", 0, "everything: it starts empty", aside)

	c.start(1)
	c.awaitInSync("orders")
	dirs, err := filepath.Glob(filepath.Join(aside, "state", "orders-0-*"))
	if err != nil || len(dirs) != 1 {
		t.Fatalf("found %v: %v", dirs, err)
	}
	produce := exec.CommandContext(c.ctx, splavBinary, "produce", "orders", "--input", "json", "--brokers", c.Brokers()[0])
	produce.Stdin = strings.NewReader(c.run(1, "log dump --json --dir "+dirs[0], 0))
	if output, err := produce.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	c.read("orders", 0, 0, 30)
}

package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"splav/test/target"
)

const reassignTool = "org.apache.kafka.tools.reassign.ReassignPartitionsCommand"

// It has a cluster of its own, since a throttle holds for every move.
func TestKafkaReassignPartitionsTool(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	f := newFixture(t, target.Start(t, 3, nil).Brokers())
	stored := f.fill(allCodecs[:1], 200)
	plan := filepath.Join(t.TempDir(), "plan.json")
	check(t, os.WriteFile(plan, fmt.Appendf(nil, `{"version":1,"partitions":[{"topic":%q,"partition":0,"replicas":[2]}]}`, f.topic), 0o600))

	started := f.mustTool(reassignTool, "--reassignment-json-file", plan, "--execute", "--throttle", "1000000")
	wantMatches(t, started, 1, `^Successfully started partition reassignment for %s-0`, f.topic)
	verified := "still in progress"
	for strings.Contains(verified, "still in progress") {
		verified = f.mustTool(reassignTool, "--reassignment-json-file", plan, "--verify")
	}
	wantMatches(t, verified, 1, `^Reassignment of partition %s-0 is completed`, f.topic)
	wantMatches(t, verified, 1, `^Clearing broker-level throttles`)
	wantMatches(t, f.mustTool(reassignTool, "--list"), 1, `^No partition reassignments found`)
	f.wantConsumed(franz{}, "after the move", stored)
}

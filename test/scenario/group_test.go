package scenario

import (
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const group = "billing"

func TestNewOwnerResumesAtTheLastCommit(t *testing.T) {
	c := newCluster(t, nil)
	owners := c.formGroup(group)
	committed := c.write(topic, "committed", 100)
	c.expectRead(committed, owners...)
	c.commitAll(owners, committed.ends())
	uncommitted := c.write(topic, "read and not committed", 50)
	c.expectRead(committed.then(uncommitted), owners...)

	// The hardest case: the node both coordinates the group and leads the dead consumer's partition.
	c.awaitHealthy("__consumer_offsets")
	coordinator := c.admin().FindGroupCoordinators(c.ctx, group)[group]
	c.must(coordinator.Err)
	orphan := slices.IndexFunc(c.awaitHealthy(topic), func(p partitionState) bool { return p.Leader == coordinator.NodeID })
	owners[orphan].die()
	c.Node(coordinator.NodeID).Kill()

	survivors := slices.Delete(slices.Clone(owners), orphan, orphan+1)
	owners = c.awaitOwners(group, survivors...)
	equal(c, "committed offsets", committed.ends(), c.committed(group))
	later := c.write(topic, "later", 10)
	// The survivors read their own partitions once, and the orphan from its commit on.
	want := committed.then(uncommitted).then(later)
	want[orphan] = slices.Concat(uncommitted[orphan], later[orphan])
	c.expectRead(want, survivors...)
	c.commitAll(owners, later.ends())
	equal(c, "committed offsets", later.ends(), c.committed(group))
}

func TestSlowMemberIsEvictedAndPausedMemberIsNot(t *testing.T) {
	const slowPartition, pausedPartition = 0, 1
	// max.poll.interval.ms reaches the coordinator as the rebalance time-out. The
	// session outlasts the test, so only that can evict a member.
	maxPollInterval := []kgo.Opt{kgo.RebalanceTimeout(5 * time.Second), kgo.SessionTimeout(2 * testTimeout)}
	c := newCluster(t, nil)
	owners := c.formGroup(group, maxPollInterval...)
	slow, paused := owners[slowPartition], owners[pausedPartition]
	first := c.write(topic, "first", 20)
	c.expectRead(first, owners...)
	c.commitAll(owners, first.ends())

	slow.working.Lock()
	finishWork := sync.OnceFunc(slow.working.Unlock)
	defer finishWork()
	second := c.write(topic, "second", 20)
	c.await("both members have a batch to work on", func() error {
		read := readBy(slow, paused)
		return errors.Join(
			differ(true, read.ends()[slowPartition] > first.ends()[slowPartition]),
			differ(second.ends()[pausedPartition], read.ends()[pausedPartition]))
	})
	paused.client.PauseFetchPartitions(map[string][]int32{topic: {pausedPartition}})
	_, takenOffBefore := paused.partitions()
	pausedID, _ := paused.client.GroupMetadata()

	// A newcomer starts the rebalance that the slow member misses.
	newcomer := c.join(group, maxPollInterval...)
	after := c.awaitOwners(group, append(owners[1:], newcomer)...)
	if after[slowPartition] != newcomer || after[pausedPartition] != paused {
		t.Fatal("want the newcomer to own the slow member's partition, and the paused member its own")
	}
	equal(c, "the slow member's commit", error(kerr.UnknownMemberID), slow.commit(slowPartition, second.ends()[slowPartition]))
	c.must(paused.commit(pausedPartition, second.ends()[pausedPartition]))
	want := first.ends()
	want[pausedPartition] = second.ends()[pausedPartition]
	equal(c, "committed offsets", want, c.committed(group))
	c.expectRead(history{slowPartition: second[slowPartition]}, newcomer)

	_, takenOff := paused.partitions()
	equal(c, "partitions taken off the paused member", takenOffBefore, takenOff)
	id, _ := paused.client.GroupMetadata()
	equal(c, "the paused member's id", pausedID, id)
	third := c.write(topic, "third", 20)
	paused.client.ResumeFetchPartitions(map[string][]int32{topic: {pausedPartition}})
	c.expectRead(history{pausedPartition: first.then(second).then(third)[pausedPartition]}, paused)
}

func TestFifthMemberIdles(t *testing.T) {
	c := newCluster(t, nil)
	four := c.formGroup(group)
	fifth := c.join(group)
	if owners := c.awaitOwners(group, append(four, fifth)...); !slices.Equal(owners, four) {
		t.Fatal("the fifth member displaced an owner")
	}
	written := c.write(topic, "order", 100)
	for p, owner := range four {
		var own history
		own[p] = written[p]
		c.expectRead(own, owner)
	}
	equal(c, "what the fifth member read", history{}, readBy(fifth))
}

func TestSecondGroupReadsTheWholeHistoryOnItsOwn(t *testing.T) {
	const second = "audit"
	c := newCluster(t, nil)
	owners := c.formGroup(group)
	written := c.write(topic, "order", 500)
	c.expectRead(written, owners...)
	c.commitAll(owners, written.ends())

	auditor := c.join(second)
	c.expectRead(written, auditor)
	equal(c, "the second group's offsets", [partitions]int64{-1, -1, -1, -1}, c.committed(second))
	c.commitAll(c.awaitOwners(second, auditor), [partitions]int64{1, 2, 3, 4})
	equal(c, "the second group's offsets", [partitions]int64{1, 2, 3, 4}, c.committed(second))
	equal(c, "the first group's offsets", written.ends(), c.committed(group))
	equal(c, "what the first group read", written, readBy(owners...))
}

func TestResetBy423ReplaysExactly423Records(t *testing.T) {
	const rewound, shift = 2, 423
	c := newCluster(t, nil)
	owners := c.formGroup(group)
	written := c.write(topic, "order", 500)
	c.expectRead(written, owners...)
	c.commitAll(owners, written.ends())

	// A shift applies to each partition, so 423 in all means one partition.
	reset := func(more ...string) (replayed int, err error) {
		output, err := exec.CommandContext(c.ctx, splavBinary, append([]string{
			"group", "reset", group, "--topic", topic, "--partition", "2", "--shift-by", "-423",
			"--json", "--brokers", strings.Join(c.Brokers(), ","),
		}, more...)...).CombinedOutput()
		var plan struct{ Replayed int }
		if err != nil || json.Unmarshal(output, &plan) != nil {
			return 0, errors.New(string(output))
		}
		return plan.Replayed, nil
	}
	liveID, _ := owners[0].client.GroupMetadata()
	if _, err := reset("--execute"); err == nil || !strings.Contains(err.Error(), liveID) {
		t.Fatalf("resetting a live group: got %v; want a refusal that names %s", err, liveID)
	}
	for _, m := range owners {
		m.client.Close()
	}
	replayed, err := reset()
	c.must(err)
	equal(c, "records that the plan would replay", shift, replayed)
	equal(c, "offsets after only a plan", written.ends(), c.committed(group))
	replayed, err = reset("--execute")
	c.must(err)
	equal(c, "records to be replayed", shift, replayed)

	// One reader, since partitions that moved while a group formed would be read
	// twice. The last record of each partition shows that no more is coming.
	reader := c.join(group)
	replay := history{rewound: written[rewound][len(written[rewound])-shift:]}
	c.expectRead(replay.then(c.write(topic, "last", 1)), reader)
}

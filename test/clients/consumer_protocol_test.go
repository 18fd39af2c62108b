package clients

import (
	"context"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"splav/test/target"
)

// modern is a client that knows the consumer protocol (KIP-848).
type modern interface {
	client
	cooperator
}

// withConsumerProtocol runs a program with group.protocol=consumer.
func withConsumerProtocol(p program) program {
	return func(ctx context.Context, args ...string) (*exec.Cmd, error) {
		cmd, err := p(ctx, args...)
		if err == nil {
			cmd.Env = append(cmd.Environ(), "GROUP_PROTOCOL=consumer")
		}
		return cmd, err
	}
}

func withEachProtocol(t *testing.T, test func(f *fixture, classic, consumer modern)) {
	t.Parallel()
	confluent := python("confluent_client.py")
	for _, c := range []struct {
		name              string
		classic, consumer modern
		short             bool
	}{
		{"Java", program(java), withConsumerProtocol(java), false},
		{"confluent-kafka", confluent, withConsumerProtocol(confluent), false},
		{"franz-go", franz{}, franz{[]kgo.Opt{kgo.ServerSideBalancer()}}, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			if !c.short {
				skipIfShort(t)
			}
			t.Parallel()
			test(newFixture(t, shared.Brokers(t)), c.classic, c.consumer)
		})
	}
}

func (f *fixture) wantGroupType(want string) {
	f.t.Helper()
	f.settled(func() error {
		listed, err := f.admin.ListGroups(f.ctx)
		if err == nil {
			wantEqual(f.t, "group type", listed[f.group].GroupType, want)
		}
		return err
	})
}

func TestAGroupResumesUnderEitherProtocol(t *testing.T) {
	withEachProtocol(t, func(f *fixture, classic, consumer modern) {
		f.wantConsumed(consumer, "a new group", f.fill(allCodecs[:1], 48))
		f.wantGroupType("consumer")
		f.wantConsumed(classic, "going back", f.fill(allCodecs[:1], 48))
		f.wantGroupType("classic")
		f.wantConsumed(consumer, "upgrading", f.fill(allCodecs[:1], 48))
		f.wantGroupType("consumer")
	})
}

func TestARollingUpgradeMovesOnlyWhatItMust(t *testing.T) {
	withEachProtocol(t, func(f *fixture, classic, consumer modern) {
		old := f.join(classic)
		old.next("assigned", partitions)
		first := f.join(consumer)
		moved := old.next("revoked", partitions/2)
		wantEqual(f.t, "the upgraded member's partitions", first.next("assigned", partitions/2), moved)
		f.wantGroupType("consumer")

		close(old.leave)
		left := old.next("revoked", partitions/2)
		wantEqual(f.t, "the partitions that were left", first.next("assigned", partitions/2), left)
		second := f.join(consumer)
		moved = first.next("revoked", partitions/2)
		wantEqual(f.t, "the newcomer's partitions", second.next("assigned", partitions/2), moved)
	})
}

func TestKafkaConsumerGroupsToolOnAConsumerGroup(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	f, consumer := newFixture(t, shared.Brokers(t)), franz{[]kgo.Opt{kgo.ServerSideBalancer()}}
	stored := f.fill(allCodecs[:1], 200)
	f.wantConsumed(consumer, "a new group", stored)
	ends := f.committed()
	groups := func(args ...string) string {
		t.Helper()
		return f.mustTool(groupsTool, append(args, "--group", f.group)...)
	}
	wantMatches(t, f.mustTool(groupsTool, "--list", "--type", "consumer", "--state"), 1, `^%s Consumer Empty\b`, f.group)
	groups("--reset-offsets", "--topic", f.topic, "--shift-by", "-3", "--execute")
	f.wantConsumed(consumer, "replaying", slices.DeleteFunc(stored, func(r record) bool { return r.Offset < ends[r.Partition]-3 }))

	live := f.join(consumer)
	live.next("assigned", partitions)
	wantMatches(t, groups("--describe", "--members", "--verbose"), 1, `^%s \S+ /127.0.0.1 kgo %d \d+ %s:0,1,2,3 \d+ %[3]s:0,1,2,3`, f.group, partitions, f.topic)
	wantMatches(t, groups("--describe", "--state"), 1, `uniform Stable 1\b`)
	close(live.leave)
	live.next("revoked", partitions)
	<-live.ended
	check(t, live.err)
	wantMatches(t, groups("--delete"), 1, `was successful`)
}

func TestKafkaDecodesAConsumerGroupsRecords(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	cluster := target.Start(t, 1, shared.Settings)
	f := newFixture(t, cluster.Brokers())
	old := f.join(franz{})
	old.next("assigned", partitions)
	upgraded := f.join(franz{[]kgo.Opt{kgo.ServerSideBalancer()}})
	old.next("revoked", partitions/2)
	upgraded.next("assigned", partitions/2)
	cluster.Node(1).Kill()

	decoded := f.dump(cluster.Node(1).DataDir(), "__consumer_offsets", "--offsets-decoder")
	for _, record := range []string{
		`"type":"3".*"epoch":2,"metadataHash":-?\d+`,
		`"type":"5".*"subscribedTopicNames":\["` + f.topic + `"\].*"serverAssignor":"uniform"`,
		`"type":"5".*"classicMemberMetadata":{"sessionTimeoutMs":45000,"supportedProtocols":\[{"name":"cooperative-sticky"`,
		`"type":"6".*"assignmentEpoch":2,"assignmentTimestamp":\d+`,
		`"type":"7".*"partitions":\[0,1,2,3\]`,
		`"type":"8".*"memberEpoch":1,.*"state":1,.*"partitionsPendingRevocation":\[{[^}]*"assignmentEpochs":\[1,1\]`,
	} {
		if !regexp.MustCompile(record).MatchString(decoded) {
			t.Errorf("no record matches %s in:\n%.8000s", record, decoded)
		}
	}
}

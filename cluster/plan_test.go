package cluster

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"splav/cluster/clusterpb"
	"splav/replication"
)

// controller is a planner and a state machine, with no replication between them.
type controller struct {
	t rapid.TB
	circumstances
	*machine
}

func newController(t rapid.TB, nodes, lanes int) *controller {
	c := &controller{t: t, circumstances: circumstances{lanes: lanes}, machine: newMachine(func() {})}
	for node := range int32(nodes) {
		c.candidates = append(c.candidates, candidate{Member: replication.Member{Node: node, Disk: uuid.New()}, up: true})
	}
	return c
}

func (c *controller) commit(change *clusterpb.Change) bool {
	command, err := proto.Marshal(change)
	made := make([]bool, 1)
	if err := errors.Join(err, c.Apply([]replication.Entry{{Command: command}}, made)); err != nil {
		c.t.Fatal(err)
	}
	return made[0]
}

func (c *controller) decide(request *clusterpb.Request) *clusterpb.Reply {
	change, reply := plan(c.applied, c.circumstances, request)
	if change != nil && !c.commit(change) {
		c.t.Fatal("a change was ignored")
	}
	return reply
}

func (c *controller) creation(name string, partitions, factor int) *clusterpb.Request {
	token := newToken()
	layout := &clusterpb.Layout{Partitions: int32(partitions), ReplicationFactor: int32(factor)}
	return &clusterpb.Request{Seen: c.applied.version, Creations: []*clusterpb.Creation{{Token: token[:], Name: name, Layout: layout}}}
}

func (c *controller) try(request *clusterpb.Request) error {
	return errorOf(c.decide(request).Outcomes[0])
}

func (c *controller) create(name string, partitions, factor int) *Topic {
	if err := c.try(c.creation(name, partitions, factor)); err != nil {
		c.t.Fatal(err)
	}
	return c.applied.Topic(name)
}

func (c *controller) delete(topic *Topic) {
	c.decide(&clusterpb.Request{Deletions: [][]byte{topic.ID[:]}})
}

func (c *controller) checkpoint() []byte {
	manifest, err := c.Checkpoint()()
	if err != nil {
		c.t.Fatal(err)
	}
	return manifest
}

// leaderSkew is the difference between the nodes that lead the most and the fewest.
func leaderSkew(nodes int, topics ...*Topic) int {
	led := make([]int, nodes)
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			led[p.Replicas[0]]++
		}
	}
	return slices.Max(led) - slices.Min(led)
}

func TestPlacementIsEvenAndKeepsShardsFew(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, lanes := rapid.IntRange(1, 7).Draw(t, "nodes"), rapid.IntRange(1, 4).Draw(t, "lanes")
		c := newController(t, nodes, lanes)
		factors := map[int]bool{}
		for i := range rapid.IntRange(1, 20).Draw(t, "topics") {
			factor := rapid.IntRange(1, nodes).Draw(t, "factor")
			factors[factor] = true
			topic := c.create(fmt.Sprint("t", i), rapid.IntRange(1, 12).Draw(t, "partitions"), factor)
			if added := rapid.IntRange(-20, 5).Draw(t, "added"); added > 0 {
				c.decide(&clusterpb.Request{Growths: []*clusterpb.Growth{{Topic: topic.ID[:], Total: int32(len(topic.Partitions) + added)}}})
				before := topic.Partitions
				if topic = c.applied.Topic(topic.Name); !reflect.DeepEqual(topic.Partitions[:len(topic.Partitions)-added], before) {
					t.Fatalf("growing turned %v into %v", before, topic.Partitions)
				}
			}
			for _, p := range topic.Partitions {
				s := c.applied.shard(p.Shard)
				distinct := slices.Compact(slices.Sorted(slices.Values(p.Replicas)))
				if len(distinct) != factor || len(s.Founders) != factor || s.Founders[0].Node != p.Replicas[0] ||
					slices.ContainsFunc(p.Replicas, func(node int32) bool { return !slices.Contains(s.Founders, c.candidates[node].Member) }) {
					t.Fatalf("replicas %v are in shard %v", p.Replicas, s.Founders)
				}
			}
			if leaderSkew(nodes, topic) > 1 || leaderSkew(nodes, c.applied.Topics()...) > 1 {
				t.Fatalf("leaders are uneven after %+v", topic)
			}
		}
		if shards := len(c.applied.shards); shards > nodes*lanes*len(factors) {
			t.Fatalf("%d shards", shards)
		}
		if slices.ContainsFunc(c.applied.shards, func(s shard) bool { return s.partitions == 0 }) {
			t.Fatal("a shard was founded for nothing")
		}
	})
}

func TestLanesShareATopicEvenly(t *testing.T) {
	for cores, want := range map[int]int{1: 1, 4: 1, 5: 2, 8: 2, 16: 4, 128: 4} {
		c := newController(t, 3, lanesFor(cores))
		c.create("t", 24, 3)
		for _, s := range c.applied.shards {
			if s.partitions != 8/want {
				t.Errorf("%d cores: a shard has %d partitions, want %d", cores, s.partitions, 8/want)
			}
		}
	}
}

func TestPlacementUsesANodeThatIsDownOnlyIfItMust(t *testing.T) {
	c := newController(t, 3, 1)
	c.candidates[1].up = false
	for _, p := range c.create("single", 6, 1).Partitions {
		if p.Replicas[0] == 1 {
			t.Fatal("placed on the node that is down")
		}
	}
	if skew := leaderSkew(3, c.create("triple", 6, 3)); skew != 0 {
		t.Fatalf("leaders differ by %d", skew)
	}
}

func TestLimitsRefuseWithoutLeavingAnything(t *testing.T) {
	c := newController(t, 12, 1)
	refused := func(request *clusterpb.Request) {
		t.Helper()
		before := c.applied
		wantError(t, c.try(request), kerr.PolicyViolation)
		if c.applied != before {
			t.Fatal("a refusal changed the metadata")
		}
	}
	refused(c.creation("wide", MaxRequestPartitions+1, 1))

	varied := c.creation("varied", 0, 6)
	layout := varied.Creations[0].Layout
	for set := range 1 << 12 {
		var nodes []int32
		for node := range int32(12) {
			if set>>node&1 == 1 {
				nodes = append(nodes, node)
			}
		}
		if len(nodes) == 6 {
			reversed := slices.Clone(nodes)
			slices.Reverse(reversed)
			layout.Assignments = append(layout.Assignments, &clusterpb.Replicas{Nodes: nodes}, &clusterpb.Replicas{Nodes: reversed})
			layout.Partitions += 2
		}
	}
	refused(varied)

	c.create("t", 1, 1)
	c.applied.shards[0].partitions = MaxPartitions - 1
	refused(c.creation("two", 2, 1))
	c.create("last", 1, 1)
}

func TestLateCreationDoesNotBringBackADeletedTopic(t *testing.T) {
	c := newController(t, 3, 1)
	late := c.creation("t", 1, 3)
	must(t, c.try(late))
	topic := c.applied.Topic("t")
	c.delete(topic)
	must(t, c.try(late))
	c.decide(&clusterpb.Request{Confirmations: []*clusterpb.Confirmation{{Shard: uint32(topic.Partitions[0].Shard), Version: c.applied.version}}})
	wantError(t, c.try(late), kerr.RequestTimedOut)
	if c.applied.Topic("t") != nil || len(c.applied.shards[0].tombstones) > 0 {
		t.Fatalf("have %+v", c.applied)
	}
}

func TestChangePlannedOnAnotherVersionIsIgnored(t *testing.T) {
	c := newController(t, 3, 1)
	overtaken, _ := plan(c.applied, c.circumstances, c.creation("t", 1, 3))
	topic := c.create("t", 2, 3)
	if c.commit(overtaken) || c.applied.Topic("t") != topic {
		t.Fatal("both creations were applied")
	}
}

func TestUnchangedRegistrationWritesNothing(t *testing.T) {
	c := newController(t, 1, 1)
	request := &clusterpb.Request{Register: encodeNode(Node{Address: Address{"here", 1}, Disk: uuid.New()})}
	c.decide(request)
	if change, _ := plan(c.applied, c.circumstances, request); change != nil || len(c.applied.Nodes()) != 1 {
		t.Fatalf("planned %v on nodes %v", change, c.applied.Nodes())
	}
}

func TestNumbersJumpPastWhatAForcedRecoveryLost(t *testing.T) {
	c := newController(t, 3, 1)
	kept := c.create("kept", 1, 3)
	surviving := c.checkpoint()
	lost := c.create("lost", 3, 3)
	lostIDs := c.decide(&clusterpb.Request{ProducerIds: true})

	must(t, c.Recover(surviving))
	c.incarnation++
	if ids := c.decide(&clusterpb.Request{ProducerIds: true}); ids.FirstProducerId < lostIDs.FirstProducerId+lostIDs.ProducerIds {
		t.Errorf("producer ids start again at %d", ids.FirstProducerId)
	}
	if version := c.applied.shard(kept.Partitions[0].Shard).version; version <= lost.version {
		t.Errorf("a shard that has seen version %d would ignore version %d", lost.version, version)
	}
	if founded := c.create("new", 1, 1).Partitions[0].Shard; slices.ContainsFunc(lost.Partitions, func(p Partition) bool { return p.Shard == founded }) {
		t.Errorf("shard id %d is used again", founded)
	}
}

func TestCheckpointsKeepEverythingAndImagesNeverChange(t *testing.T) {
	same := cmp.Options{
		cmp.AllowUnexported(Image{}, shard{}),
		// Whole values at a time, because cmp is slow on each byte of an id.
		cmp.Comparer(func(a, b []Node) bool { return reflect.DeepEqual(a, b) }),
		cmp.Comparer(slices.Equal[[]tombstone]),
		cmp.Comparer(slices.Equal[[]replication.Member]),
		cmp.Comparer(func(a, b map[string]*Topic) bool { return reflect.DeepEqual(a, b) }),
		cmp.Comparer(func(a, b map[[16]byte]*Topic) bool { return reflect.DeepEqual(a, b) }),
	}
	rapid.Check(t, func(t *rapid.T) {
		c := newController(t, 3, 2)
		manifests := map[*Image][]byte{}
		for i := range rapid.IntRange(1, 12).Draw(t, "steps") {
			topics := c.applied.Topics()
			switch step := rapid.IntRange(0, 4).Draw(t, "step"); {
			case step == 0 && len(topics) > 0:
				c.delete(rapid.SampledFrom(topics).Draw(t, "deleted"))
			case step == 1 && len(topics) > 0:
				c.decide(&clusterpb.Request{Confirmations: []*clusterpb.Confirmation{{Shard: 1, Version: c.applied.version - 1}}})
			case step == 2:
				c.decide(&clusterpb.Request{ProducerIds: true, Register: encodeNode(Node{ID: int32(i % 3), Address: Address{"host", int32(i)}})})
			default:
				request := c.creation(fmt.Sprint("t", i), 1+i%4, 1+i%3)
				request.Creations[0].Configs, request.Creations[0].Internal = map[string]string{"retention.ms": fmt.Sprint(i)}, i%2 == 0
				c.decide(request)
			}
			manifests[c.applied] = c.checkpoint()
		}
		newest := c.published.Load()
		for image, manifest := range manifests {
			if err := c.Recover(manifest); err != nil {
				t.Fatal(err)
			}
			if !cmp.Equal(image, c.applied, same) {
				t.Fatal(cmp.Diff(image, c.applied, same))
			}
			if c.published.Load() != newest {
				t.Fatal("readers saw the image go back")
			}
		}
	})
}

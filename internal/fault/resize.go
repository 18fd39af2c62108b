package fault

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ElasticNodes are the ids of an Elastic's nodes. The first to run is not among
// Nodes, which are the ones left at the end.
var ElasticNodes = []int32{1, 2, 3, 4, 5, 6, 7}

const (
	firstNode int32 = 4
	// spreadPartitions puts a partition in every shard of six nodes.
	spreadPartitions = 6
)

// Elastic is a Cluster of ElasticNodes, which belong to no cluster at first. A
// node founds one alone, unless it was told to Join.
type Elastic interface {
	Cluster
	// Join has a node ask another for admission, whenever it starts.
	Join(node, through int32)
	// Operate decommissions nodes, or with none rebalances, and waits for the end.
	// The nodes that it names may exit from then on.
	Operate(ctx context.Context, through int32, leaving ...int32) error
}

// resizer takes a cluster through its life, under load.
type resizer struct {
	*Trial
	ctx     context.Context
	elastic Elastic
	random  *rand.Rand
	// members are the nodes that should be running.
	members []int32
	spread  *Topic
}

// Resize is Run for a cluster that goes from one node to three and six, has its
// metadata's majority stopped, loses its founder for good, replaces it, restarts
// node by node and shrinks to three. Unless Duration is zero, faults go on during
// each rebalance and decommission for about that long.
func Resize(ctx context.Context, cluster Elastic, options Options) Result {
	t := newTrial(cluster, options)
	t.reach = ElasticNodes
	r := &resizer{Trial: t, elastic: cluster, random: t.random("resizing")}
	t.prepare, t.disturb = r.found, r.live
	return t.run(ctx)
}

func (r *resizer) found(ctx context.Context) error {
	r.ctx, r.members = ctx, []int32{firstNode}
	r.cluster.Start(firstNode)
	if err := r.awaitWholeOf(ctx, r.members); err != nil {
		return err
	}
	r.spread = &Topic{Name: r.Name("spread"), Partitions: spreadPartitions}
	if err := r.CreateTopic(ctx, r.admin, r.spread); err != nil {
		return err
	}
	r.tail("spread tail", r.spread)
	return r.ProduceInOrder(ctx, PacedProducer, r.spread)
}

func (r *resizer) live(context.Context) error {
	for _, stage := range []struct {
		name string
		run  func() error
	}{
		{"grow to three nodes", func() error { return r.grow(5, 1) }},
		{"grow to six nodes", func() error { return r.grow(6, 2, 7) }},
		{StageWithoutMetadata, r.stopMetadataMajority},
		{"lose the founder for good", r.loseFounder},
		{"replace it", func() error { return r.grow(3) }},
		{"restart node by node", r.roll},
		{"shrink to three nodes", func() error { return r.operate(5, 6, 7) }},
	} {
		r.note("%s", stage.name)
		r.beginStage(stage.name)
		sleep(r.ctx, 10*r.Pace)
		if err := errors.Join(stage.run(), r.ctx.Err()); err != nil {
			return fmt.Errorf("%s: %w", stage.name, err)
		}
		if err := r.awaitWholeOf(r.ctx, r.members); err != nil {
			return fmt.Errorf("%s: %w", stage.name, err)
		}
	}
	return r.checkSpread()
}

func (r *resizer) grow(nodes ...int32) error {
	for _, node := range nodes {
		r.elastic.Join(node, oneOf(r.random, r.members...))
		r.cluster.Start(node)
	}
	r.members = append(r.members, nodes...)
	if err := r.awaitWholeOf(r.ctx, r.members); err != nil {
		return err
	}
	if err := r.operate(); err != nil {
		return err
	}
	return r.checkSpread()
}

func (r *resizer) loseFounder() error {
	r.cluster.Kill(firstNode)
	return r.operate(firstNode)
}

func (r *resizer) roll() error {
	for _, node := range r.members {
		r.cluster.Stop(node)
		r.cluster.Start(node)
		if err := r.awaitWholeOf(r.ctx, r.members); err != nil {
			return err
		}
	}
	return nil
}

// operate asks again when a fault has cut the operator off, as a person would.
func (r *resizer) operate(leaving ...int32) error {
	r.members = slices.DeleteFunc(r.members, func(node int32) bool { return slices.Contains(leaving, node) })
	ctx, cancel := context.WithTimeout(r.ctx, r.Duration+r.Patience)
	defer cancel()
	var faults sync.WaitGroup
	through := r.random.Uint64()
	faults.Go(r.inflictSome)
	err := Retry(ctx, func() error {
		through++
		return r.elastic.Operate(ctx, r.members[through%uint64(len(r.members))], leaving...)
	})
	faults.Wait()
	for _, node := range leaving {
		r.cluster.Kill(node)
	}
	r.Count("operations", 1)
	return err
}

func (r *resizer) inflictSome() {
	hardware, _ := r.cluster.(Hardware)
	for end := r.Now() + r.Duration; r.Now() < end && sleep(r.ctx, upTo(r.random, oneOf(r.random, 50*time.Millisecond, time.Second))); {
		node := oneOf(r.random, r.members...)
		switch choice := r.random.IntN(6); {
		case choice == 0:
			r.note("stop node %d", node)
			r.cluster.Stop(node)
		case choice == 1:
			r.note("cut node %d off from its peers", node)
			for _, other := range slices.DeleteFunc(slices.Clone(ElasticNodes), func(other int32) bool { return other == node }) {
				r.cluster.Block(node, other)
				r.cluster.Block(other, node)
			}
		case choice == 2 && hardware != nil:
			r.note("cut the power of nodes %v", r.members)
			hardware.CutPower(r.members...)
		case choice == 3 && hardware != nil:
			r.note("cut the power of node %d at a disk operation", node)
			hardware.CutPowerAt(node, 1+r.random.IntN(100))
		default:
			r.note("kill node %d", node)
			r.cluster.Kill(node)
		}
		r.Count("faults", 1)
		sleep(r.ctx, upTo(r.random, oneOf(r.random, 20*time.Millisecond, 1500*time.Millisecond)))
		r.note("repair everything")
		r.cluster.Heal()
		for _, member := range r.members {
			r.cluster.Start(member)
		}
	}
}

func (r *resizer) describeSpread(ctx context.Context) ([]kmsg.MetadataResponseTopicPartition, error) {
	topics, _ := r.admin.topics(ctx, r.members[0], 0)
	if at := slices.IndexFunc(topics, func(t kmsg.MetadataResponseTopic) bool { return t.TopicID == r.spread.ID }); at >= 0 {
		return topics[at].Partitions, nil
	}
	return nil, fmt.Errorf("node %d does not list %s", r.members[0], r.spread.Name)
}

// checkSpread wants as many replicas on each node as on any other.
func (r *resizer) checkSpread() error {
	ctx, cancel := context.WithTimeout(r.ctx, r.Patience)
	defer cancel()
	return Retry(ctx, func() error {
		partitions, err := r.describeSpread(ctx)
		held := map[int32]int{}
		for _, p := range partitions {
			for _, node := range p.Replicas {
				held[node]++
			}
		}
		if err == nil && slices.ContainsFunc(r.members, func(node int32) bool { return held[node] != 3*spreadPartitions/len(r.members) }) {
			err = fmt.Errorf("the nodes %v hold %v replicas of %s", r.members, held, r.spread.Name)
		}
		return err
	})
}

// stopMetadataMajority checks that a partition whose own majority is left takes writes and gives them back.
func (r *resizer) stopMetadataMajority() error {
	ctx, cancel := context.WithTimeout(r.ctx, r.Patience)
	defer cancel()
	var voters []int32
	var partitions []kmsg.MetadataResponseTopicPartition
	err := Retry(ctx, func() (err error) {
		if voters, err = r.voters(ctx, r.members[0]); err == nil && len(voters) != 5 {
			err = fmt.Errorf("the voters are %v", voters)
		}
		if err == nil {
			partitions, err = r.describeSpread(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	r.random.Shuffle(len(voters), func(i, j int) { voters[i], voters[j] = voters[j], voters[i] })
	stopped, left := voters[:3], voters[3]
	r.note("kill the voters %v", stopped)
	for _, node := range stopped {
		r.cluster.Kill(node)
	}
	r.Expect("partitions served without metadata")
	for _, p := range partitions {
		live := slices.DeleteFunc(slices.Clone(p.Replicas), func(node int32) bool { return slices.Contains(stopped, node) })
		if len(live) < 2 {
			continue
		}
		if err := Retry(ctx, func() error { return r.writeAndRead(ctx, Partition{r.spread, p.Partition}, oneOf(r.random, live...)) }); err != nil {
			return fmt.Errorf("%s-%d has %v of %v, but: %w", r.spread.Name, p.Partition, live, p.Replicas, err)
		}
		r.Count("partitions served without metadata", 1)
	}
	if _, err := r.voters(ctx, left); err == nil {
		return errors.New("the metadata has a leader without its majority")
	}
	for _, node := range stopped {
		r.cluster.Start(node)
	}
	return nil
}

func (r *resizer) voters(ctx context.Context, node int32) (voters []int32, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}},
	}}}
	response, err := request.RequestWith(ctx, r.admin.Node(node))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	for _, voter := range response.Topics[0].Partitions[0].CurrentVoters {
		voters = append(voters, voter.ReplicaID)
	}
	return voters, nil
}

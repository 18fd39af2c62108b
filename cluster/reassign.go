package cluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster/clusterpb"
	"splav/replication"
)

// epochGap is how far a move raises a partition's leader epoch. Until every node
// has heard of the move, some still report the source shard's elections, and a
// client ignores a leader whose epoch is below one that it has seen.
const epochGap = 256

// Reassignment gives a partition new replicas, the preferred leader first. Nil
// replicas cancel its move.
type Reassignment struct {
	Topic    string
	Index    int32
	Replicas []int32
}

// ReassignOptions apply to all reassignments of one call.
type ReassignOptions struct {
	// BytesPerSecond is the most that a node receives. Zero leaves it to the settings.
	BytesPerSecond int64
	// KeepFactor refuses a change in the number of replicas.
	KeepFactor bool
}

// Move is a partition on its way from one set of replicas to another.
type Move struct {
	Topic    string
	Index    int32
	From, To []int32
}

// Target is where a partition is moving.
type Target struct {
	Shard    replication.GroupID
	Replicas []int32

	// stay names the copy in the target shard, and attempt the one hand-over that
	// may still succeed. Both are metadata versions, so neither ever repeats.
	stay, attempt  uint64
	bytesPerSecond int64
	// salvages is the source's when the copy began. After another, the copy may
	// have records that the source has lost, at offsets that it has used again.
	salvages uint64
}

// Moves lists the unfinished moves, by topic and index.
func (i *Image) Moves() (moves []Move) {
	for _, topic := range i.movingTopics() {
		for index, p := range topic.Partitions {
			if p.Target != nil {
				moves = append(moves, Move{Topic: topic.Name, Index: int32(index), From: p.Replicas, To: p.Target.Replicas})
			}
		}
	}
	return moves
}

func (i *Image) movingTopics() (topics []*Topic) {
	for _, topic := range i.byID {
		if topic.moving {
			topics = append(topics, topic)
		}
	}
	slices.SortFunc(topics, byName)
	return topics
}

// Hosts reports whether any shard has a replica on a node.
func (i *Image) Hosts(node int32) bool {
	return slices.ContainsFunc(i.shards, func(s shard) bool { return s.hasReplicaOn(node) })
}

// Reassign starts, redirects or cancels moves in one change, and returns a result
// for each once that is committed. The moves then run by themselves.
func (c *Cluster) Reassign(ctx context.Context, reassignments []Reassignment, options ReassignOptions) []error {
	image, err := c.refresh(ctx)
	if err != nil {
		return slices.Repeat([]error{err}, len(reassignments))
	}
	errs := make([]error, len(reassignments))
	request := &clusterpb.MoveRequest{BytesPerSecond: options.BytesPerSecond, KeepFactor: options.KeepFactor}
	var asked []int
	for i, r := range reassignments {
		topic := image.Topic(r.Topic)
		if topic == nil {
			errs[i] = unknownTopic(r.Topic)
			continue
		}
		asked = append(asked, i)
		request.Reassignments = append(request.Reassignments,
			&clusterpb.MoveRequest_Reassignment{Topic: topic.ID[:], Index: r.Index, Replicas: r.Replicas, Cancel: r.Replicas == nil})
	}
	if len(asked) == 0 {
		return errs
	}
	reply, err := c.change(ctx, &clusterpb.Request{Moves: request})
	for at, i := range asked {
		if errs[i] = err; err == nil {
			errs[i] = errorOf(reply.Outcomes[at])
		}
	}
	return errs
}

// movePlanner edits each topic once, however many of its partitions a request names.
type movePlanner struct {
	*planner
	edited map[[16]byte]*Topic
}

func (p *planner) move(request *clusterpb.MoveRequest) {
	m := movePlanner{p, map[[16]byte]*Topic{}}
	for _, r := range request.Reassignments {
		p.answer([16]byte{}, m.reassign(r, request))
	}
	for _, step := range request.Steps {
		m.step(step)
	}
	for _, topic := range m.edited {
		p.change.Topics = append(p.change.Topics, encodeTopic(topic))
	}
	if request.Retire {
		p.retireShards()
	}
}

// find returns a nil topic if there is no such partition.
func (m movePlanner) find(id []byte, index int32) (*Topic, Partition) {
	topic := m.edited[idFrom(id)]
	if topic == nil {
		topic = m.image.TopicByID(idFrom(id))
	}
	if topic == nil || index < 0 || int(index) >= len(topic.Partitions) {
		return nil, Partition{}
	}
	return topic, topic.Partitions[index]
}

func (m movePlanner) put(topic *Topic, index int32, next Partition) {
	if m.edited[topic.ID] == nil {
		topic = new(*topic)
		topic.Partitions, topic.version = slices.Clone(topic.Partitions), m.nextVersion()
		m.edited[topic.ID] = topic
	}
	topic.DefaultFactor = topic.DefaultFactor && len(next.Replicas) >= len(topic.Partitions[index].Replicas)
	topic.Partitions[index] = next
}

func (m movePlanner) reassign(r *clusterpb.MoveRequest_Reassignment, request *clusterpb.MoveRequest) error {
	topic, p := m.find(r.Topic, r.Index)
	switch {
	case topic == nil:
		return fmt.Errorf("%w: the topic has no partition %d", kerr.UnknownTopicOrPartition, r.Index)
	case topic.restoring:
		return fmt.Errorf("%w: the topic is being restored", kerr.InvalidReplicaAssignment)
	case r.Cancel && p.Target == nil:
		return fmt.Errorf("%w: the partition is not moving", kerr.NoReassignmentInProgress)
	case r.Cancel:
		m.put(topic, r.Index, p.withTarget(nil))
		return nil
	case request.KeepFactor && len(r.Replicas) != len(p.Replicas):
		return fmt.Errorf("%w: the replication factor would change from %d to %d", kerr.InvalidReplicationFactor, len(p.Replicas), len(r.Replicas))
	}
	if err := m.placer.checkNodes(r.Replicas, p.Replicas); err != nil {
		return err
	}
	target := Target{Replicas: r.Replicas, stay: m.nextVersion(), attempt: m.nextVersion(), bytesPerSecond: request.BytesPerSecond}
	switch crew := crewOf(r.Replicas); {
	case crew == crewOf(p.Replicas):
		if p.Target == nil && slices.Equal(p.Replicas, r.Replicas) {
			return nil
		}
		p = p.withTarget(nil)
		p.Replicas = r.Replicas
	case p.Target != nil && crew == crewOf(p.Target.Replicas):
		target = *p.Target
		target.Replicas, target.bytesPerSecond = r.Replicas, request.BytesPerSecond
		p.Target = &target
	default:
		placed, err := m.placer.assign(nil, [][]int32{r.Replicas})
		if err != nil {
			return err
		}
		target.Shard = placed[0].Shard
		p = p.withTarget(&target)
	}
	m.put(topic, r.Index, p)
	return nil
}

// withTarget ends the attempt under way, if any. The source may be sealed by now,
// so it resumes in a new epoch, which fences the writes that the seal interrupted.
func (p Partition) withTarget(target *Target) Partition {
	if p.Target != nil {
		p.baseEpoch++
	}
	p.Target = target
	return p
}

// step is where a switch and an unsealing exclude each other: each ends the attempt.
func (m movePlanner) step(step *clusterpb.MoveRequest_Step) {
	topic, p := m.find(step.Topic, step.Index)
	if p.Target == nil || p.Target.attempt != step.Attempt {
		return
	}
	again := *p.Target
	again.attempt = m.nextVersion()
	switch step.Kind {
	case clusterpb.MoveRequest_Step_KIND_SWITCH:
		p = Partition{Shard: p.Target.Shard, Replicas: p.Target.Replicas, stay: p.Target.stay, baseEpoch: step.Epoch + epochGap}
	case clusterpb.MoveRequest_Step_KIND_RESTART:
		again.stay, again.salvages = again.attempt, max(again.salvages, step.Salvages)
		if !m.image.shard(again.Shard).majority(m.placer.hasSameDisk) {
			placed, err := m.placer.assign(nil, [][]int32{again.Replicas})
			if err != nil {
				return // It is asked for again, and there may be room for a shard by then.
			}
			again.Shard = placed[0].Shard
		}
		p = p.withTarget(&again)
	default:
		p = p.withTarget(&again)
	}
	m.put(topic, step.Index, p)
}

// Converge returns once this node's Image is current, and every reachable node has it.
func (c *Cluster) Converge(ctx context.Context) error {
	_, err := c.change(ctx, &clusterpb.Request{})
	return err
}

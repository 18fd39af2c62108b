package cluster

import (
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"google.golang.org/protobuf/proto"

	"splav/cluster/clusterpb"
	"splav/protocol"
	"splav/settings"
)

// planner turns one request into a change and a reply. It does no I/O. Only the
// change is replicated, so placement and validation may differ between releases.
type planner struct {
	image   *Image
	request *clusterpb.Request
	placer  *placer
	change  *clusterpb.Change
	reply   *clusterpb.Reply

	stored, added int // partitions, against the limits
	touched       map[uint32]bool
	// Creations build these two when they first need them.
	byCollisionKey map[string]string
	tombstoned     map[token][16]byte
	// Alterations keep these: what they set on nodes, and the settings that result.
	altered map[Resource]map[string]string
	nodes   []*settings.Broker
}

// plan returns a nil change if there is nothing to write.
func plan(image *Image, now circumstances, request *clusterpb.Request) (*clusterpb.Change, *clusterpb.Reply) {
	p := &planner{
		image:   image,
		request: request,
		placer:  newPlacer(image, now),
		change:  &clusterpb.Change{},
		reply:   &clusterpb.Reply{Version: image.version},
		touched: map[uint32]bool{},
		altered: map[Resource]map[string]string{},
	}
	for _, s := range image.shards {
		// A shard that is down confirms nothing, so its tombstones need a bound too.
		p.stored += s.partitions + len(s.tombstones)
	}

	if request.Register != nil {
		p.register(request.Register)
	}
	if request.Moves != nil {
		p.move(request.Moves)
	}
	if request.Restore != nil {
		p.answer([16]byte{}, p.restore(request.Restore))
	}
	for _, creation := range request.Creations {
		p.answer(p.create(creation))
	}
	for _, growth := range request.Growths {
		p.answer(idFrom(growth.Topic), p.grow(growth))
	}
	for _, alteration := range request.Alterations {
		p.answer([16]byte{}, p.alter(alteration))
	}
	for _, id := range request.Deletions {
		p.delete(idFrom(id))
	}
	if request.Table != nil {
		p.writeTable(request.Table)
	}
	p.planMembership()
	p.change.Confirmations = request.Confirmations
	if request.ProducerIds {
		p.reserveProducerIDs()
	}

	if request.ValidateOnly {
		return nil, p.reply
	}
	p.reply.Shards = slices.Sorted(maps.Keys(p.touched))
	if proto.Size(p.change) == 0 {
		return nil, p.reply
	}
	for _, s := range p.placer.shards[len(image.shards):] {
		p.change.Founded = append(p.change.Founded, encodeShard(s))
	}
	p.change.Base, p.change.Version = image.version, p.nextVersion()
	p.reply.Version = p.change.Version
	return p.change, p.reply
}

func (p *planner) nextVersion() uint64 {
	return max(p.image.version+1, p.incarnation().firstVersion())
}

// incarnation counts restores as well, the one that is being planned included.
func (p *planner) incarnation() incarnation {
	return p.placer.incarnation + incarnation(max(p.image.lineage.GetAhead(), p.change.Lineage.GetAhead()))
}

func (p *planner) answer(topic [16]byte, err error) {
	outcome := &clusterpb.Outcome{Topic: topic[:]}
	if err != nil {
		outcome = &clusterpb.Outcome{ErrorCode: int32(protocol.ErrorCode(err)), ErrorMessage: *protocol.ErrorMessage(err)}
	}
	p.reply.Outcomes = append(p.reply.Outcomes, outcome)
}

// errorOf is the error that answer was given.
func errorOf(outcome *clusterpb.Outcome) error {
	if outcome.ErrorCode == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s", kerr.ErrorForCode(int16(outcome.ErrorCode)), outcome.ErrorMessage)
}

// touch has the requester wait for a topic's shards.
func (p *planner) touch(topic *Topic) {
	for _, partition := range topic.Partitions {
		p.touched[uint32(partition.Shard)] = true
	}
}

// extend adds partitions to a topic, which may be new, and puts it in the change.
func (p *planner) extend(topic Topic, layout *clusterpb.Layout) error {
	count, factor := int(layout.Partitions), int(layout.ReplicationFactor)
	if p.added+count > MaxRequestPartitions {
		return fmt.Errorf("%w: one request may add at most %d partitions", kerr.PolicyViolation, MaxRequestPartitions)
	}
	if p.stored+p.added+count > MaxPartitions {
		return fmt.Errorf("%w: a cluster holds at most %d partitions, and this one has %d", kerr.PolicyViolation, MaxPartitions, p.stored+p.added)
	}
	var assignments [][]int32
	for _, replicas := range layout.Assignments {
		if err := p.placer.check(replicas.Nodes, factor); err != nil {
			return err
		}
		assignments = append(assignments, replicas.Nodes)
	}
	if assignments == nil {
		if nodes := len(p.placer.candidates); factor > nodes {
			return fmt.Errorf("%w: a replication factor of %d needs as many brokers, and the cluster has %d", kerr.InvalidReplicationFactor, factor, nodes)
		}
		assignments = p.placer.spread(topic.Partitions, count, factor)
	}
	placed, err := p.placer.assign(topic.Partitions, assignments)
	if err != nil {
		return err
	}
	p.added += count
	topic.Partitions, topic.version = slices.Concat(topic.Partitions, placed), p.nextVersion()
	p.change.Topics = append(p.change.Topics, encodeTopic(&topic))
	p.touch(&topic)
	return nil
}

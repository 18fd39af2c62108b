package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/protobuf/proto"

	"splav/cluster/clusterpb"
)

// restoreEpochJump takes leader epochs past any that the old cluster showed after the backup.
const restoreEpochJump = 1 << 16

// Restore is a backup on its way into this cluster. Its topics exist, but no client
// can use them until Finish.
type Restore struct {
	// Image has the topics, and Stay names their copies in the shards.
	Image *Image
	Stay  uint64

	cluster *Cluster
	catalog *clusterpb.Catalog
	token   []byte
}

// BeginRestore creates a catalog's topics, and replaces those of a restore that
// has not finished. With validateOnly it changes nothing, and returns nil.
func (c *Cluster) BeginRestore(ctx context.Context, catalog *clusterpb.Catalog, validateOnly bool) (*Restore, error) {
	if catalog.ClusterId == c.ID() {
		return nil, notNew("the backup was taken of this one")
	}
	r := &Restore{cluster: c, catalog: catalog, token: []byte(rand.Text())}
	if err := r.take(ctx, &clusterpb.RestoreRequest{Catalog: catalog}, validateOnly); err != nil || validateOnly {
		return nil, err
	}
	r.Image = c.Image()
	if !bytes.Equal(r.Image.lineage.GetToken(), r.token) {
		return nil, errSuperseded
	}
	r.Stay = r.Image.lineage.Stay
	return r, nil
}

// Finish opens the topics, but for those that are gone, and adds the users, ACLs and configs.
func (r *Restore) Finish(ctx context.Context, gone [][]byte) error {
	rest := &clusterpb.Catalog{Configs: r.catalog.Configs, Tables: r.catalog.Tables}
	return r.take(ctx, &clusterpb.RestoreRequest{Step: clusterpb.RestoreRequest_STEP_FINISH, Catalog: rest, Gone: gone}, false)
}

// Abandon deletes the topics, unless Finish has taken effect.
func (r *Restore) Abandon(ctx context.Context) error {
	return r.take(ctx, &clusterpb.RestoreRequest{Step: clusterpb.RestoreRequest_STEP_ABANDON}, false)
}

func (r *Restore) take(ctx context.Context, step *clusterpb.RestoreRequest, validateOnly bool) error {
	step.Token = r.token
	reply, err := r.cluster.change(ctx, &clusterpb.Request{Restore: step, ValidateOnly: validateOnly})
	if err != nil {
		return err
	}
	return errorOf(reply.Outcomes[0])
}

var errSuperseded = fmt.Errorf("%w: another restore has begun", kerr.InvalidRequest)

// notNew matters because topics keep their ids: a shard that has ever deleted one
// of them could take the restored topic for the deleted.
func notNew(why string) error {
	return fmt.Errorf("%w: a restore needs a new cluster, and %s; start one on empty data directories", kerr.InvalidRequest, why)
}

func (p *planner) restore(request *clusterpb.RestoreRequest) (err error) {
	lineage := p.image.lineage
	ours := bytes.Equal(lineage.GetToken(), request.Token)
	switch step := request.Step; {
	case step == clusterpb.RestoreRequest_STEP_BEGIN && !ours:
		err = p.beginRestore(request)
	case !ours:
		err = errSuperseded
	case step == clusterpb.RestoreRequest_STEP_BEGIN || lineage.Finished: // an earlier attempt got through
	case step == clusterpb.RestoreRequest_STEP_FINISH:
		err = p.finishRestore(request)
	default:
		for _, topic := range p.image.byID {
			if topic.restoring {
				p.delete(topic.ID)
			}
		}
	}
	if err != nil {
		p.change.Reset()
		clear(p.touched)
		p.placer.shards = p.placer.shards[:len(p.image.shards)]
	}
	return err
}

func (p *planner) checkNew() error {
	for _, topic := range p.image.Topics() {
		if !topic.restoring && topic.Name != OffsetsTopic && topic.Name != TransactionsTopic {
			return notNew(fmt.Sprintf("this one has the topic %q", topic.Name))
		}
	}
	deletedAny := p.image.forgotten > 0 || slices.ContainsFunc(p.image.shards, func(s shard) bool { return len(s.tombstones) > 0 })
	if p.image.lineage.GetFinished() || p.image.lineage == nil && deletedAny {
		return notNew("this one has had topics")
	}
	return nil
}

func (p *planner) beginRestore(request *clusterpb.RestoreRequest) error {
	if err := p.checkNew(); err != nil {
		return err
	}
	catalog := request.Catalog
	next := 1 + max(p.incarnation(), incarnationAt(catalog.GetVersion(), catalog.GetNextProducerId()))
	if next > maxIncarnation {
		return fmt.Errorf("%w: the backup's metadata version is out of range", kerr.InvalidRequest)
	}
	p.change.Lineage = &clusterpb.Lineage{
		Token: request.Token, Ahead: uint32(next - p.placer.incarnation), Stay: next.firstVersion(), FirstProducerId: next.firstProducerID(),
	}
	defaults, err := p.placer.settings.With(p.mergedConfigs(catalog)[AllNodes], nil)
	if err != nil {
		return err
	}
	names, ids := map[string]bool{}, map[[16]byte]bool{}
	for _, saved := range catalog.GetTopics() {
		id := idFrom(saved.Id)
		if _, err = defaults.Topic(saved.Configs); err == nil {
			err = ValidateTopicName(saved.Name)
		}
		if names[saved.Name] || ids[id] || len(saved.Partitions) == 0 || creationVersion(id) > catalog.Version {
			err = fmt.Errorf("%w: it is malformed", kerr.InvalidRequest)
		}
		if names[saved.Name], ids[id] = true, true; err == nil {
			err = p.restoreTopic(saved)
		}
		if err != nil {
			return fmt.Errorf("%w (topic %.250q of the backup)", err, saved.Name)
		}
	}
	for id := range p.image.byID {
		if !ids[id] {
			p.delete(id)
		}
	}
	return nil
}

// restoreTopic gives a topic the replicas that it had, as far as there are nodes,
// or this cluster's default where nobody chose the number.
func (p *planner) restoreTopic(saved *clusterpb.Topic) error {
	if p.added += len(saved.Partitions); p.added > MaxPartitions {
		return fmt.Errorf("%w: a cluster holds at most %d partitions", kerr.PolicyViolation, MaxPartitions)
	}
	nodes, had := len(p.placer.candidates), max(len(saved.Partitions[0].Replicas), 1)
	factor := had
	if saved.DefaultFactor || saved.Internal {
		factor = max(had, int(p.placer.settings.ReplicationFactor(nodes)))
	}
	placed, err := p.placer.assign(nil, p.placer.spread(nil, len(saved.Partitions), min(factor, nodes)))
	if err != nil {
		return err
	}
	for index := range placed {
		placed[index].stay, placed[index].baseEpoch = p.nextVersion(), saved.Partitions[index].BaseEpoch+restoreEpochJump
	}
	topic := &Topic{
		ID: idFrom(saved.Id), Name: saved.Name, Internal: saved.Internal, Configs: saved.Configs, Partitions: placed,
		DefaultFactor: saved.DefaultFactor || had > nodes, version: p.nextVersion(), restoring: true, FormerSizes: decodeSizes(saved.FormerSizes),
	}
	p.change.Topics = append(p.change.Topics, encodeTopic(topic))
	p.touch(topic)
	return nil
}

// mergedConfigs lets what is set in this cluster win.
func (p *planner) mergedConfigs(catalog *clusterpb.Catalog) map[Resource]map[string]string {
	merged := map[Resource]map[string]string{AllNodes: p.image.Configs(AllNodes)}
	for _, saved := range catalog.GetConfigs() {
		resource := Resource{kmsg.ConfigResourceType(saved.Kind), string(saved.Name)}
		merged[resource] = map[string]string{}
		maps.Copy(merged[resource], saved.Values)
		maps.Copy(merged[resource], p.image.Configs(resource))
	}
	return merged
}

func (p *planner) finishRestore(request *clusterpb.RestoreRequest) error {
	p.change.Lineage = proto.CloneOf(p.image.lineage)
	p.change.Lineage.Finished = true
	gone := map[[16]byte]bool{}
	for _, id := range request.Gone {
		gone[idFrom(id)] = true
	}
	for _, topic := range p.image.Topics() {
		if topic.restoring && gone[topic.ID] {
			p.delete(topic.ID)
		} else if topic.restoring {
			opened := *topic
			opened.restoring, opened.version = false, p.nextVersion()
			p.change.Topics = append(p.change.Topics, encodeTopic(&opened))
			p.touch(topic)
		}
	}
	merged := p.mergedConfigs(request.Catalog)
	for resource, set := range merged {
		p.change.Configs = append(p.change.Configs, encodeConfigs(resource, set))
	}
	// The users that this cluster has keep their passwords, so nobody is locked out.
	for _, table := range request.Catalog.GetTables() {
		missing := slices.DeleteFunc(table.Records, func(r *clusterpb.Record) bool {
			_, found := p.image.Table(table.Name).Get(string(r.Key))
			return found
		})
		p.change.Restored = append(p.change.Restored, &clusterpb.Table{Name: table.Name, Version: p.nextVersion(), Token: request.Token, Records: missing})
	}
	_, err := p.settingsWith(AllNodes, merged[AllNodes])
	return err
}

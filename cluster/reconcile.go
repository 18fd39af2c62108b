package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/partition"
	"splav/replication"
)

// failurePause spaces attempts after a shard has failed to open or to write.
const failurePause = time.Second

// progress says that in this term the shard was made to match this version.
type progress struct{ term, version uint64 }

func (c *Cluster) keepReconciled(ctx context.Context, r *replica) {
	var term uint64
	behind := func() (leading bool) {
		term, leading = r.Term()
		s := c.Image().shard(r.ID())
		return leading && s != nil && *r.reconciled.Load() != progress{term, s.version}
	}
	for c.await(ctx, behind) {
		changed, image := c.Changed(), c.Image()
		if image.shard(r.ID()) == nil {
			return
		}
		// A new term goes over everything: the last leader may have had other defaults.
		var since uint64
		if done := r.reconciled.Load(); done.term == term {
			since = done.version
		}
		err := c.reconcile(ctx, r.Shard, image, since)
		if err == nil {
			r.reconciled.Store(&progress{term, image.shard(r.ID()).version})
			c.changed.fire()
			continue
		}
		if !pause(ctx, changed, failurePause) {
			return
		}
		// A newer Image or another leader puts these right.
		if !errors.Is(err, partition.ErrStaleMetadata) && !kerr.IsRetriable(err) {
			c.logger.Error("Cannot apply topic changes to a shard", "shard", r.ID(), "cause", err)
		}
	}
}

// reconcile commits in a shard what has changed for it in the image since a version.
func (c *Cluster) reconcile(ctx context.Context, local *partition.Shard, image *Image, since uint64) error {
	s := image.shard(local.ID())
	var deleted [][16]byte
	for _, t := range s.tombstones {
		if t.version > since {
			deleted = append(deleted, t.topic)
		}
	}
	if err := local.Reconcile(ctx, s.version, c.definitions(image, s.ID, since), deleted); err != nil {
		return err
	}
	return local.Dismiss(ctx, s.version, func(id partition.ID) bool {
		topic := image.TopicByID(id.Topic)
		return topic != nil && int(id.Index) < len(topic.Partitions) && topic.Partitions[id.Index].isIn(s.ID)
	})
}

// definitions lists a shard's partitions of the topics that changed after a version.
func (c *Cluster) definitions(image *Image, id replication.GroupID, since uint64) []partition.Definition {
	var definitions []partition.Definition
	if image.settingsVersion > since {
		since = 0 // the defaults may have changed
	}
	inShard := func(p Partition) bool { return p.isIn(id) }
	for _, topic := range image.byID {
		if topic.version <= since || !slices.ContainsFunc(topic.Partitions, inShard) {
			continue
		}
		config, err := image.configOf(topic)
		if err != nil {
			// Falling back on the defaults could delete records that the topic asks to keep.
			c.logger.Error("A topic's configs do not fit this node's settings, so its partitions are left as they are", "topic", topic.Name, "cause", err)
			continue
		}
		for index, p := range topic.Partitions {
			if inShard(p) {
				d := p.definitionIn(id)
				d.ID, d.TopicName, d.Config = partition.ID{Topic: topic.ID, Index: int32(index)}, topic.Name, config
				d.Arriving = d.Arriving || topic.restoring
				definitions = append(definitions, d)
			}
		}
	}
	return definitions
}

func (p Partition) isIn(shard replication.GroupID) bool {
	return p.Shard == shard || p.Target != nil && p.Target.Shard == shard
}

// definitionIn has what a partition's own shard and its target are told differently.
func (p Partition) definitionIn(shard replication.GroupID) partition.Definition {
	switch {
	case p.Target == nil:
		return partition.Definition{BaseEpoch: p.baseEpoch, Stay: p.stay}
	case p.Shard == shard:
		return partition.Definition{BaseEpoch: p.baseEpoch, Stay: p.stay, Leaving: p.Target.attempt}
	}
	return partition.Definition{Stay: p.Target.stay, Arriving: true}
}

// configOf joins a topic's configs with the defaults of the same moment.
func (i *Image) configOf(topic *Topic) (partition.Config, error) {
	if i.defaults == nil {
		return partition.Config{}, errors.New("the broker settings made at run time are not in force")
	}
	return i.defaults.Topic(topic.Configs)
}

// leadsReconciled reports whether this node leads a shard, and has brought it up
// to a version of the metadata.
func (c *Cluster) leadsReconciled(s shard, version uint64) bool {
	r := c.replica(s.ID)
	if r == nil {
		return false
	}
	term, leading := r.Term()
	done := r.reconciled.Load()
	return leading && done.term == term && done.version >= min(version, s.version)
}

package partition

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/partition/partitionpb"
	"splav/replication"
)

// maxChangesPerEntry keeps a change to many partitions well within an entry's size.
const maxChangesPerEntry = 4096

// ErrStaleMetadata means that the shard has followed newer metadata than the caller's.
var ErrStaleMetadata = errors.New("the shard has seen a newer metadata version")

// Shard is this node's replica of one replication group and its partitions.
type Shard struct {
	store    *Store
	id       replication.GroupID
	replicas []int32
	machine  *machine
	group    *replication.Group[[]Result]
}

// Definition is what the cluster's metadata says of one partition.
type Definition struct {
	ID        ID
	TopicName string
	// BaseEpoch rises with every move. See LeaderEpoch.
	BaseEpoch int32
	Config    Config
	// Stay tells this copy from others that the shard had or will have. It is zero
	// where the partition was created, and rises with every move.
	Stay uint64
	// Arriving says that the partition is being filled, and must not be served.
	Arriving bool
	// Leaving is the attempt of a move that may seal the partition, or zero.
	Leaving uint64
}

// ID names the shard's replication group.
func (s *Shard) ID() replication.GroupID { return s.id }

// Term is the Raft term, and whether this node serves the shard in it.
func (s *Shard) Term() (term uint64, leading bool) { return s.group.Term() }

func (s *Shard) leading() (term uint64, err error) {
	term, leading := s.group.Term()
	if !leading {
		return 0, kerr.NotLeaderForPartition
	}
	return term, nil
}

// others returns the nodes of the other replicas.
func (s *Shard) others() []int32 {
	self := s.store.host.Self().Node
	return slices.DeleteFunc(slices.Clone(s.replicas), func(node int32) bool { return node == self })
}

// Partition returns a partition that this node leads. The handle fails for good
// once the partition is deleted or the replica recovers; ask again then.
func (s *Shard) Partition(id ID) (*Partition, error) {
	if _, err := s.leading(); err != nil {
		return nil, err
	}
	p := s.machine.table.Load().byID[id]
	if p == nil {
		return nil, fmt.Errorf("%w: its shard does not hold the partition yet", kerr.NotLeaderForPartition)
	}
	return p, nil
}

// Barrier returns once this node has shown that it still led after the call
// began, and has applied all that was committed before.
func (s *Shard) Barrier(ctx context.Context) error {
	_, err := s.group.Barrier(ctx)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%w: confirming leadership: %w", kerr.RequestTimedOut, err)
	default:
		return fmt.Errorf("%w: confirming leadership: %w", kerr.NotLeaderForPartition, err)
	}
}

// Reconcile creates or reconfigures partitions and deletes topics, as the metadata
// says at the given version. The shard refuses versions below the highest it has
// followed, so a stale leader cannot bring back what was deleted. Only what differs
// is proposed, which makes the call cheap to repeat.
func (s *Shard) Reconcile(ctx context.Context, version uint64, define []Definition, deleted [][16]byte) error {
	term, err := s.leading()
	if err != nil {
		return err
	}
	held := s.machine.table.Load()
	if version < held.metadataVersion {
		return ErrStaleMetadata
	}
	var changes []*partitionpb.Reconcile
	for topics := range slices.Chunk(held.unrecorded(version, deleted), maxChangesPerEntry) {
		changes = append(changes, &partitionpb.Reconcile{MetadataVersion: version, DeletedTopicIds: topics})
	}
	for definitions := range slices.Chunk(held.differing(define), maxChangesPerEntry) {
		changes = append(changes, &partitionpb.Reconcile{MetadataVersion: version, Define: definitions})
	}
	if len(changes) == 0 && version > held.metadataVersion {
		// The versions that were skipped may hold a config that has been taken back.
		changes = append(changes, &partitionpb.Reconcile{MetadataVersion: version})
	}
	for _, c := range changes {
		if err := s.change(ctx, term, &partitionpb.Change{Kind: &partitionpb.Change_Reconcile{Reconcile: c}}); err != nil {
			return err
		}
	}
	// What was compared above counts only if the replica did not recover meanwhile.
	if now, leading := s.Term(); len(changes) == 0 && (!leading || now != term) {
		return kerr.NotLeaderForPartition
	}
	return nil
}

// change commits a change and waits until it is applied here.
func (s *Shard) change(ctx context.Context, term uint64, change *partitionpb.Change) error {
	return s.changeFenced(ctx, term, NoEpoch, change)
}

// changeFenced is change for a partition's jobs, which is refused in any other leader epoch.
func (s *Shard) changeFenced(ctx context.Context, term uint64, leaderEpoch int32, change *partitionpb.Change) error {
	entry, err := encodeChange(leaderEpoch, change)
	if err != nil {
		return err
	}
	results, err := s.group.Propose(ctx, term, entry).Wait(ctx)
	if err == nil && len(results) > 0 {
		return results[0].Err
	}
	return proposalError(err)
}

// proposalError tells a client whether a write that failed may still be stored.
func proposalError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, replication.ErrNotLeader):
		return fmt.Errorf("%w: %w", kerr.NotLeaderForPartition, err)
	case errors.Is(err, replication.ErrTooLarge):
		return fmt.Errorf("%w: %w", kerr.MessageTooLarge, err)
	default:
		return fmt.Errorf("%w: %w", kerr.RequestTimedOut, err)
	}
}

func fenced(given, current int32) error {
	return fmt.Errorf("%w: the leader epoch is %d, not %d", kerr.FencedLeaderEpoch, current, given)
}

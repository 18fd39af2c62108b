package backup

import (
	"context"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"splav/cluster"
	"splav/partition/partitionpb"
	"splav/replication"
)

// Check says whether the cluster would take a backup, of which it reads only the header.
func (s Service) Check(ctx context.Context, from io.Reader) error {
	r, err := newReader(from)
	if err == nil {
		_, err = s.Cluster.BeginRestore(ctx, r.header.Catalog, true)
	}
	return err
}

// Restore fills a new cluster from a backup. Clients get to see all of it or nothing.
func (s Service) Restore(ctx context.Context, from io.Reader) (Summary, error) {
	r, err := newReader(from)
	if err != nil {
		return Summary{}, err
	}
	restore, err := s.Cluster.BeginRestore(ctx, r.header.Catalog, false)
	if err != nil {
		return Summary{}, err
	}
	if err = r.each(func(records *partitionpb.Transit) error { return s.fill(ctx, restore, records) }); err == nil {
		err = restore.Finish(ctx, r.gone)
	}
	if err != nil {
		_ = restore.Abandon(context.WithoutCancel(ctx)) // or else the next restore replaces the topics
		return Summary{}, err
	}
	return r.summary(), nil
}

// fill hands each shard its part of a frame.
func (s Service) fill(ctx context.Context, restore *cluster.Restore, records *partitionpb.Transit) error {
	type part struct {
		partitionpb.Transit
		placed cluster.Partition
	}
	parts := map[replication.GroupID]*part{}
	partOf := func(c *partitionpb.Copy) *part {
		c.Stay, c.Attempt = restore.Stay, restore.Stay
		placed := restore.Image.TopicByID(idOf(c).Topic).Partitions[c.Index]
		if parts[placed.Shard] == nil {
			parts[placed.Shard] = &part{placed: placed}
		}
		return parts[placed.Shard]
	}
	for _, i := range records.Imports {
		p := partOf(i.Copy)
		p.Imports = append(p.Imports, i)
	}
	for _, adoption := range records.Adoptions {
		p := partOf(adoption.Copy)
		adoption.Restored, p.Adoptions = true, append(p.Adoptions, adoption)
	}
	var calls errgroup.Group
	for shard, p := range parts {
		calls.Go(func() error {
			if err := persist(ctx, func() error { return s.Store.Fill(ctx, s.leaderOf(p.placed), &p.Transit) }); err != nil {
				return fmt.Errorf("filling shard %d: %w", shard, err)
			}
			return nil
		})
	}
	return calls.Wait()
}

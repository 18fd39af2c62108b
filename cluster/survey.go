package cluster

import (
	"errors"
	"fmt"
	"slices"

	"splav/disk"
	"splav/partition"
	"splav/replication"
)

// Survey is what a stopped node holds. Its directory is locked until Close.
type Survey struct {
	*replication.Stopped
	// Partitions are all that the node's metadata knows, by topic and index.
	Partitions []Surveyed
	image      *Image
	fs         disk.FS
}

// Surveyed is one partition, as a stopped node sees it.
type Surveyed struct {
	Topic    string
	Index    int32
	Replicas []int32
	// Shard is nil, and Stored is zero, if the node has no replica.
	Shard *replication.Remains
	partition.Stored
}

// TakeSurvey reads a stopped node's data directory, and changes nothing.
func TakeSurvey(fs disk.FS, dir string) (*Survey, error) {
	stopped, err := replication.Survey(fs, dir)
	if err != nil {
		return nil, err
	}
	s := &Survey{Stopped: stopped, fs: fs}
	if err := s.readMetadata(); err != nil {
		return nil, errors.Join(fmt.Errorf("the metadata in %s cannot be read: %w", dir, err), stopped.Close())
	}
	if err := s.findPartitions(); err != nil {
		return nil, errors.Join(err, stopped.Close())
	}
	return s, nil
}

// Metadata is the node's replica of the metadata group.
func (s *Survey) Metadata() *replication.Remains { return s.Replica(metadataGroup) }

// IsOnlyReplica reports that no other node could rebuild a replica.
func (s *Survey) IsOnlyReplica(r *replication.Remains) bool {
	return len(s.Peers()) == 0 || slices.ContainsFunc(s.image.shards, func(known shard) bool {
		return known.ID == r.Group && len(known.Founders) == 1
	})
}

// Salvage is Stopped's, once no shard's files count on commands that it may lose.
func (s *Survey) Salvage() error {
	for _, r := range s.Replicas {
		if err := s.rewind(r); err != nil {
			return err
		}
	}
	return s.Stopped.Salvage()
}

// SalvageReplica is likewise Stopped's.
func (s *Survey) SalvageReplica(r *replication.Remains) error {
	if err := s.rewind(r); err != nil {
		return err
	}
	return s.Stopped.SalvageReplica(r)
}

func (s *Survey) rewind(r *replication.Remains) error {
	if r.Group == metadataGroup || r.CheckpointErr != nil {
		return nil
	}
	return partition.Rewind(s.fs, r.StateDir, r.Manifest)
}

func (s *Survey) readMetadata() error {
	remains := s.Metadata()
	if remains == nil {
		return errors.New("the node never received any")
	}
	if remains.CheckpointErr != nil {
		return fmt.Errorf("%w; `splav log dump --dir` still reads each partition's directory", remains.CheckpointErr)
	}
	commands, err := remains.Commands()
	if err != nil {
		return err
	}
	m := newMachine(func() {})
	if err := m.Recover(remains.Manifest); err != nil {
		return err
	}
	err = m.Apply(commands, make([]bool, len(commands)))
	s.image = m.applied
	return err
}

func (s *Survey) findPartitions() (err error) {
	manifests := map[replication.GroupID]*partition.Manifest{}
	for _, r := range s.Replicas {
		if r.Group == metadataGroup {
			continue
		}
		if manifests[r.Group], err = partition.ReadManifest(r.Manifest, r.StateDir); err != nil {
			return fmt.Errorf("shard %d: %w", r.Group, err)
		}
	}
	for _, topic := range s.image.Topics() {
		for index, placed := range topic.Partitions {
			found := Surveyed{Topic: topic.Name, Index: int32(index), Replicas: placed.Replicas, Shard: s.Replica(placed.Shard)}
			if found.Shard != nil {
				if found.Stored, err = manifests[placed.Shard].Find(partition.ID{Topic: topic.ID, Index: found.Index}, topic.Name, placed.stay); err != nil {
					return fmt.Errorf("partition %d of %s: %w", index, topic.Name, err)
				}
			}
			s.Partitions = append(s.Partitions, found)
		}
	}
	return nil
}

package partition

import (
	"path/filepath"

	"splav/log"
	"splav/partition/partitionpb"
)

// Stored is a stopped node's files of a partition.
type Stored struct {
	Dir string
	// State is as of the shard's last checkpoint. Records after it are in the
	// write-ahead log, and usually in Dir as well.
	State log.State
}

// Manifest is a shard's checkpoint, read without running the shard.
type Manifest struct {
	dir        string
	partitions map[ID]*partitionpb.PartitionState
}

// ReadManifest decodes the manifest of the shard whose directory is dir.
func ReadManifest(encoded []byte, dir string) (*Manifest, error) {
	decoded, err := decodeManifest(encoded)
	if err != nil {
		return nil, err
	}
	m := &Manifest{dir: dir, partitions: map[ID]*partitionpb.PartitionState{}}
	for _, state := range decoded.Partitions {
		m.partitions[loadID(state.GetDefinition().GetId())] = state
	}
	return m, nil
}

// Find also serves a partition that was created after the checkpoint.
func (m *Manifest) Find(id ID, topicName string, stay uint64) (Stored, error) {
	var files *partitionpb.LogCopy
	if state := m.partitions[id]; state.GetDefinition().GetStay() == stay {
		files = state.GetLog()
	}
	name := logDirName(&partitionpb.Definition{Id: saveID(id), TopicName: topicName, Stay: stay}, files.GetNumber())
	state, err := log.DecodeState(files.GetState())
	return Stored{Dir: filepath.Join(m.dir, name), State: state}, err
}

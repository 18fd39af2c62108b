package replication

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"splav/disk"
	pb "splav/replication/replicationpb"
)

const (
	identityFile  = "identity"
	groupsDir     = "groups"
	formatVersion = 1
)

// identity is the file that ties a data directory to a node and a cluster.
type identity struct {
	fs       disk.FS
	name     string
	self     Member
	updating chan struct{} // held, as a lock, across the write
	stored   atomic.Pointer[pb.Identity]
}

func readIdentity(fileSystem disk.FS, dir string) (*identity, error) {
	id := &identity{fs: fileSystem, name: filepath.Join(dir, identityFile), updating: make(chan struct{}, 1)}
	stored := &pb.Identity{}
	id.stored.Store(stored)
	err := readMessage(fileSystem, id.name, stored)
	id.self = decodeMember(stored.Member)
	return id, err
}

func openIdentity(fileSystem disk.FS, dir string, node int32) (*identity, error) {
	id, err := readIdentity(fileSystem, dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if groups, _ := fileSystem.List(filepath.Join(dir, groupsDir)); len(groups) > 0 {
			return nil, fmt.Errorf("%w: %s holds data, but %s is missing", disk.ErrDamaged, dir, id.name)
		}
		id.self = Member{Node: node, Disk: uuid.New()}
		return id, id.update(func(stored *pb.Identity) { stored.Member = encodeMember(id.self) })
	case err != nil:
		return nil, err
	case id.self.Node != node:
		return nil, fmt.Errorf("data directory %s belongs to node %d, not to node %d", dir, id.self.Node, node)
	}
	// A process that was killed may have left its last update unsynced.
	return id, fileSystem.SyncDir(dir)
}

func (id *identity) update(change func(*pb.Identity)) error {
	id.updating <- struct{}{}
	defer func() { <-id.updating }()
	next := proto.CloneOf(id.stored.Load())
	change(next)
	if err := writeMessage(id.fs, id.name, next); err != nil {
		return err
	}
	id.stored.Store(next)
	return nil
}

// discard is for a directory that never had a cluster.
func (id *identity) discard() error {
	return errors.Join(id.fs.Remove(id.name), id.fs.SyncDir(filepath.Dir(id.name)))
}

func (id *identity) cluster() *pb.Cluster { return id.stored.Load().Cluster }

func (id *identity) hasHeld(group GroupID) bool {
	return slices.Contains(id.stored.Load().Groups, uint32(group))
}

func (id *identity) hasDropped(group GroupID) bool {
	return slices.Contains(id.stored.Load().Dropped, uint32(group))
}

func (id *identity) recordGroup(group GroupID) error {
	if id.hasHeld(group) {
		return nil
	}
	return id.update(func(stored *pb.Identity) { stored.Groups = append(stored.Groups, uint32(group)) })
}

func readMessage(fileSystem disk.FS, name string, message proto.Message) error {
	body, err := disk.ReadRecord(fileSystem, name, formatVersion)
	if err != nil {
		return err
	}
	return proto.Unmarshal(body, message)
}

func writeMessage(fileSystem disk.FS, name string, message proto.Message) error {
	body, err := proto.Marshal(message)
	if err != nil {
		return err
	}
	return disk.WriteRecord(fileSystem, name, formatVersion, body)
}

func encodeMember(m Member) *pb.Member { return &pb.Member{Node: m.Node, Disk: m.Disk[:]} }

func decodeMember(m *pb.Member) Member {
	member := Member{Node: m.GetNode()}
	copy(member.Disk[:], m.GetDisk())
	return member
}

// replicaID is a Raft server id, and its address too. It names the node and one
// life of its storage, so that a replica that lost its data cannot vote as the
// one that made promises.
func replicaID(m Member) string { return fmt.Sprintf("%d/%s", m.Node, m.Disk) }

func nodeOf[ID ~string](replica ID) int32 {
	number, _, _ := strings.Cut(string(replica), "/")
	node, err := strconv.ParseInt(number, 10, 32)
	if err != nil {
		return NoLeader
	}
	return int32(node)
}

package replication

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/hashicorp/raft"

	"splav/disk"
	pb "splav/replication/replicationpb"
	"splav/replication/wal"
)

// salvageTermJump takes terms past any that the lost nodes may have shown to clients.
const salvageTermJump = 1 << 16

// Remains is what a stopped node holds of one group.
type Remains struct {
	Group GroupID
	// LastIndex and LastTerm are of the last entry here. Whatever the other
	// replicas committed after it is lost in a salvage.
	LastIndex, LastTerm uint64
	// Manifest is the state machine's, as of its last checkpoint.
	Manifest []byte
	// StateDir is the state machine's directory.
	StateDir string
	// Err says why the replica is of no use.
	Err error
}

// Survey reads the replicas in a stopped node's data directory.
func Survey(fileSystem disk.FS, dir string) ([]Remains, error) {
	return visitStopped(fileSystem, dir, false)
}

// Salvage is the way back from a lost majority. It makes a stopped node the only
// voter of every group that it holds, and starts a new incarnation of the cluster:
// the other nodes are refused until they return with empty directories.
func Salvage(fileSystem disk.FS, dir string) ([]Remains, error) {
	return visitStopped(fileSystem, dir, true)
}

func visitStopped(fileSystem disk.FS, dir string, seize bool) (remains []Remains, err error) {
	if _, err := fileSystem.Size(filepath.Join(dir, identityFile)); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a splav data directory", dir)
	}
	lock, err := lockDir(fileSystem, dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	id, err := readIdentity(fileSystem, dir)
	if err != nil {
		return nil, err
	}
	if id.cluster() == nil {
		return nil, fmt.Errorf("%s never belonged to a cluster", dir)
	}
	// The others are shut out first, so a salvage that is cut short can only be run again.
	if seize {
		if err := id.update(func(stored *pb.Identity) { stored.Cluster.Incarnation++ }); err != nil {
			return nil, err
		}
	}
	options := Options{FS: fileSystem, Dir: dir, CheckpointBytes: defaultCheckpointBytes}
	for _, group := range slices.Sorted(slices.Values(id.stored.Load().Groups)) {
		found := Remains{Group: GroupID(group), StateDir: stateDir(dir, GroupID(group))}
		found.Err = found.visit(options, seize)
		remains = append(remains, found)
	}
	return remains, nil
}

func (r *Remains) visit(options Options, seize bool) (err error) {
	dir, checkpoint := replicaDir(options.Dir, r.Group), &pb.Checkpoint{}
	if err := readMessage(options.FS, filepath.Join(dir, checkpointFile), checkpoint); err != nil {
		return err
	}
	if checkpoint.Position.GetIndex() == 0 {
		return errors.New("the replica had not been filled yet")
	}
	r.Manifest = checkpoint.Manifest
	log, err := wal.Open(walOptions(options, dir), decodePosition(checkpoint.Position))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	last := log.Last()
	if r.LastIndex, r.LastTerm = last.Index, last.Term; !seize {
		return nil
	}
	term := max(log.Vote().CurrentTerm, last.Term) + salvageTermJump
	if err := log.SaveVote(wal.Vote{CurrentTerm: term}); err != nil {
		return err
	}
	alone := raft.EncodeConfiguration(decodeServers([]*pb.Server{{Id: checkpoint.Replica, Voter: true}}))
	position := wal.Position{Index: last.Index + 1, Term: term}
	if err := log.Append([]wal.Draft{{Position: position, Type: uint8(raft.LogConfiguration), Parts: [][]byte{alone}}}); err != nil {
		return err
	}
	return log.Seal()
}

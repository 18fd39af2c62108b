package replication

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/google/uuid"
	"github.com/hashicorp/raft"

	"splav/disk"
	pb "splav/replication/replicationpb"
	"splav/replication/wal"
)

const (
	// salvageTermJump takes terms past any that lost nodes or entries may have shown to clients.
	salvageTermJump = 1 << 16
	// asideInfix marks what a salvage set aside. Only an operator removes it.
	asideInfix = ".aside-"
)

// Salvages rises whenever the group is salvaged, and so may have lost committed entries.
func (l Leadership) Salvages() uint64 { return l.Term / salvageTermJump }

// Salvage is the way back from a lost majority. It makes the node the only voter
// of every group that it holds, and starts a new incarnation of the cluster: the
// other nodes are refused until they return with empty directories.
func (s *Stopped) Salvage() error {
	// The others are shut out first, so a salvage that is cut short can only be run again.
	err := s.identity.update(func(stored *pb.Identity) {
		stored.Cluster.Incarnation++
		stored.Cluster.Recovery = rand.Uint64()
		if roster := stored.Book.GetRoster(); roster != nil {
			roster.Version = 0 // It may be ahead of the metadata that survived.
		}
	})
	if err != nil {
		return err
	}
	for _, r := range s.Replicas {
		if err := s.SalvageReplica(r); err != nil {
			return err
		}
	}
	return nil
}

// SalvageReplica restarts one group from what is readable here. Outside Salvage,
// that is safe only for a group that has no other replica.
func (s *Stopped) SalvageReplica(r *Remains) (err error) {
	switch {
	case r.CheckpointErr != nil:
		err = r.startEmpty(s.Node())
	case r.LogErr != nil:
		err = r.replaceLog()
	}
	if err == nil {
		err = r.seize()
	}
	if err != nil {
		return fmt.Errorf("salvage %s: %w", r.dir, err)
	}
	return nil
}

func (r *Remains) startEmpty(node int32) error {
	if err := r.setAside(r.dir, r.AsideDir); err != nil {
		return err
	}
	id := replicaID(Member{Node: node, Disk: uuid.New()})
	position := wal.Position{Index: foundingPosition.Index, Term: r.rescued.Term + salvageTermJump}
	r.checkpoint = &pb.Checkpoint{Replica: id, Position: encodePosition(position), ServersIndex: 1, Servers: []*pb.Server{{Id: id, Voter: true}}}
	if err := wal.Create(walOptions(r.options, r.dir), position); err != nil {
		return err
	}
	return writeMessage(r.options.FS, filepath.Join(r.dir, checkpointFile), r.checkpoint)
}

// replaceLog builds the new log beside the old, so that a crash leaves no half of one in use.
func (r *Remains) replaceLog() error {
	options := walOptions(r.options, r.dir)
	damaged := options.Dir
	options.Dir += ".new"
	if err := errors.Join(options.FS.Remove(options.Dir), wal.Create(options, r.position())); err != nil {
		return err
	}
	log, err := wal.Open(options, r.position())
	if err != nil {
		return err
	}
	drafts := make([]wal.Draft, len(r.rescued.Entries))
	for i, entry := range r.rescued.Entries {
		drafts[i] = wal.Draft{Position: entry.Position, Type: entry.Type, Parts: [][]byte{entry.Data}}
	}
	if err := errors.Join(log.Append(drafts), log.SaveVote(wal.Vote{CurrentTerm: r.rescued.Term + salvageTermJump}), log.Close()); err != nil {
		return err
	}
	aside, err := unusedName(options.FS, damaged+asideInfix)
	if err != nil {
		return err
	}
	if err := r.setAside(damaged, aside); err != nil {
		return err
	}
	return errors.Join(options.FS.Rename(options.Dir, damaged), options.FS.SyncDir(r.dir))
}

func (r *Remains) setAside(name, aside string) error {
	if err := r.options.FS.Rename(name, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return r.options.FS.SyncDir(filepath.Dir(name))
}

func unusedName(fileSystem disk.FS, prefix string) (string, error) {
	names, err := fileSystem.List(filepath.Dir(prefix))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	for number := 1; ; number++ {
		if name := prefix + strconv.Itoa(number); !slices.Contains(names, filepath.Base(name)) {
			return name, nil
		}
	}
}

// seize makes the replica its group's only voter, in a term far ahead.
func (r *Remains) seize() (err error) {
	log, err := wal.Open(walOptions(r.options, r.dir), r.position())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	last := log.Last()
	term := max(log.Vote().CurrentTerm, last.Term) + salvageTermJump
	if err := log.SaveVote(wal.Vote{CurrentTerm: term}); err != nil {
		return err
	}
	alone := raft.EncodeConfiguration(decodeServers([]*pb.Server{{Id: r.checkpoint.Replica, Voter: true}}))
	position := wal.Position{Index: last.Index + 1, Term: term}
	if err := log.Append([]wal.Draft{{Position: position, Type: uint8(raft.LogConfiguration), Parts: [][]byte{alone}}}); err != nil {
		return err
	}
	return log.Seal()
}

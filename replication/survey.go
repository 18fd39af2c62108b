package replication

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/hashicorp/raft"

	"splav/disk"
	pb "splav/replication/replicationpb"
	"splav/replication/wal"
)

var errUnfilled = errors.New("the replica had not been filled yet")

// Stopped is a stopped node's data directory, locked until Close.
type Stopped struct {
	// Replicas are in order of group.
	Replicas []*Remains

	options  Options
	identity *identity
	unlock   func() error
}

// Remains is what a stopped node holds of one group.
type Remains struct {
	Group GroupID
	// Manifest is the state machine's, as of its last checkpoint.
	Manifest []byte
	// StateDir is the state machine's directory.
	StateDir string
	// Pending counts the readable entries after the checkpoint.
	Pending uint64
	// LogErr says that the write-ahead log is damaged. A salvage keeps the Pending
	// entries, and loses the Stranded ones and any that can no longer be seen.
	LogErr   error
	Stranded uint64
	// CheckpointErr says that there is no state to start from. A salvage makes the
	// replica empty, and keeps its files in AsideDir.
	CheckpointErr error
	AsideDir      string

	options    Options
	dir        string
	checkpoint *pb.Checkpoint
	rescued    wal.Rescued
}

// Survey reads the replicas in a stopped node's data directory, and changes nothing.
func Survey(fileSystem disk.FS, dir string) (*Stopped, error) {
	if _, err := fileSystem.Size(filepath.Join(dir, identityFile)); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a splav data directory", dir)
	}
	lock, err := lockDir(fileSystem, dir)
	if err != nil {
		return nil, err
	}
	s := &Stopped{options: Options{FS: fileSystem, Dir: dir, CheckpointBytes: defaultCheckpointBytes}, unlock: lock.Close}
	if err := s.read(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close unlocks the directory.
func (s *Stopped) Close() error { return s.unlock() }

// Node is the id of the node that the directory belongs to.
func (s *Stopped) Node() int32 { return s.identity.self.Node }

// Peers are the ids of the cluster's other nodes.
func (s *Stopped) Peers() (nodes []int32) {
	for _, p := range rosterOf(s.identity.stored.Load()).Peers {
		if node := p.Member.GetNode(); node != s.Node() {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// Replica is nil if the node holds none of the group.
func (s *Stopped) Replica(group GroupID) *Remains {
	if at := slices.IndexFunc(s.Replicas, func(r *Remains) bool { return r.Group == group }); at >= 0 {
		return s.Replicas[at]
	}
	return nil
}

func (s *Stopped) read() (err error) {
	dir := s.options.Dir
	if s.identity, err = readIdentity(s.options.FS, dir); err != nil {
		return err
	}
	if s.identity.cluster() == nil {
		return fmt.Errorf("%s never belonged to a cluster", dir)
	}
	for _, number := range slices.Sorted(slices.Values(s.identity.stored.Load().Groups)) {
		group := GroupID(number)
		if s.identity.hasDropped(group) {
			continue
		}
		r := &Remains{Group: group, StateDir: stateDir(dir, group), options: s.options, dir: replicaDir(dir, group), checkpoint: &pb.Checkpoint{}}
		if err := r.read(); err != nil {
			return err
		}
		s.Replicas = append(s.Replicas, r)
	}
	return nil
}

// read fails only on what is no damage, such as a lack of permission.
func (r *Remains) read() error {
	err := readMessage(r.options.FS, filepath.Join(r.dir, checkpointFile), r.checkpoint)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, disk.ErrDamaged):
		r.CheckpointErr = err
	case err != nil:
		return err
	case r.checkpoint.Position.GetIndex() == 0:
		r.CheckpointErr = errUnfilled
	default:
		r.Manifest = r.checkpoint.Manifest
		return r.readLog()
	}
	if r.AsideDir, err = unusedName(r.options.FS, r.dir+asideInfix); err != nil {
		return err
	}
	r.rescued, err = wal.Rescue(walOptions(r.options, r.dir), wal.Position{}) // for its term
	r.rescued.Entries = nil
	return err
}

// Unfilled reports a replica that is empty for no fault: it was waiting for its peers.
func (r *Remains) Unfilled() bool { return errors.Is(r.CheckpointErr, errUnfilled) }

func (r *Remains) position() wal.Position { return decodePosition(r.checkpoint.Position) }

func (r *Remains) openReadOnly() (*wal.Log, error) {
	options := walOptions(r.options, r.dir)
	options.ReadOnly = true
	return wal.Open(options, r.position())
}

func (r *Remains) readLog() error {
	log, err := r.openReadOnly()
	if err == nil {
		r.Pending = log.Last().Index - r.position().Index
		return log.Close()
	}
	if !errors.Is(err, disk.ErrDamaged) {
		return err
	}
	r.LogErr = err
	r.rescued, err = wal.Rescue(r.damagedLog(), r.position())
	r.Pending, r.Stranded = uint64(len(r.rescued.Entries)), r.rescued.Stranded
	return err
}

// damagedLog is the log, or the one last set aside if a salvage was cut short before replacing it.
func (r *Remains) damagedLog() wal.Options {
	options := walOptions(r.options, r.dir)
	names, _ := r.options.FS.List(r.dir)
	for number := 1; !slices.Contains(names, walDir) && slices.Contains(names, walDir+asideInfix+strconv.Itoa(number)); number++ {
		options.Dir = filepath.Join(r.dir, walDir+asideInfix+strconv.Itoa(number))
	}
	return options
}

// Commands returns those of the Pending entries. A salvage commits them all.
func (r *Remains) Commands() (commands []Entry, err error) {
	entries := r.rescued.Entries
	if r.LogErr == nil && r.Pending > 0 {
		if entries, err = r.readPending(); err != nil {
			return nil, err
		}
	}
	for _, entry := range entries {
		for data := entry.Data; raft.LogType(entry.Type) == raft.LogCommand && len(data) > 0; {
			var command []byte
			if command, data, err = nextCommand(data); err != nil {
				return nil, err
			}
			commands = append(commands, Entry{Index: entry.Index, Term: entry.Term, Command: command})
		}
	}
	return commands, nil
}

func (r *Remains) readPending() (entries []wal.Entry, err error) {
	log, err := r.openReadOnly()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	for uint64(len(entries)) < r.Pending {
		read, err := log.Read(r.position().Index+uint64(len(entries))+1, log.Last().Index, maxApplyBytes)
		if err != nil {
			return nil, err
		}
		for _, entry := range read.Entries {
			entry.Data = slices.Clone(entry.Data)
			entries = append(entries, entry)
		}
		read.Release()
	}
	return entries, nil
}

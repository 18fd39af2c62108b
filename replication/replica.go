package replication

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/google/uuid"

	"splav/disk"
	pb "splav/replication/replicationpb"
	"splav/replication/wal"
)

const (
	checkpointFile = "checkpoint"
	walDir         = "wal"
	damagedInfix   = ".damaged-"

	maxWALFileBytes = 16 << 20
	minWALFileBytes = 64 << 10

	minRestartDelay = 50 * time.Millisecond
	maxRestartDelay = 10 * time.Second
	// maxUnreadableStarts take about a minute.
	maxUnreadableStarts = 13
)

// foundingPosition is the checkpoint that founders start from. Raft would send
// a new member index 1 as an entry, so the log must not claim to reach back to it.
var foundingPosition = wal.Position{Index: 2, Term: 1}

// replica is this node's copy of a group. It outlives the instances of Raft that run it.
type replica struct {
	host    *Host
	spec    Spec
	machine machine
	placer  Placer // or nil
	logger  *slog.Logger
	dir     string

	// life ends when the Host closes or the group is dropped, and then ended is closed.
	life  context.Context
	end   context.CancelCauseFunc
	ended chan struct{}

	unreadableStarts int

	current  atomic.Pointer[instance]
	serving  atomic.Pointer[reign]
	applied  atomic.Uint64
	advanced broadcast
	awaited  atomic.Int32 // callers of WaitApplied
}

func replicaDir(dataDir string, group GroupID) string {
	return filepath.Join(dataDir, groupsDir, strconv.Itoa(int(group)))
}

func stateDir(dataDir string, group GroupID) string {
	return filepath.Join(replicaDir(dataDir, group), "state")
}

func newReplica(h *Host, spec Spec, machine machine) *replica {
	r := &replica{
		host: h, spec: spec, machine: machine, ended: make(chan struct{}),
		logger: h.logger.With("raft_group", spec.ID), dir: replicaDir(h.options.Dir, spec.ID),
	}
	r.life, r.end = context.WithCancelCause(h.ctx)
	return r
}

// run keeps an instance running. Raft cannot survive a failed write, and its
// state machine has no way to report one, so the remedy for all is a new instance.
func (r *replica) run(started chan<- error) {
	defer close(r.ended)
	ctx := r.life
	for delay := minRestartDelay; ctx.Err() == nil; {
		in, err := r.start()
		if started != nil {
			if err != nil && r.spec.Required {
				started <- err
				return
			}
			close(started)
			started = nil
		}
		began := time.Now()
		if err == nil {
			err = in.run()
		}
		if err == nil || ctx.Err() != nil {
			continue
		}
		if time.Since(began) > maxRestartDelay {
			delay = minRestartDelay
		}
		r.logger.Error("replica stopped, and will recover from its checkpoint", "cause", err, "after", delay)
		sleep(ctx, nil, delay)
		delay = min(2*delay, maxRestartDelay)
	}
	if started != nil {
		started <- context.Cause(ctx)
	}
}

func (r *replica) start() (*instance, error) {
	in, err := r.load()
	if !r.isDamage(err) {
		return in, err
	}
	switch nodes := len(r.nodes()); {
	case nodes == 1:
		return nil, fmt.Errorf("%w; there is no other replica, so stop the node and run `splav log repair --data-dir %s`", err, r.host.options.Dir)
	case nodes == 2 && slices.Equal(r.spec.Founders, []Member{r.host.Self()}):
		return nil, fmt.Errorf("%w; the other replica has no vote, so stop both nodes and run `splav cluster recover`", err)
	}
	// It may have lost a vote or an entry that it acknowledged, so it must never vote again.
	aside := r.dir + damagedInfix + uuid.NewString()
	r.logger.Error("replica is damaged, and will be rebuilt from the others", "cause", err, "kept_in", aside)
	if err := r.host.options.FS.Rename(r.dir, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := r.host.options.FS.SyncDir(filepath.Dir(r.dir)); err != nil {
		return nil, err
	}
	if err := r.create(r.newcomer()); err != nil {
		return nil, err
	}
	return r.load()
}

// isDamage counts a bad sector as damage, but not a disk that fails a few reads.
func (r *replica) isDamage(err error) bool {
	var failed *fs.PathError
	if errors.As(err, &failed) && failed.Op == "read" && errors.Is(failed, syscall.EIO) {
		r.unreadableStarts++
	} else {
		r.unreadableStarts = 0
	}
	return errors.Is(err, disk.ErrDamaged) || r.unreadableStarts == maxUnreadableStarts
}

func (r *replica) load() (*instance, error) {
	checkpoint, err := r.readCheckpoint()
	if err != nil {
		return nil, err
	}
	// After a kill the checkpoint's name may be unsynced, and the log is about to rely on it.
	if err := r.host.options.FS.SyncDir(r.dir); err != nil {
		return nil, err
	}
	if err := r.host.identity.recordGroup(r.spec.ID); err != nil {
		return nil, err
	}
	log, err := wal.Open(walOptions(r.host.options, r.dir), decodePosition(checkpoint.Position))
	if err != nil {
		return nil, err
	}
	r.applied.Store(0) // Until Recover succeeds, the state is neither the old one nor the checkpoint's.
	if err := r.machine.Recover(checkpoint.Manifest); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	r.applied.Store(checkpoint.Position.GetIndex())
	r.advanced.notify()
	in, err := startInstance(r, log, checkpoint)
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return in, nil
}

func (r *replica) readCheckpoint() (*pb.Checkpoint, error) {
	checkpoint := &pb.Checkpoint{}
	err := readMessage(r.host.options.FS, filepath.Join(r.dir, checkpointFile), checkpoint)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return checkpoint, err
	case r.host.identity.hasHeld(r.spec.ID):
		return nil, fmt.Errorf("%w: %w", disk.ErrDamaged, err)
	case slices.Contains(r.spec.Founders, r.host.Self()):
		checkpoint = r.founder()
	default:
		checkpoint = r.newcomer()
	}
	return checkpoint, r.create(checkpoint)
}

func (r *replica) writeCheckpoint(checkpoint *pb.Checkpoint) error {
	return writeMessage(r.host.options.FS, filepath.Join(r.dir, checkpointFile), checkpoint)
}

func (r *replica) founder() *pb.Checkpoint {
	checkpoint := &pb.Checkpoint{Replica: replicaID(r.host.Self()), Position: encodePosition(foundingPosition), ServersIndex: 1}
	for _, founder := range r.spec.Founders {
		checkpoint.Servers = append(checkpoint.Servers, &pb.Server{Id: replicaID(founder), Voter: true})
	}
	return checkpoint
}

// newcomer has an id that is in no configuration until a leader adds it.
func (r *replica) newcomer() *pb.Checkpoint {
	return &pb.Checkpoint{Replica: replicaID(Member{Node: r.host.options.Node, Disk: uuid.New()}), Position: &pb.Position{}}
}

// create writes the checkpoint last: until it is there, the replica does not exist.
func (r *replica) create(checkpoint *pb.Checkpoint) error {
	fileSystem := r.host.options.FS
	if err := fileSystem.Remove(r.dir); err != nil {
		return err
	}
	if err := wal.Create(walOptions(r.host.options, r.dir), decodePosition(checkpoint.Position)); err != nil {
		return err
	}
	if err := disk.MakeDir(fileSystem, r.host.GroupDir(r.spec.ID)); err != nil {
		return err
	}
	return r.writeCheckpoint(checkpoint)
}

// discardDamaged frees what start set aside. Call it once the replica is whole again.
func (r *replica) discardDamaged() error {
	parent, own := filepath.Split(r.dir)
	names, err := r.host.options.FS.List(filepath.Clean(parent))
	for _, name := range names {
		if strings.HasPrefix(name, own+damagedInfix) {
			err = errors.Join(err, r.host.options.FS.Remove(filepath.Join(parent, name)))
		}
	}
	return err
}

func walOptions(options Options, replicaDir string) wal.Options {
	fileBytes := min(max(options.CheckpointBytes/4, minWALFileBytes), maxWALFileBytes)
	fileBytes -= fileBytes % disk.BlockBytes
	return wal.Options{
		FS: options.FS, Dir: filepath.Join(replicaDir, walDir),
		MaxFileBytes: fileBytes, MaxSpareFiles: int(burstFactor * options.CheckpointBytes / fileBytes),
	}
}

func encodePosition(p wal.Position) *pb.Position { return &pb.Position{Index: p.Index, Term: p.Term} }

func decodePosition(p *pb.Position) wal.Position {
	return wal.Position{Index: p.GetIndex(), Term: p.GetTerm()}
}

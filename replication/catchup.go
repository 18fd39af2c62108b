package replication

import (
	"context"
	"errors"
	"time"

	pb "splav/replication/replicationpb"
)

// catchUp is why an instance stops when its leader's log no longer reaches back to it.
type catchUp struct {
	source     int32
	checkpoint *pb.Checkpoint
	outcome    chan error
}

func (*catchUp) Error() string { return "the replica is catching up" }

// install answers a leader's checkpoint. Raft is not asked: it would take an
// older checkpoint too, and afterwards go by a last index that it no longer has.
func (in *instance) install(request *pb.Request, checkpoint *pb.Checkpoint) (*pb.Response, error) {
	switch term := in.raft.CurrentTerm(); {
	case request.Term < term:
		return &pb.Response{Term: term}, nil
	case request.Term > term:
		// Otherwise a deposed leader could still append, on top of a checkpoint that it lacks.
		if err := in.followIn(request.Term); err != nil {
			return nil, err
		}
	}
	position := decodePosition(checkpoint.Position)
	if in.applied.Load() < position.Index && !in.log.Holds(position) {
		behind := &catchUp{source: nodeOf(request.Sender), checkpoint: checkpoint, outcome: make(chan error, 1)}
		in.stop(behind)
		var chosen *catchUp
		if cause := context.Cause(in.ctx); !errors.As(cause, &chosen) || chosen != behind {
			return nil, cause
		}
		if err := <-behind.outcome; err != nil {
			return nil, err
		}
	}
	return &pb.Response{Term: request.Term, Accepted: true}, nil
}

// run pulls the state while Raft is stopped. The next instance starts from the
// new checkpoint, and drops the log that does not lead through it.
func (c *catchUp) run(in *instance) (err error) {
	defer func() { c.outcome <- err }()
	position := decodePosition(c.checkpoint.Position)
	if in.applier.broken {
		return errors.New("the state machine failed before it could catch up")
	}
	if in.applied.Load() >= position.Index || in.log.Holds(position) {
		return nil
	}
	began := time.Now()
	in.logger.Info("catching up", "source", c.source, "from_index", in.applied.Load(), "to_index", position.Index)
	if c.checkpoint.Manifest, err = in.machine.CatchUp(in.life, c.source, c.checkpoint.Manifest); err != nil {
		return err
	}
	c.checkpoint.Replica = in.id
	if err := in.writeCheckpoint(c.checkpoint); err != nil {
		return err
	}
	in.logger.Info("caught up", "took", time.Since(began).Round(time.Millisecond))
	return nil
}

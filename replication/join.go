package replication

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"splav/replication/peer"
	pb "splav/replication/replicationpb"
)

// admitTimeout is less than a hello may take.
const admitTimeout = 4 * time.Second

// Admit adds a node to the roster, or gives the reason why it never will. It is
// called again, with the same node, after an error or a lost answer.
type Admit func(ctx context.Context, joiner *pb.Peer) (refusal string, err error)

// AdmitWith lets other nodes join through this one.
func (h *Host) AdmitWith(admit Admit) { h.admit.Store(&admit) }

func (h *Host) greetJoiner(hello *pb.Hello) *pb.Hello {
	refusal, err := "", errors.New("it is still starting")
	if admit := h.admit.Load(); admit != nil {
		ctx, cancel := context.WithTimeout(h.ctx, admitTimeout)
		defer cancel()
		refusal, err = (*admit)(ctx, &pb.Peer{Member: hello.Member, Address: hello.Address})
	}
	answer := h.hello()
	if answer.Refusal = refusal; err != nil {
		answer.Obstacle = strings.ToValidUTF8(err.Error(), "?")
	}
	return answer
}

func (h *Host) greetAt(ctx context.Context, address string, join bool) (*pb.Hello, error) {
	hello := h.hello()
	hello.Join = join
	return (&peer.Client{Address: address, Dial: h.options.Dial, Hello: func() *pb.Hello { return hello }}).Greet(ctx)
}

// join asks the member at address until it is admitted or refused.
func (h *Host) join(ctx context.Context, address string) error {
	if h.options.Listener == nil || h.options.Address == "" {
		return fmt.Errorf("the cluster at %s must be able to reach a node that joins it: give --peer-listen", address)
	}
	if err := h.identity.update(func(stored *pb.Identity) { stored.Joining = address }); err != nil {
		return err
	}
	var firstRefused time.Time
	for nextLog := time.Now().Add(foundingLogDelay); ctx.Err() == nil; sleep(ctx, nil, maxRedialDelay) {
		answer, err := h.greetAt(ctx, address, true)
		switch {
		case err != nil:
		case checkProtocol(answer) != nil:
			return checkProtocol(answer)
		case answer.Run == h.run:
			return errors.Join(fmt.Errorf("--join %s is this node's own address; give that of a node in the cluster", address), h.identity.discard())
		case answer.Obstacle != "":
			err = errors.New(answer.Obstacle)
		case answer.Refusal == "":
			return h.enter(answer)
		case firstRefused.IsZero():
			firstRefused = time.Now()
		case time.Since(firstRefused) > idTakenLimit:
			// The directory is left as new, so that it can be started with another id.
			return errors.Join(fmt.Errorf("the cluster at %s refuses node %d: %s", address, h.options.Node, answer.Refusal), h.identity.discard())
		}
		if err != nil && time.Now().After(nextLog) {
			h.logger.Info("waiting to join the cluster", "through", address, "cause", err)
			nextLog = time.Now().Add(15 * foundingLogDelay)
		}
	}
	return context.Cause(ctx)
}

// checkJoined is what the address to join means to a node that has a cluster. It
// need not answer, since that node may be long gone.
func (h *Host) checkJoined(ctx context.Context) error {
	if h.options.Join == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	answer, err := h.greetAt(ctx, h.options.Join, false)
	switch ours := h.identity.cluster(); {
	case err == nil && sameCluster(answer.Cluster, ours):
		h.hearRoster(answer.Roster)
		h.hearAddress(answer.Member.GetNode(), answer.Address)
	case len(h.links()) > 0:
		// Its own peers say whether it is in the wrong cluster, not whoever has that address now.
	case err != nil:
		h.logger.Warn("this node is a cluster of its own, and joins no other", "join", h.options.Join, "data", h.options.Dir)
	default:
		return fmt.Errorf("data directory %s holds a cluster of its own, %s, so it cannot join the one at %s: give an empty directory",
			h.options.Dir, ours.Id, h.options.Join)
	}
	return h.checkMember()
}

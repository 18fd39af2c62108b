package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"google.golang.org/protobuf/proto"

	"splav/cluster/clusterpb"
	"splav/replication"
)

const (
	decideMethod = "cluster.decide"

	// leaderWait outlasts an election, so a request fails only without a majority.
	leaderWait = 5 * time.Second
	// requestTimeout bounds one request to the metadata leader, with its retries.
	requestTimeout = 30 * time.Second
)

var errOvertaken = errors.New("another change to the metadata came first")

// ask has the metadata leader decide a request, and returns once this node's
// Image shows the result. After REQUEST_TIMED_OUT the request may still take effect.
func (c *Cluster) ask(ctx context.Context, request *clusterpb.Request) (*clusterpb.Reply, error) {
	ctx, cancel := c.bound(ctx, requestTimeout)
	defer cancel()
	request.Seen = c.Image().version
	for {
		leader, err := c.awaitMetadataLeader(ctx)
		if err != nil {
			return nil, err
		}
		changed := c.Changed()
		reply, err := c.attempt(ctx, leader, request)
		if err == nil {
			return reply, c.absorb(ctx, reply)
		}
		if !pause(ctx, changed, retryPause) {
			return nil, fmt.Errorf("%w: the metadata leader, node %d, did not decide in time: %s", kerr.RequestTimedOut, leader, err.Error())
		}
	}
}

// attempt gives up as soon as the node no longer leads, since it may be stuck.
func (c *Cluster) attempt(ctx context.Context, leader int32, request *clusterpb.Request) (*clusterpb.Reply, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		c.await(ctx, func() bool { return c.metadataLeader() != leader })
		cancel()
	}()
	reply := &clusterpb.Reply{}
	return reply, c.call(ctx, leader, decideMethod, request, reply)
}

func (c *Cluster) absorb(ctx context.Context, reply *clusterpb.Reply) error {
	if reply.TooLarge {
		return fmt.Errorf("%w: the change is larger than %d bytes; split the request", kerr.PolicyViolation, replication.MaxCommandBytes)
	}
	if err := c.awaitVersion(ctx, reply.Index, reply.Version); err != nil {
		return fmt.Errorf("%w: this node's metadata is behind: %s", kerr.RequestTimedOut, err.Error())
	}
	return nil
}

// awaitVersion waits until the Image has a version that the leader reported.
func (c *Cluster) awaitVersion(ctx context.Context, index, version uint64) error {
	if c.Image().version >= version {
		return nil
	}
	return c.metadata.WaitApplied(ctx, index)
}

// refresh makes the Image show every change that was committed before the call.
func (c *Cluster) refresh(ctx context.Context) (*Image, error) {
	_, err := c.ask(ctx, &clusterpb.Request{})
	return c.Image(), err
}

func (c *Cluster) metadataLeader() int32 { return c.reachableLeader(c.host.Leadership(metadataGroup)) }

func (c *Cluster) awaitMetadataLeader(ctx context.Context) (leader int32, err error) {
	ctx, cancel := context.WithTimeout(ctx, leaderWait)
	defer cancel()
	if !c.await(ctx, func() bool { leader = c.metadataLeader(); return leader != replication.NoLeader }) {
		return leader, fmt.Errorf("%w: the metadata has no leader; a majority of its voters must be up", kerr.RequestTimedOut)
	}
	return leader, nil
}

// decide is the metadata leader's side of ask.
func (c *Cluster) decide(ctx context.Context, request *clusterpb.Request) (*clusterpb.Reply, error) {
	term, leading := c.metadata.Term()
	if !leading {
		return nil, replication.ErrNotLeader
	}
	// Refusals and answers that write nothing must not come from a deposed leader.
	index, err := c.metadata.Barrier(ctx)
	if err != nil {
		return nil, err
	}
	select {
	case c.planning <- struct{}{}:
		defer func() { <-c.planning }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	image := c.Image()
	change, reply := plan(image, c.circumstances(image), request)
	if change == nil {
		reply.Index = max(index, image.index)
		return reply, nil
	}
	command, err := proto.Marshal(change)
	if err != nil {
		return nil, err
	}
	proposal := c.metadata.Propose(ctx, term, command)
	made, err := proposal.Wait(ctx)
	switch {
	case errors.Is(err, replication.ErrTooLarge):
		return &clusterpb.Reply{TooLarge: true}, nil
	case err != nil:
		return nil, err
	case !made:
		return nil, errOvertaken
	}
	reply.Index = proposal.Index()
	if len(change.Nodes) > 0 || request.Moves != nil {
		// Followers learn of a commit with the next entry, and need an address or a move now.
		_, err = c.metadata.Barrier(ctx)
	}
	return reply, err
}

// circumstances has the members as candidates, each with the disk it has now, or
// else last registered. A founder that has not registered yet is about to, so it counts as up.
func (c *Cluster) circumstances(image *Image) circumstances {
	now := circumstances{lanes: c.lanes, incarnation: incarnation(c.host.Incarnation()), settings: c.settings}
	for _, peer := range c.members(image) {
		next := candidate{Member: replication.Member{Node: peer.Member.Node, Disk: idFrom(peer.Member.Disk)}}
		if node, registered := image.Node(next.Node); registered {
			next.Disk = node.Disk
		} else {
			next.up = slices.Contains(c.host.Founders(), next.Member)
		}
		// A node that was wiped is reachable before its registration commits.
		if disk, reachable := c.host.Disk(next.Node); reachable {
			next.Disk, next.up = disk, true
		}
		now.candidates = append(now.candidates, next)
	}
	return now
}

func (c *Cluster) call(ctx context.Context, node int32, method string, request, reply proto.Message) error {
	encoded, err := proto.Marshal(request)
	if err != nil {
		return err
	}
	if encoded, err = c.host.Call(ctx, node, method, encoded); err != nil {
		return err
	}
	return proto.Unmarshal(encoded, reply)
}

// serve is the other side of call.
func serve[R any, Request interface {
	*R
	proto.Message
}, Reply proto.Message](c *Cluster, method string, handle func(context.Context, Request) (Reply, error)) {
	c.host.Handle(method, func(ctx context.Context, encoded []byte) ([]byte, error) {
		ctx, cancel := c.bound(ctx, requestTimeout)
		defer cancel()
		request := Request(new(R))
		if err := proto.Unmarshal(encoded, request); err != nil {
			return nil, err
		}
		reply, err := handle(ctx, request)
		if err != nil {
			return nil, err
		}
		return proto.Marshal(reply)
	})
}

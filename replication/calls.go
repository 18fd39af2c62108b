package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "splav/replication/replicationpb"
)

// maxCallTime bounds a call whose context has no earlier deadline.
const maxCallTime = time.Minute

var (
	errStopping    = errors.New("the node is stopping")
	errUnreachable = errors.New("the node is unreachable")
)

// Method serves requests that nodes send each other outside Raft.
type Method func(ctx context.Context, request []byte) ([]byte, error)

// Handle makes a method callable on this node.
func (h *Host) Handle(name string, method Method) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.methods[name] = method
}

// Call runs a method on a node, which may be this one. It fails as soon as the
// node is unreachable. Another node's error arrives as text only.
func (h *Host) Call(ctx context.Context, node int32, name string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, maxCallTime)
	defer cancel()
	if node == h.options.Node {
		return h.runMethod(ctx, name, request)
	}
	deadline, _ := ctx.Deadline()
	call := &pb.Call{Method: name, TimeoutMs: time.Until(deadline).Milliseconds() + 1}
	response, err := h.send(ctx, node, &pb.Request{Kind: &pb.Request_Call{Call: call}}, request)
	if err != nil {
		return nil, fmt.Errorf("%s on node %d: %w", name, node, err)
	}
	return response.Body, nil
}

func (h *Host) runMethod(ctx context.Context, name string, request []byte) ([]byte, error) {
	h.mu.RLock()
	method := h.methods[name]
	h.mu.RUnlock()
	if method == nil {
		return nil, fmt.Errorf("node %d does not serve %q", h.options.Node, name)
	}
	return method(ctx, request)
}

func (h *Host) send(ctx context.Context, node int32, request *pb.Request, payload ...[]byte) (*pb.Response, error) {
	l := h.links()[node]
	if l == nil || !h.Reachable(node) {
		return nil, errUnreachable
	}
	return l.client.Send(ctx, request, payload...)
}

// handle routes every request from another node.
func (h *Host) handle(ctx context.Context, request *pb.Request, payload []byte) *pb.Response {
	switch kind := request.Kind.(type) {
	case *pb.Request_Watch:
		return h.answerWatch(ctx, kind.Watch)
	case *pb.Request_Call:
		ctx, cancel := context.WithTimeout(ctx, min(time.Duration(kind.Call.TimeoutMs)*time.Millisecond, maxCallTime))
		defer cancel()
		body, err := h.runMethod(ctx, kind.Call.Method, slices.Clone(payload))
		if err != nil {
			return refusal(err)
		}
		return &pb.Response{Body: body}
	}
	h.mu.RLock()
	r := h.replicas[GroupID(request.Group)]
	h.mu.RUnlock()
	var in *instance
	if r != nil {
		in = r.current.Load()
	}
	if in == nil || in.id != request.Replica {
		return refusal(errors.New("that replica is not running"))
	}
	response, err := in.handle(request, payload)
	if err != nil {
		return refusal(err)
	}
	return response
}

func refusal(err error) *pb.Response {
	return &pb.Response{Error: strings.ToValidUTF8(cmp.Or(err.Error(), "refused"), "?")}
}

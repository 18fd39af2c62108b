package replication

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	pb "splav/replication/replicationpb"
)

const (
	foundingRetryDelay = 20 * time.Millisecond
	foundingLogDelay   = 2 * time.Second
)

func (h *Host) peerIDs() []int32 {
	ids := append(slices.Collect(maps.Keys(h.links)), h.options.Node)
	slices.Sort(ids)
	return ids
}

func (h *Host) checkFounders(cluster *pb.Cluster, whose string) error {
	var founders []int32
	for _, founder := range cluster.Founders {
		founders = append(founders, founder.Node)
	}
	if !slices.Equal(founders, h.peerIDs()) {
		return fmt.Errorf("%s belongs to cluster %s of the nodes %v, but the peers given are %v",
			whose, cluster.Id, founders, h.peerIDs())
	}
	return nil
}

// findCluster returns once the identity names a cluster.
func (h *Host) findCluster(ctx context.Context) error {
	if cluster := h.identity.cluster(); cluster != nil {
		return h.checkFounders(cluster, "data directory "+h.options.Dir)
	}
	nextLog := time.Now().Add(foundingLogDelay)
	for delay := foundingRetryDelay; ; {
		hellos := h.greetAll(ctx)
		cluster, err := h.chooseCluster(hellos)
		if err != nil {
			return err
		}
		if cluster != nil {
			return h.identity.update(func(stored *pb.Identity) { stored.Cluster = cluster })
		}
		if time.Now().After(nextLog) {
			silent := slices.DeleteFunc(h.peerIDs(), func(node int32) bool { return hellos[node] != nil })
			h.logger.Info("waiting for all founding nodes to start", "missing", silent)
			nextLog, delay = time.Now().Add(15*foundingLogDelay), maxRedialDelay
		}
		select {
		case err := <-h.failed:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(delay):
		}
	}
}

// greetAll returns the hellos of the nodes that answer, this one among them.
func (h *Host) greetAll(ctx context.Context) map[int32]*pb.Hello {
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	hellos := map[int32]*pb.Hello{h.options.Node: h.hello()}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for node, l := range h.links {
		calls.Go(func() {
			if answer, err := l.client.Greet(ctx); err == nil {
				mu.Lock()
				defer mu.Unlock()
				hellos[node] = answer
			}
		})
	}
	calls.Wait()
	return hellos
}

// chooseCluster adopts the cluster of any peer that has one. Only when every
// peer says that it never had one is a cluster founded, and then by the lowest
// node alone, so that all agree on the founders' disks.
func (h *Host) chooseCluster(hellos map[int32]*pb.Hello) (*pb.Cluster, error) {
	var adopted *pb.Cluster
	for node, l := range h.links {
		answer := hellos[node]
		if answer == nil {
			continue
		}
		if err := l.checkNode(answer); errors.Is(err, errIDTaken) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if answer.Cluster == nil {
			continue
		}
		if err := h.checkFounders(answer.Cluster, fmt.Sprintf("node %d", node)); err != nil {
			return nil, err
		}
		if adopted != nil && adopted.Id != answer.Cluster.Id {
			return nil, fmt.Errorf("the peers belong to different clusters, %s and %s", adopted.Id, answer.Cluster.Id)
		}
		if adopted == nil || answer.Cluster.Incarnation > adopted.Incarnation {
			adopted = answer.Cluster
		}
	}
	nodes := h.peerIDs()
	if adopted != nil || len(hellos) < len(nodes) || nodes[0] != h.options.Node {
		return adopted, nil
	}
	founded := &pb.Cluster{Id: newClusterID()}
	for _, node := range nodes {
		founded.Founders = append(founded.Founders, hellos[node].Member)
	}
	return founded, nil
}

// newClusterID is 22 characters, and never starts like a command-line flag.
func newClusterID() string {
	for {
		random := uuid.New()
		if id := base64.RawURLEncoding.EncodeToString(random[:]); id[0] != '-' {
			return id
		}
	}
}

// awaitAdmission gives the peers that are up a chance to refuse this node.
func (h *Host) awaitAdmission(ctx context.Context) error {
	for {
		changed := h.Changed()
		view := h.board.view()
		select {
		case err := <-h.failed:
			return err
		default:
		}
		if len(view.reports) > len(h.peerIDs())/2 || len(view.heardOf) == len(h.links) {
			return nil
		}
		select {
		case err := <-h.failed:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		}
	}
}

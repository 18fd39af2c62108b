package replication

import (
	"cmp"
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

// invitationWait outlasts the redialling of nodes that miss this one.
const invitationWait = 2 * maxRedialDelay

func (h *Host) peerIDs() []int32 {
	ids := append(slices.Collect(maps.Keys(h.links())), h.options.Node)
	slices.Sort(ids)
	return ids
}

// checkPeers refuses a cluster that does not know every one of the peers given.
func (h *Host) checkPeers(cluster *pb.Cluster, roster *pb.Roster, whose string) error {
	var members []int32
	for _, p := range roster.GetPeers() {
		members = append(members, p.Member.GetNode())
	}
	past := slices.Concat(cluster.Founders, roster.GetRemoved())
	for _, node := range slices.Sorted(maps.Keys(h.options.Peers)) {
		isPast := node != h.options.Node && slices.ContainsFunc(past, func(m *pb.Member) bool { return m.Node == node })
		if !isPast && !slices.Contains(members, node) {
			return fmt.Errorf("%s belongs to cluster %s of the nodes %v, but the peers given have node %d; a node is added with --join, not --peers",
				whose, cluster.Id, members, node)
		}
	}
	return nil
}

// findCluster returns once the identity names a cluster.
func (h *Host) findCluster(ctx context.Context) error {
	stored := h.identity.stored.Load()
	switch {
	case stored.Cluster != nil:
		return h.checkJoined(ctx)
	case h.options.Join != "" || stored.Joining != "":
		return h.join(ctx, cmp.Or(h.options.Join, stored.Joining))
	case len(h.links()) == 0 && h.options.Listener != nil:
		// The first node of a grown cluster that lost its disk is started just as it was then.
		sleep(ctx, nil, invitationWait)
	}
	return h.found(ctx)
}

// enter makes this node one of the cluster that a hello describes.
func (h *Host) enter(hello *pb.Hello) error {
	h.reviseBook(func(book *pb.AddressBook) { setRoster(book, hello.Roster) })
	return h.identity.update(func(stored *pb.Identity) {
		stored.Cluster, stored.Book, stored.Joining = hello.Cluster, h.book.current.Load(), ""
	})
}

func (h *Host) found(ctx context.Context) error {
	nextLog := time.Now().Add(foundingLogDelay)
	for delay := foundingRetryDelay; ; {
		hellos := h.greetAll(ctx)
		// The founders may all be empty while the nodes that joined them are not.
		if hello := h.invitation.Load(); hello != nil && !slices.ContainsFunc(slices.Collect(maps.Values(hellos)), hasCluster) {
			h.logger.Info("the data directory is empty, and will be filled from the cluster that counts this node as its own", "cluster", hello.Cluster.Id)
			return h.enter(hello)
		}
		chosen, err := h.chooseCluster(hellos)
		if err != nil {
			return err
		}
		if chosen != nil {
			return h.enter(chosen)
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

func hasCluster(hello *pb.Hello) bool { return hello.Cluster != nil }

// greetAll returns the hellos of the nodes that answer, this one among them.
func (h *Host) greetAll(ctx context.Context) map[int32]*pb.Hello {
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	hellos := map[int32]*pb.Hello{h.options.Node: h.hello()}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for node, l := range h.links() {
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
func (h *Host) chooseCluster(hellos map[int32]*pb.Hello) (*pb.Hello, error) {
	var adopted *pb.Hello
	for node, l := range h.links() {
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
		if adopted != nil && adopted.Cluster.Id != answer.Cluster.Id {
			return nil, fmt.Errorf("the peers belong to different clusters, %s and %s", adopted.Cluster.Id, answer.Cluster.Id)
		}
		if adopted == nil || cmp.Or(
			cmp.Compare(answer.Cluster.Incarnation, adopted.Cluster.Incarnation), cmp.Compare(answer.Roster.GetVersion(), adopted.Roster.GetVersion()),
		) > 0 {
			adopted = answer
		}
	}
	if adopted != nil {
		return adopted, h.checkPeers(adopted.Cluster, adopted.Roster, fmt.Sprintf("node %d", adopted.Member.GetNode()))
	}
	nodes := h.peerIDs()
	if len(hellos) < len(nodes) || nodes[0] != h.options.Node {
		return nil, nil
	}
	founded := &pb.Cluster{Id: newClusterID()}
	for _, node := range nodes {
		founded.Founders = append(founded.Founders, hellos[node].Member)
	}
	return &pb.Hello{Cluster: founded, Roster: foundingRoster(founded.Founders)}, nil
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
		if len(view.reports) > len(h.peerIDs())/2 || !slices.ContainsFunc(h.peerIDs(), func(node int32) bool {
			return node != h.options.Node && !view.heardOf[node]
		}) {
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

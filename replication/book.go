package replication

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	pb "splav/replication/replicationpb"
)

// addressBook is the roster, where to dial each of its nodes, and a link to
// each. It takes effect at once and is saved behind: a change that a crash loses
// is heard again from the first node that answers.
type addressBook struct {
	mu      sync.Mutex
	current atomic.Pointer[pb.AddressBook]
	links   atomic.Pointer[map[int32]*link]
	// watching says that the node has a cluster, so that links run.
	watching bool
	unsaved  wakeup
}

func (b *addressBook) init() {
	b.current.Store(&pb.AddressBook{})
	b.links.Store(&map[int32]*link{})
	b.unsaved = newWakeup()
}

// links must not be changed.
func (h *Host) links() map[int32]*link { return *h.book.links.Load() }

func (h *Host) openBook() error {
	stored := h.identity.stored.Load()
	h.reviseBook(func(book *pb.AddressBook) {
		proto.Merge(book, stored.Book)
		book.Roster = rosterOf(stored)
		for node, address := range h.options.Peers {
			if route := routeTo(book, node); route.Given != address {
				route.Dial, route.Given = address, address
			}
		}
	})
	if stored.Cluster == nil {
		return nil
	}
	if err := h.checkMember(); err != nil {
		return err
	}
	if len(h.links()) == 0 {
		// Others may know of a change that this node slept through, but it has no others.
		return h.checkPeers(stored.Cluster, h.Roster(), "data directory "+h.options.Dir)
	}
	if h.options.Listener == nil {
		return fmt.Errorf("data directory %s belongs to cluster %s of the nodes %v, which must be able to reach this one: give --peer-listen",
			h.options.Dir, stored.Cluster.Id, h.peerIDs())
	}
	return nil
}

func routeTo(book *pb.AddressBook, node int32) *pb.Route {
	if book.Routes == nil {
		book.Routes = map[int32]*pb.Route{}
	}
	if book.Routes[node] == nil {
		book.Routes[node] = &pb.Route{}
	}
	return book.Routes[node]
}

// noteAnnounced follows a node that has moved. Until then an address that was
// given stands, since it may be another way to the same place.
func noteAnnounced(route *pb.Route, address string, moved bool) {
	if address == "" || address == route.Announced {
		return
	}
	if moved || route.Announced != "" || route.Dial == "" {
		route.Dial = address
	}
	route.Announced = address
}

func setRoster(book *pb.AddressBook, roster *pb.Roster) {
	for _, p := range roster.GetPeers() {
		// An entry that has not changed may be older than the node's own hello.
		if node := p.Member.GetNode(); p.Address != FindPeer(book.Roster, node).GetAddress() {
			noteAnnounced(routeTo(book, node), p.Address, p.Moved)
		}
	}
	for node, route := range book.Routes {
		if FindPeer(roster, node) == nil {
			if book.Routes[node] = (&pb.Route{Given: route.Given}); route.Given == "" {
				delete(book.Routes, node)
			}
		}
	}
	book.Roster = roster
}

func (h *Host) hearAddress(node int32, address string) {
	if address != "" && address != h.book.current.Load().Routes[node].GetAnnounced() {
		h.reviseBook(func(book *pb.AddressBook) { noteAnnounced(routeTo(book, node), address, false) })
	}
}

func (h *Host) reviseBook(change func(*pb.AddressBook)) {
	b := &h.book
	b.mu.Lock()
	defer b.mu.Unlock()
	book := proto.CloneOf(b.current.Load())
	change(book)
	b.current.Store(book)
	b.unsaved.wake()

	nodes := slices.Collect(maps.Keys(h.options.Peers))
	if book.Roster != nil {
		nodes = nil
		for _, p := range book.Roster.Peers {
			nodes = append(nodes, p.Member.GetNode())
		}
	}
	h.linkTo(nodes)
	h.board.announce(func(own *pb.Report) { own.Roster = book.Roster })
}

func (h *Host) linkTo(nodes []int32) {
	old, links := h.links(), map[int32]*link{}
	for _, node := range nodes {
		switch {
		case node == h.options.Node:
		case old[node] != nil:
			links[node] = old[node]
		default:
			links[node] = newLink(h, node)
		}
	}
	h.book.links.Store(&links)
	for node, l := range links {
		if old[node] == nil && h.book.watching {
			h.spawn(l.watch)
		}
	}
	for node, l := range old {
		if links[node] == nil {
			l.end()
			h.board.post(context.Background(), node, nil)
		}
	}
}

func (h *Host) startLinks() {
	h.book.mu.Lock()
	defer h.book.mu.Unlock()
	h.book.watching = true
	for _, l := range h.links() {
		h.spawn(l.watch)
	}
	h.spawn(h.keepBookSaved)
}

// spawn runs a task that Close waits for, unless Close has begun.
func (h *Host) spawn(task func()) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if !h.closed {
		h.tasks.Go(task)
	}
}

func (h *Host) keepBookSaved() {
	for failed := false; h.ctx.Err() == nil; {
		if failed {
			sleep(h.ctx, nil, tick)
		} else {
			select {
			case <-h.book.unsaved:
			case <-h.ctx.Done():
			}
		}
		var err error
		if book := h.book.current.Load(); !proto.Equal(book, h.identity.stored.Load().Book) {
			err = h.identity.update(func(stored *pb.Identity) { stored.Book = book })
		}
		if err != nil && !failed {
			h.logger.Warn("the addresses of the other nodes cannot be saved", "cause", err)
		}
		failed = err != nil
	}
}

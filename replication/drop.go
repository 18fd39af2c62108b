package replication

import (
	"errors"
	"path/filepath"
	"slices"

	pb "splav/replication/replicationpb"
)

// ErrDropped is what Open says of a group that has ended.
var ErrDropped = errors.New("the group has been dropped")

// Held lists the groups that have files on this node, open or not.
func (h *Host) Held() []GroupID {
	var held []GroupID
	for _, group := range h.identity.stored.Load().Groups {
		held = append(held, GroupID(group))
	}
	return held
}

// Drop ends this node's part in a group for good. It stops the replica, calls
// stopped (which may be nil) once the state machine is out of use, and deletes
// the files. It may be repeated, and on a node without a replica it only forgets
// the group's leader. The id cannot be opened again: an empty replica under an
// old name could vote against what it had promised.
func (h *Host) Drop(group GroupID, stopped func()) error {
	h.mu.RLock()
	r := h.replicas[group]
	h.mu.RUnlock()
	if (r != nil || h.identity.hasHeld(group)) && !h.identity.hasDropped(group) {
		if err := h.identity.update(func(stored *pb.Identity) { stored.Dropped = append(stored.Dropped, uint32(group)) }); err != nil {
			return err
		}
	}
	h.mu.RLock()
	r = h.replicas[group] // An Open may have slipped in.
	h.mu.RUnlock()
	if r != nil {
		r.end(ErrDropped)
		<-r.ended
		h.mu.Lock()
		delete(h.replicas, group)
		h.mu.Unlock()
	}
	if stopped != nil {
		stopped()
	}
	h.board.forget(group)
	if !h.identity.hasDropped(group) {
		return nil
	}
	return h.deleteGroup(group)
}

// finishDrops deletes what a crash during Drop left behind.
func (h *Host) finishDrops() error {
	for _, group := range h.Held() {
		if h.identity.hasDropped(group) {
			if err := h.deleteGroup(group); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *Host) deleteGroup(group GroupID) error {
	r := &replica{host: h, dir: replicaDir(h.options.Dir, group)}
	if err := errors.Join(h.options.FS.Remove(r.dir), r.discardDamaged(), h.options.FS.SyncDir(filepath.Dir(r.dir))); err != nil {
		return err
	}
	return h.identity.update(func(stored *pb.Identity) {
		stored.Groups = slices.DeleteFunc(stored.Groups, func(held uint32) bool { return held == uint32(group) })
	})
}

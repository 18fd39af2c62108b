package partition

import "splav/replication"

// Drop ends this node's replica of a shard for good, if it has one, and deletes its files.
func (s *Store) Drop(id replication.GroupID) error {
	return s.host.Drop(id, func() {
		s.mu.Lock()
		shard := s.shards[id]
		delete(s.shards, id)
		s.mu.Unlock()
		if shard != nil {
			shard.machine.stop()
		}
	})
}

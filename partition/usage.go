package partition

import "splav/disk"

// Sizes gives the bytes in the log of every replica on this node, led here or not.
func (s *Store) Sizes() map[ID]int64 {
	sizes := map[ID]int64{}
	for p := range s.partitions {
		if !p.arriving {
			sizes[p.id] = p.log.Bytes()
		}
	}
	return sizes
}

// Volume reports on the volume that holds the data directory.
func (s *Store) Volume() (disk.Space, error) { return s.fs.Space(s.host.Dir()) }

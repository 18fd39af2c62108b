package fault

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"

	"splav/disk"
	"splav/segment"
)

// rotSegment picks among the partitions that prefer this node as their leader. So
// no partition rots on two nodes, and the audit's reading comes upon the damage.
func (n *nemesis) rotSegment(node int32) {
	n.kill(node)
	files, dir := n.cluster.Disk(node)
	var names []string
	for _, stored := range storedLogs(files, dir) {
		for _, topic := range n.layout {
			if topic.TopicID == stored.topic && topic.Partitions[stored.index].Replicas[0] == node {
				names = append(names, list(files, stored.dir)...)
			}
		}
	}
	n.rot(node, slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasSuffix(name, segment.LogSuffix) && !strings.HasSuffix(name, segment.IndexSuffix)
	}))
}

// rotRaftState stops the node gracefully: after a kill, nothing can tell rot in the
// last write from a write that was torn.
func (n *nemesis) rotRaftState(node int32) {
	n.stop(node)
	files, dir := n.cluster.Disk(node)
	var names []string
	for _, group := range list(files, filepath.Join(dir, "groups")) {
		names = append(append(names, filepath.Join(group, "checkpoint")), list(files, filepath.Join(group, "wal"))...)
	}
	n.rot(node, names)
}

// rot flips a bit in each of a few of the files, and starts the node.
func (n *nemesis) rot(node int32, names []string) {
	files, _ := n.cluster.Disk(node)
	// What is on the disk must not sway the rest of the schedule.
	random := rand.New(rand.NewPCG(n.random.Uint64(), 0))
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	for _, name := range names[:min(len(names), 3)] {
		// A disk that another fault has made fail is left alone.
		if position, err := flipBit(files, name, random); err == nil {
			n.note("flip a bit at byte %d of %s on node %d", position, name, node)
			n.Count("bits flipped", 1)
		}
	}
	n.start(node)
}

// flipBit spares the zeros at a file's end, which are most of a write-ahead log.
func flipBit(files disk.FS, name string, random *rand.Rand) (position int, err error) {
	size, err := files.Size(name)
	if err != nil {
		return 0, err
	}
	file, err := files.Open(name, 0)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	content := make([]byte, size)
	if _, err := file.ReadAt(content, 0); err != nil {
		return 0, err
	}
	if content = bytes.TrimRight(content, "\x00"); len(content) == 0 {
		return 0, errors.New("the file is empty")
	}
	for position = random.IntN(len(content)); content[position] == 0; {
		position++
	}
	_, err = file.WriteAt([]byte{content[position] ^ 1<<random.IntN(8)}, int64(position))
	return position, errors.Join(err, file.Sync())
}

package crashfs

import (
	"maps"
	"math/rand/v2"
	"slices"

	"splav/disk"
)

// maxVersions bounds what is remembered of one block or length between syncs.
const maxVersions = 4

// block never changes once it is stored, so that versions and reboots share it. Nil is zeros.
type block = *[disk.BlockBytes]byte

// node is a file or a directory.
type node struct {
	// A directory: for each name what it has pointed to since the last sync, the present last.
	links map[string][]link

	size         int64
	blocks       map[int64]block
	earlierSizes []int64                  // since the last sync
	unsynced     map[int64]*unsyncedBlock // by block number
	nameCount    int
}

type unsyncedBlock struct {
	earlier   []block // the synced content first
	abandoned bool    // a failed Sync marked it clean without writing it
}

type link struct {
	to     *node // nil once removed
	change *change
}

// change is one operation on names. The two links of a rename share it.
type change struct{ synced bool }

func newDirectory() *node { return &node{links: map[string][]link{}} }

func newFile() *node {
	return &node{blocks: map[int64]block{}, unsynced: map[int64]*unsyncedBlock{}, nameCount: 1}
}

func (n *node) isDirectory() bool { return n.links != nil }

func (n *node) child(name string) *node {
	if history := n.links[name]; len(history) > 0 {
		return history[len(history)-1].to
	}
	return nil
}

func (n *node) names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(n.links)), func(name string) bool { return n.child(name) == nil })
}

func (n *node) link(name string, to *node, c *change) {
	n.links[name] = append(n.links[name], link{to, c})
}

func (n *node) sync() {
	for name, history := range n.links {
		for _, l := range history {
			l.change.synced = true
		}
		if last := history[len(history)-1]; last.to == nil {
			delete(n.links, name)
		} else if len(history) > 1 {
			n.links[name] = []link{last}
		}
	}
	n.earlierSizes = nil
	maps.DeleteFunc(n.unsynced, func(_ int64, b *unsyncedBlock) bool { return !b.abandoned })
}

func (n *node) abandonUnsynced() {
	for _, b := range n.unsynced {
		b.abandoned = true
	}
}

// remember keeps the synced version and the latest few.
func remember[T any](versions []T, version T) []T {
	if len(versions) == maxVersions {
		versions = slices.Delete(versions, 1, 2)
	}
	return append(versions, version)
}

func copyOf(b block) block {
	fresh := new([disk.BlockBytes]byte)
	if b != nil {
		*fresh = *b
	}
	return fresh
}

func (n *node) store(number int64, b block) {
	if b != nil && *b == [disk.BlockBytes]byte{} {
		b = nil
	}
	history := n.unsynced[number]
	if history == nil {
		if b == nil && n.blocks[number] == nil {
			return
		}
		history = &unsyncedBlock{}
		n.unsynced[number] = history
	}
	history.earlier, history.abandoned = remember(history.earlier, n.blocks[number]), false
	if b == nil {
		delete(n.blocks, number)
	} else {
		n.blocks[number] = b
	}
}

func (n *node) read(p []byte, offset int64) {
	for len(p) > 0 {
		within := offset % disk.BlockBytes
		part := p[:min(int64(len(p)), disk.BlockBytes-within)]
		if b := n.blocks[offset/disk.BlockBytes]; b != nil {
			copy(part, b[within:])
		} else {
			clear(part)
		}
		p, offset = p[len(part):], offset+int64(len(part))
	}
}

func (n *node) write(p []byte, offset int64) {
	for len(p) > 0 {
		number := offset / disk.BlockBytes
		b := copyOf(n.blocks[number])
		copied := copy(b[offset%disk.BlockBytes:], p)
		n.store(number, b)
		p, offset = p[copied:], offset+int64(copied)
	}
}

func (n *node) resize(size int64) {
	if size < n.size {
		n.clearFrom(size)
	}
	if size != n.size {
		n.earlierSizes, n.size = remember(n.earlierSizes, n.size), size
	}
}

func (n *node) clearFrom(offset int64) {
	for number, b := range n.blocks {
		if keep := offset - number*disk.BlockBytes; keep < disk.BlockBytes {
			b = copyOf(b)
			clear(b[max(keep, 0):])
			n.store(number, b)
		}
	}
}

func (n *node) flip(offset int64) {
	number := offset / disk.BlockBytes
	b := copyOf(n.blocks[number])
	b[offset%disk.BlockBytes] ^= 1
	n.blocks[number] = b
}

// powerCut decides what survives.
type powerCut struct {
	random   *rand.Rand
	after    *volume
	keepOdds float64
	kept     map[*change]bool
	files    map[*node]*node
}

func newPowerCut(random *rand.Rand, after *volume) *powerCut {
	// Losing everything and losing a single thing find different bugs.
	odds := []float64{0, 0.5, 0.5, 0.9}
	return &powerCut{random: random, after: after, keepOdds: odds[random.IntN(len(odds))], kept: map[*change]bool{}, files: map[*node]*node{}}
}

func (p *powerCut) keep() bool { return p.random.Float64() < p.keepOdds }

func pick[T any](p *powerCut, earlier []T, present T) T {
	switch {
	case len(earlier) == 0 || p.keep():
		return present
	case p.keep():
		return earlier[p.random.IntN(len(earlier))]
	}
	return earlier[0]
}

func (p *powerCut) survivor(n *node) *node {
	if !n.isDirectory() {
		return p.survivingFile(n)
	}
	directory := newDirectory()
	for _, name := range slices.Sorted(maps.Keys(n.links)) {
		var target *node
		for _, l := range n.links[name] {
			if _, decided := p.kept[l.change]; !decided {
				p.kept[l.change] = l.change.synced || p.keep()
			}
			if p.kept[l.change] {
				target = l.to
			}
		}
		if target != nil {
			directory.link(name, p.survivor(target), &change{synced: true})
		}
	}
	return directory
}

func (p *powerCut) survivingFile(n *node) *node {
	if file := p.files[n]; file != nil {
		file.nameCount++
		return file
	}
	file := newFile()
	p.files[n] = file
	file.size = pick(p, n.earlierSizes, n.size)
	maps.Copy(file.blocks, n.blocks)
	for _, number := range slices.Sorted(maps.Keys(n.unsynced)) {
		file.blocks[number] = pick(p, n.unsynced[number].earlier, n.blocks[number])
	}
	file.clearFrom(file.size)
	file.sync()
	p.after.usedBytes += file.size
	return file
}

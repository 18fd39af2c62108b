package cluster

import (
	"context"
	"fmt"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"splav/cluster/clusterpb"
	"splav/replication"
)

// machine is the metadata group's state machine. A command's result says whether
// its change was made.
type machine struct {
	applied *Image
	// published is the newest image applied so far. It stays ahead while the
	// replica replays from a checkpoint: what was committed remains true.
	published atomic.Pointer[Image]
	// prepare, if set, sees an image before anyone else.
	prepare  func(*Image)
	announce func()
}

func newMachine(announce func()) *machine {
	m := &machine{applied: decodeImage(&clusterpb.Manifest{}), announce: announce}
	m.published.Store(m.applied)
	return m
}

func (m *machine) Recover(encoded []byte) error {
	var manifest clusterpb.Manifest
	if err := proto.Unmarshal(encoded, &manifest); err != nil {
		return fmt.Errorf("decoding the metadata checkpoint: %w", err)
	}
	m.advance(decodeImage(&manifest))
	return nil
}

func (m *machine) Apply(entries []replication.Entry, results []bool) error {
	next := m.applied.edit()
	for i, entry := range entries {
		var change clusterpb.Change
		if err := proto.Unmarshal(entry.Command, &change); err != nil {
			return fmt.Errorf("decoding metadata entry %d: %w", entry.Index, err)
		}
		results[i] = next.apply(&change)
		next.index = entry.Index
	}
	m.advance(&next.Image)
	return nil
}

func (m *machine) advance(image *Image) {
	m.applied = image
	if image.version > m.published.Load().version {
		if m.prepare != nil {
			m.prepare(image)
		}
		m.published.Store(image)
		m.announce()
	}
}

func (m *machine) Checkpoint() func() ([]byte, error) {
	image := m.applied
	return func() ([]byte, error) { return proto.Marshal(encodeImage(image)) }
}

// Checkpointed has nothing to release: the manifest is the whole state.
func (m *machine) Checkpointed() {}

// CatchUp has nothing to pull, for the same reason.
func (m *machine) CatchUp(_ context.Context, _ int32, manifest []byte) ([]byte, error) {
	return manifest, nil
}

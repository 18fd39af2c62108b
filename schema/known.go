package schema

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"splav/schema/serde"
)

const (
	forgetMethod = "schema.forget"

	maxKnownBytes = 32 << 20
	// A permanent delete tells every node. One that did not hear finds out when it
	// asks again, after recheckAfter; it goes on without an answer after peerPatience.
	recheckAfter = 10 * time.Second
	peerPatience = 2 * time.Second
)

// knownIDs is what this node has learned of ids.
type knownIDs struct {
	mu    sync.Mutex
	byID  map[int32]*knownID
	bytes int
	// era grows when all is forgotten, and spoils the answers that were on their way.
	era int
	// stamp is what the leader gave with every entry, so one recheck covers them all.
	stamp   Stamp
	checked time.Time
}

type knownID struct {
	definition serde.Definition
	subjects   []string
}

func (k *knownID) size() int {
	size := sizeOf(k.definition) + 128
	for _, subject := range k.subjects {
		size += len(subject) + 16
	}
	return size
}

// get picks one caller to recheck when that is due.
func (k *knownIDs) get(id int32, now time.Time) (known *knownID, due bool, era int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if known = k.byID[id]; known != nil && now.Sub(k.checked) > recheckAfter {
		k.checked, due = now, true
	}
	return known, due, k.era
}

func (k *knownIDs) set(id int32, known *knownID, stamp Stamp, era int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if era != k.era {
		return
	}
	if stamp != k.stamp {
		k.byID, k.bytes, k.stamp = nil, 0, stamp
	}
	k.drop(id)
	for other := range k.byID {
		if k.bytes+known.size() <= maxKnownBytes {
			break
		}
		k.drop(other)
	}
	if k.byID == nil {
		k.byID = map[int32]*knownID{}
	}
	k.byID[id], k.bytes = known, k.bytes+known.size()
}

func (k *knownIDs) drop(id int32) {
	if old := k.byID[id]; old != nil {
		k.bytes -= old.size()
		delete(k.byID, id)
	}
}

func (k *knownIDs) forget() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.byID, k.bytes = nil, 0
	k.era++
}

func (r *Registry) serveForget(context.Context, []byte) ([]byte, error) {
	r.known.forget()
	return nil, nil
}

func (r *Registry) forgetEverywhere(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), peerPatience)
	defer cancel()
	var calls sync.WaitGroup
	for _, node := range r.cluster.Image().Nodes() {
		calls.Go(func() { _, _ = r.host.Call(ctx, node.ID, forgetMethod, nil) })
	}
	calls.Wait()
}

// ByID returns a schema if it is in a subject that is wanted, even soft-deleted.
// Once this node knows that, the answer comes from its memory.
func (r *Registry) ByID(ctx context.Context, id int32, wanted func(subject string) bool) (serde.Definition, error) {
	known, due, era := r.known.get(id, time.Now())
	usable := known != nil && slices.ContainsFunc(known.subjects, wanted)
	if usable && !due {
		return known.definition, nil
	}
	if usable {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, peerPatience)
		defer cancel()
	}
	reply, err := r.Do(ctx, Request{Op: GetID, ID: id})
	switch {
	case errors.Is(err, serde.ErrUnknownID):
		if known != nil {
			r.known.forget()
		}
		return serde.Definition{}, err
	case err != nil && usable:
		return known.definition, nil
	case err != nil:
		return serde.Definition{}, err
	}
	known = &knownID{definition: reply.Version.Definition}
	for _, v := range reply.Versions {
		known.subjects = append(known.subjects, v.Subject)
	}
	if r.known.set(id, known, reply.Stamp, era); !slices.ContainsFunc(known.subjects, wanted) {
		return serde.Definition{}, NoSchema(id)
	}
	return known.definition, nil
}

// Source is the registry as a reader sees it who may know the subjects that are allowed.
func (r *Registry) Source(allowed func(subject string) bool) serde.Source { return source{r, allowed} }

type source struct {
	registry *Registry
	allowed  func(subject string) bool
}

func (s source) ByID(ctx context.Context, id int32) (serde.Definition, error) {
	return s.registry.ByID(ctx, id, s.allowed)
}

func (s source) ByVersion(ctx context.Context, subject string, version int32) (serde.Definition, error) {
	if !s.allowed(subject) {
		return serde.Definition{}, noSubject(subject)
	}
	reply, err := s.registry.Do(ctx, Request{Op: GetVersion, Subject: subject, Version: version, Show: ShowAll})
	return reply.Version.Definition, err
}

package replication

import (
	"slices"

	"github.com/hashicorp/raft"

	"splav/replication/wal"
)

// Placer is a StateMachine that knows where in its files it will store parts of
// commands. The log then writes them there, and not a second time in its own.
type Placer interface {
	// MinPlacedBytes is the size below which a command has no such part.
	MinPlacedBytes() int
	// Place is shown commands that are about to be logged, and runs beside the other
	// methods. unapplied returns those that come before them, or false if they are not
	// at hand. Any of them may never be committed.
	Place(arriving []Entry, unapplied func() ([]Entry, bool), leads bool) []Placement
}

// Placement is a part of the Raft entry at Index. Those of one entry are in order.
type Placement struct {
	Index uint64
	wal.Placement
}

// place fills in where parts of the drafts go.
func (in *instance) place(drafts []wal.Draft, leads bool) {
	if in.placer == nil {
		return
	}
	least := in.placer.MinPlacedBytes()
	isLarge := func(part []byte) bool { return len(part) >= least }
	if !slices.ContainsFunc(drafts, func(d wal.Draft) bool { return slices.ContainsFunc(d.Parts, isLarge) }) {
		return
	}
	var arriving []Entry
	for _, draft := range drafts {
		if raft.LogType(draft.Type) == raft.LogCommand {
			arriving = appendCommands(arriving, draft.Position, draft.Parts...)
		}
	}
	var logged wal.Range
	defer func() { logged.Release() }()
	unapplied := func() (entries []Entry, atHand bool) {
		logged, atHand = in.log.ReadCached(in.applied.Load() + 1)
		for _, entry := range logged.Entries {
			if raft.LogType(entry.Type) == raft.LogCommand {
				entries = appendCommands(entries, entry.Position, entry.Data)
			}
		}
		return entries, atHand
	}
	for _, p := range in.placer.Place(arriving, unapplied, leads) {
		draft := &drafts[p.Index-drafts[0].Index]
		draft.Placed = append(draft.Placed, p.Placement)
	}
}

// appendCommands lists a bundle's commands, none of which may span two parts.
func appendCommands(entries []Entry, position wal.Position, parts ...[]byte) []Entry {
	at := 0
	for _, part := range parts {
		for len(part) > 0 {
			command, rest, err := nextCommand(part)
			if err != nil {
				return entries // Applying it will fail.
			}
			entries = append(entries, Entry{Index: position.Index, Term: position.Term, At: at + commandLengthBytes, Command: command})
			at, part = at+commandLengthBytes+len(command), rest
		}
	}
	return entries
}

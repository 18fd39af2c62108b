package wal

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"splav/disk"
)

// Rescued is what can still be read of a damaged log.
type Rescued struct {
	// Entries follow the checkpoint, and end at the first that is missing.
	Entries []Entry
	// Stranded counts the indexes after them, up to the highest that is readable.
	Stranded uint64
	// Term is the highest that the log mentions.
	Term uint64
}

// Rescue reads every good frame of a log that Open refuses, and changes nothing.
// It cannot tell whether entries or votes are missing at the end.
func Rescue(options Options, checkpoint Position) (Rescued, error) {
	names, err := options.FS.List(options.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Rescued{}, err
	}
	r := rescue{Rescued: Rescued{Term: checkpoint.Term}, options: options, checkpoint: checkpoint}
	for _, name := range names {
		if strings.HasSuffix(name, liveSuffix) {
			content, err := readFile(options.FS, filepath.Join(options.Dir, name))
			if err != nil {
				return Rescued{}, err
			}
			r.scan(content)
		}
	}
	return r.Rescued, nil
}

func readFile(fileSystem disk.FS, name string) ([]byte, error) {
	handle, err := fileSystem.Open(name, disk.ReadOnly)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	return io.ReadAll(io.NewSectionReader(handle, 0, 1<<62))
}

type rescue struct {
	Rescued
	options    Options
	checkpoint Position
}

// scan takes the salt from the first good frame, as the opening may be what is damaged.
func (r *rescue) scan(file []byte) {
	var salt uint64
	for offset := 0; offset+disk.BlockBytes <= len(file); offset += disk.BlockBytes {
		expected := salt
		if salt == 0 {
			expected = saltOf(file[offset:])
		}
		if kind, body, ok := parseFrame(file[offset:], expected, int64(offset)); ok {
			salt = expected
			r.take(kind, body)
		}
	}
}

func (r *rescue) take(kind frameKind, body []byte) {
	switch {
	case kind == kindReset:
		r.Entries, r.Stranded = nil, 0
	case kind == kindOpening:
		opened, _ := decodeOpening(body)
		r.Term = max(r.Term, opened.vote.CurrentTerm)
	case kind == kindVote:
		vote, _ := decodeVote(body)
		r.Term = max(r.Term, vote.CurrentTerm)
	case kind == kindSplit:
		if whole, wholeBody, err := join(r.options, body); err == nil {
			r.take(kindEntries, wholeBody)
			whole.Release()
		} else if _, kept, err := decodeSplit(body); err == nil && len(kept) >= firstIndexBytes {
			r.dropFrom(order.Uint64(kept)) // Its lent file is gone, but it still replaced what was there.
		}
	case kind == kindEntries && len(body) >= firstIndexBytes:
		entries, _ := DecodeEntries(order.Uint64(body), body[firstIndexBytes:])
		for _, entry := range entries {
			r.add(entry)
		}
	}
}

func (r *rescue) dropFrom(index uint64) {
	if keep := max(index, r.checkpoint.Index+1) - r.checkpoint.Index - 1; keep <= uint64(len(r.Entries)) {
		r.Entries, r.Stranded = r.Entries[:keep], 0
	}
}

func (r *rescue) add(entry Entry) {
	r.Term = max(r.Term, entry.Term)
	r.dropFrom(entry.Index)
	switch last := r.checkpoint.Index + uint64(len(r.Entries)); {
	case entry.Index == last+1:
		entry.Data = slices.Clone(entry.Data)
		r.Entries = append(r.Entries, entry)
	case entry.Index > last:
		r.Stranded = entry.Index - last
	}
}

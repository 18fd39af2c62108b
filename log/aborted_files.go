package log

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"splav/disk"
	"splav/protocol"
	"splav/segment"
)

// A closed page of the aborted index is a record file named after its last marker.
// A State names the pages that have files, and holds the others:
//
//	version, then per page:  true, last marker, checksum  |  false, entries
//
// Where State, layout and files disagree, the index is rebuilt from the markers.
const (
	abortedSuffix  = ".aborted"
	abortedVersion = 1
)

func appendAborted(encoded []byte, entries []Aborted) []byte {
	encoded = kbin.AppendArrayLen(encoded, len(entries))
	for _, a := range entries {
		encoded = appendInt64s(encoded, a.ProducerID, a.FirstOffset, a.LastOffset, a.stableAfter)
	}
	return encoded
}

func readAborted(reader *kbin.Reader) (entries []Aborted) {
	for count := reader.ArrayLen(); count > 0 && reader.Ok(); count-- {
		entries = append(entries, Aborted{reader.Int64(), reader.Int64(), reader.Int64(), reader.Int64()})
	}
	return entries
}

func (x *abortedIndex) encode() []byte {
	if len(x.closed) == 0 && len(x.open) == 0 && x.version == 0 {
		return nil
	}
	encoded := appendInt64s(nil, x.version)
	for _, page := range x.closed {
		if encoded = kbin.AppendBool(encoded, page.filed); page.filed {
			encoded = kbin.AppendUint32(appendInt64s(encoded, page.last()), page.checksum)
		} else {
			encoded = appendAborted(encoded, page.entries)
		}
	}
	return appendAborted(kbin.AppendBool(encoded, false), x.open)
}

var errStaleIndex = errors.New("the aborted index does not match the log")

// openAborted runs once the segments are in place.
func (l *Log) openAborted(encoded []byte, d *directory) error {
	for _, name := range d.names {
		if last, suffix, ok := segment.ParseName(name); ok && suffix == abortedSuffix {
			l.abortedFiles = append(l.abortedFiles, last)
		}
	}
	var version int64
	if l.layout != nil {
		version = l.layout.abortedVersion
	}
	err := l.loadAborted(encoded, version)
	if !errors.Is(err, errStaleIndex) && !errors.Is(err, disk.ErrDamaged) && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	l.aborted = abortedIndex{version: version}
	err = l.walkAll(func(s *segment.Segment, offset int64) error {
		return s.Scan(offset, func(batch protocol.Batch) error {
			if a, ok := abortedBy(batch, batch[protocol.BatchHeaderBytes:]); ok {
				l.aborted.add(a)
			}
			return nil
		})
	})
	if err != nil {
		return fmt.Errorf("rebuild the index of aborted transactions: %w", err)
	}
	return nil
}

func (l *Log) loadAborted(encoded []byte, version int64) error {
	x, reader := &l.aborted, &kbin.Reader{Src: encoded}
	if len(encoded) > 0 {
		x.version = reader.Int64()
	}
	if x.version != version {
		return errStaleIndex
	}
	for len(reader.Src) > 0 {
		page := abortedPage{filed: reader.Bool()}
		if !page.filed {
			page.entries = readAborted(reader)
		} else if err := l.readPage(&page, reader.Int64(), reader.Uint32()); err != nil {
			return err
		}
		if len(reader.Src) == 0 && !page.filed {
			x.open = page.entries
		} else if len(page.entries) > 0 {
			x.closed = append(x.closed, page)
		}
	}
	if !reader.Ok() {
		return errStaleIndex
	}
	x.trim(l.Start())
	return nil
}

func (l *Log) readPage(page *abortedPage, last int64, checksum uint32) error {
	if last < l.Start() {
		return nil // retention may have taken the file
	}
	body, err := disk.ReadRecord(l.store.fs, segment.Name(l.dir, last, abortedSuffix), abortedVersion)
	if err != nil {
		return err
	}
	if crc32.ChecksumIEEE(body) != checksum {
		return errStaleIndex
	}
	page.entries, page.checksum = readAborted(&kbin.Reader{Src: body}), checksum
	return nil
}

// fileAborted is upkeep: it writes the closed pages out, and removes files that have no page.
func (l *Log) fileAborted() error {
	pages := l.abortedSnapshot().closed
	used, written := make(map[int64]bool, len(pages)), map[int64]uint32{}
	for _, page := range pages {
		if used[page.last()] = true; page.filed {
			continue
		}
		body := appendAborted(nil, page.entries)
		if err := disk.WriteRecord(l.store.fs, segment.Name(l.dir, page.last(), abortedSuffix), abortedVersion, body); err != nil {
			return err
		}
		written[page.last()], l.abortedFiles = crc32.ChecksumIEEE(body), append(l.abortedFiles, page.last())
	}
	if len(written) > 0 {
		l.noteFiled(written)
	}
	var err error
	l.abortedFiles = slices.DeleteFunc(l.abortedFiles, func(last int64) bool {
		// Until the segments are deleted too, an older State may still want the page.
		if used[last] || l.deletedBelow <= last && last < l.Start() || err != nil {
			return false
		}
		err = l.store.fs.Remove(segment.Name(l.dir, last, abortedSuffix))
		return err == nil
	})
	return err
}

func (l *Log) noteFiled(checksums map[int64]uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	pages := slices.Clone(l.aborted.closed)
	for i := range pages {
		if checksum, ok := checksums[pages[i].last()]; ok {
			pages[i].filed, pages[i].checksum = true, checksum
		}
	}
	l.aborted.closed = pages
}

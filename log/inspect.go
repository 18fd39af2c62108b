package log

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sort"

	"splav/disk"
	"splav/protocol"
	"splav/segment"
)

// Report is what Inspect found.
type Report struct {
	// Start and End bound the offsets of the sound batches.
	Start, End              int64
	Segments                int
	Batches, Records, Bytes int64
	// Gaps counts the places where offsets are skipped: the work of compaction or, if
	// there was no State to tell, perhaps a missing file.
	Gaps int
	// Damage wraps disk.ErrDamaged.
	Damage []error
	// Torn is what is unreadable beyond the State. That is normal after a crash, and
	// the node writes it again when it starts.
	Torn []error
}

// Inspect verifies the log of a stopped node, and changes nothing. It calls visit,
// unless that is nil, with each sound batch in order, valid only during the call.
//
// With the State of the last checkpoint the check is exact. With nil, it is limited to
// CRCs and the order of offsets, and a torn tail counts as damage.
func Inspect(fs disk.FS, dir string, state *State, visit func(file string, batch protocol.Batch) error) (Report, error) {
	d, err := readDirectory(fs, dir)
	if err != nil {
		return Report{}, err
	}
	in := &inspection{fs: fs, visit: visit, deletedBelow: d.deletedBelow}
	if d.layoutDamage != nil {
		in.Damage = append(in.Damage, d.layoutDamage)
	}
	var listed []segment.Info
	faults := &in.Damage
	if state != nil {
		listed, faults = state.Segments, &in.Torn
	} else if len(d.names) == 0 {
		if _, err := fs.List(dir); err != nil {
			return Report{}, err
		}
	}
	files := segment.NewFiles(fs, disk.ReadOnly, 2)
	known := d.segments(listed)
	for _, file := range d.files(known) {
		in.Segments++
		if file.info != nil {
			err = in.known(segment.Open(files, file.name, *file.info))
		}
		// The last segment of a State may have grown since.
		if err == nil && (file.info == nil || state != nil && file.info.End == state.End && d.has(file.name)) {
			err = in.unknown(file, faults)
		}
		if err != nil {
			return Report{}, err
		}
	}
	return in.Report, nil
}

type segmentFile struct {
	name string
	base int64
	info *segment.Info // nil if nothing says what the file should hold
}

// files returns the known segments, and the .log files outside their offsets, in order.
func (d *directory) files(known []segment.Info) (files []segmentFile) {
	temporary := map[int64]string{}
	for _, r := range d.unrenamed() {
		temporary[r.Base] = r.temporaryName(d.path)
	}
	for i, info := range known {
		name := cmp.Or(temporary[info.Base], segment.Name(d.path, info.Base, segment.LogSuffix))
		files = append(files, segmentFile{name, info.Base, &known[i]})
	}
	for _, name := range d.names {
		base, suffix, ok := segment.ParseName(name)
		i := sort.Search(len(known), func(i int) bool { return known[i].End > base })
		if ok && suffix == segment.LogSuffix && (i == len(known) || base < known[i].Base) {
			files = append(files, segmentFile{name: filepath.Join(d.path, name), base: base})
		}
	}
	slices.SortFunc(files, func(a, b segmentFile) int { return cmp.Compare(a.base, b.base) })
	return files
}

type inspection struct {
	Report
	fs           disk.FS
	visit        func(file string, batch protocol.Batch) error
	deletedBelow int64
	accounted    int64 // the offset up to which all is either counted or reported
}

func (in *inspection) count(file string, batch protocol.Batch) error {
	if batch.LastOffset() < in.deletedBelow {
		return nil // a crash interrupted its deletion
	}
	if in.Batches == 0 {
		in.Start = batch.BaseOffset()
	} else if batch.BaseOffset() > in.accounted {
		in.Gaps++
	}
	in.End, in.accounted = batch.LastOffset()+1, batch.LastOffset()+1
	in.Batches, in.Records, in.Bytes = in.Batches+1, in.Records+int64(batch.RecordCount()), in.Bytes+int64(len(batch))
	if in.visit == nil {
		return nil
	}
	return in.visit(file, batch)
}

func (in *inspection) known(s *segment.Segment) error {
	defer s.Close()
	for offset := s.Base(); offset < s.Info().End; {
		err := s.Scan(offset, func(batch protocol.Batch) error { return in.count(s.Name(), batch) })
		if err == nil {
			break
		}
		damage, ok := errors.AsType[*segment.Damage](err)
		if !ok {
			return err
		}
		offset, in.accounted = damage.To, damage.To
	}
	for _, damage := range s.Damage() {
		in.Damage = append(in.Damage, damage)
	}
	return nil
}

// unknown walks the part of a file that no Info describes.
func (in *inspection) unknown(file segmentFile, faults *[]error) error {
	handle, err := in.fs.Open(file.name, disk.ReadOnly)
	if err != nil {
		return err
	}
	defer handle.Close()
	size, err := handle.Size()
	if err != nil {
		return err
	}
	position, next := int64(0), max(file.base, in.End)
	if file.info != nil {
		position, next = file.info.Bytes, file.info.End
	}
	reader := bufio.NewReaderSize(io.NewSectionReader(handle, position, max(0, size-position)), 64<<10)
	var batch protocol.Batch
	for ; position < size; position += int64(len(batch)) {
		header, err := reader.Peek(protocol.BatchHeaderBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err != nil || !segment.Follows(header, next) || int64(protocol.Batch(header).Size()) > size-position {
			*faults = append(*faults, fmt.Errorf("%w: offsets from %d on are unreadable in %s (%d bytes at position %d)",
				disk.ErrDamaged, next, file.name, size-position, position))
			return nil
		}
		length := protocol.Batch(header).Size()
		batch = slices.Grow(batch[:0], length)[:length]
		if _, err := io.ReadFull(reader, batch); err != nil {
			return err
		}
		if batch.CheckCRC() != nil {
			in.accounted = batch.LastOffset() + 1
			*faults = append(*faults, &segment.Damage{File: file.name, From: next, To: in.accounted, Position: position, Bytes: int64(length)})
			next = batch.BaseOffset() + 1 // the count of offsets may be what is wrong
			continue
		}
		if err := in.count(file.name, batch); err != nil {
			return err
		}
		next = batch.LastOffset() + 1
	}
	return nil
}

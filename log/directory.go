package log

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"splav/disk"
	"splav/segment"
)

// directory is what a log's directory says about itself.
type directory struct {
	path         string
	names        []string // sorted
	deletedBelow int64
	layout       *layout // without the segments that retention deleted; nil if there is none
	layoutDamage error
}

func readDirectory(files disk.FS, path string) (*directory, error) {
	names, err := files.List(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	d := &directory{path: path, names: names}
	for _, name := range names {
		if offset, suffix, ok := segment.ParseName(name); ok && suffix == deletedSuffix {
			d.deletedBelow = max(d.deletedBelow, offset)
		}
	}
	if !d.has(layoutName) {
		return d, nil
	}
	switch d.layout, err = readLayout(files, path); {
	case errors.Is(err, disk.ErrDamaged):
		d.layoutDamage = err
	case err != nil:
		return nil, err
	default:
		d.layout.forget(func(r rewritten) bool { return r.End <= d.deletedBelow })
	}
	return d, nil
}

func (d *directory) has(name string) bool {
	_, found := slices.BinarySearch(d.names, filepath.Base(name))
	return found
}

// segments returns what should be there, given the segments of a State.
func (d *directory) segments(listed []segment.Info) []segment.Info {
	for len(listed) > 0 && listed[0].End <= d.deletedBelow {
		listed = listed[1:]
	}
	if d.layout == nil {
		return listed
	}
	return d.layout.over(listed)
}

// unrenamed returns the rewritten segments that are still under their temporary names.
func (d *directory) unrenamed() (found []rewritten) {
	if d.layout != nil {
		for _, r := range d.layout.segments {
			if d.has(r.temporaryName(d.path)) {
				found = append(found, r)
			}
		}
	}
	return found
}

// garbage returns the files of ours that a log with these segments has no use for.
func (d *directory) garbage(segments []segment.Info) (paths []string) {
	bases := make(map[int64]bool, len(segments))
	for _, info := range segments {
		bases[info.Base] = true
	}
	for _, name := range d.names {
		offset, suffix, ok := segment.ParseName(name)
		switch {
		case !ok:
		case (suffix == segment.LogSuffix || suffix == segment.IndexSuffix) && !bases[offset],
			suffix == deletedSuffix && offset < d.deletedBelow,
			strings.HasSuffix(suffix, rewriteSuffix), strings.HasSuffix(suffix, segment.RetiredSuffix):
			paths = append(paths, filepath.Join(d.path, name))
		}
	}
	return paths
}

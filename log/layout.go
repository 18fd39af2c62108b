package log

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"splav/disk"
	"splav/segment"
)

const (
	layoutName    = "layout"
	layoutVersion = 1
	rewriteSuffix = ".rewrite"
)

// layout is what compaction and repair have done to a log. It overrules any State.
type layout struct {
	generation int64 // counts rewrites, and names their files
	// cleanedBelow ends the part of the log in which no key has two records.
	cleanedBelow int64
	loss         loss
	rounds       []round
	segments     []rewritten
	// abortedVersion is the version that the aborted index must have.
	abortedVersion int64
}

// round says since when the tombstones before an offset have been the last of their keys.
type round struct{ end, time int64 }

type rewritten struct {
	segment.Info
	generation int64
}

func (r rewritten) temporaryName(dir string) string {
	return segment.Name(dir, r.Base, fmt.Sprintf(".%d%s", r.generation, rewriteSuffix))
}

func (y *layout) clone() *layout {
	if y == nil {
		return &layout{}
	}
	cloned := *y
	cloned.rounds, cloned.segments = slices.Clone(y.rounds), slices.Clone(y.segments)
	return &cloned
}

// dirtyFrom takes back what is known to be clean from offset on.
func (y *layout) dirtyFrom(offset int64) {
	y.cleanedBelow = min(y.cleanedBelow, offset)
	for i := range y.rounds {
		y.rounds[i].end = min(y.rounds[i].end, offset)
	}
}

func (y *layout) forget(drop func(rewritten) bool) { y.segments = slices.DeleteFunc(y.segments, drop) }

// add puts neighbouring segments in the place of those that they overlap.
func (y *layout) add(segments []rewritten) {
	base, end := segments[0].Base, segments[len(segments)-1].End
	y.forget(func(r rewritten) bool { return r.Base < end && r.End > base })
	y.segments = append(y.segments, segments...)
	slices.SortFunc(y.segments, func(a, b rewritten) int { return cmp.Compare(a.Base, b.Base) })
}

func (y *layout) infos() (infos []segment.Info) {
	for _, r := range y.segments {
		infos = append(infos, r.Info)
	}
	return infos
}

// over returns a State's segments as they are after the rewrites.
func (y *layout) over(listed []segment.Info) (merged []segment.Info) {
	rewrites := y.infos()
	for _, info := range listed {
		for len(rewrites) > 0 && rewrites[0].End <= info.Base {
			merged, rewrites = append(merged, rewrites[0]), rewrites[1:]
		}
		if len(rewrites) == 0 || rewrites[0].Base >= info.End {
			merged = append(merged, info)
		}
	}
	return append(merged, rewrites...)
}

func (y *layout) encode() []byte {
	encoded := appendLoss(appendInt64s(nil, y.generation, y.abortedVersion, y.cleanedBelow), y.loss)
	encoded = kbin.AppendArrayLen(encoded, len(y.rounds))
	for _, r := range y.rounds {
		encoded = appendInt64s(encoded, r.end, r.time)
	}
	encoded = kbin.AppendArrayLen(encoded, len(y.segments))
	for _, r := range y.segments {
		encoded = appendInfo(appendInt64s(encoded, r.generation), r.Info)
	}
	return encoded
}

func decodeLayout(encoded []byte) (*layout, error) {
	reader := &kbin.Reader{Src: encoded}
	y := &layout{generation: reader.Int64(), abortedVersion: reader.Int64(), cleanedBelow: reader.Int64(), loss: loss{reader.Bool(), reader.Int64()}}
	for count := reader.ArrayLen(); count > 0 && reader.Ok(); count-- {
		y.rounds = append(y.rounds, round{end: reader.Int64(), time: reader.Int64()})
	}
	for count := reader.ArrayLen(); count > 0 && reader.Ok(); count-- {
		y.segments = append(y.segments, rewritten{generation: reader.Int64(), Info: readInfo(reader)})
	}
	if !reader.Ok() || len(reader.Src) > 0 || !ordered(y.infos()) {
		return nil, fmt.Errorf("%w: a log's layout is malformed", disk.ErrDamaged)
	}
	return y, nil
}

func readLayout(fs disk.FS, dir string) (*layout, error) {
	body, err := disk.ReadRecord(fs, filepath.Join(dir, layoutName), layoutVersion)
	if err != nil {
		return nil, err
	}
	return decodeLayout(body)
}

func (y *layout) write(fs disk.FS, dir string) error {
	return disk.WriteRecord(fs, filepath.Join(dir, layoutName), layoutVersion, y.encode())
}

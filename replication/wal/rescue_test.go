package wal

import (
	"bytes"
	"errors"
	"testing"

	"splav/disk"
	"splav/disk/crashfs"
)

// Whatever is written over a log, Open and Rescue give a prefix of its entries or refuse.
func FuzzOverwrittenLog(f *testing.F) {
	f.Add(uint16(20), []byte{1})
	f.Add(uint16(3*disk.BlockBytes+30), []byte("rot"))
	f.Fuzz(func(t *testing.T, at uint16, junk []byte) {
		options, start := testOptions(crashfs.New(crashfs.Plan{})), Position{Index: 2, Term: 1}
		createErr := Create(options, start)
		log, err := Open(options, start)
		if err := errors.Join(createErr, err); err != nil {
			t.Fatal(err)
		}
		for index := range uint64(9) {
			err = errors.Join(err, log.Append([]Draft{{Position: Position{Index: 3 + index, Term: 1}, Parts: [][]byte{{byte(3 + index)}}}}))
		}
		file, openErr := options.FS.Open(fileName(testDir, 1, liveSuffix), 0)
		if err := errors.Join(err, log.Close(), openErr); err != nil {
			t.Fatal(err)
		}
		_, writeErr := file.WriteAt(junk, int64(at))
		rescued, err := Rescue(options, start)
		if err := errors.Join(writeErr, file.Close(), err); err != nil {
			t.Fatal(err)
		}
		for i, entry := range rescued.Entries {
			if entry.Index != uint64(3+i) || !bytes.Equal(entry.Data, []byte{byte(3 + i)}) {
				t.Fatalf("entry %d was rescued as %+v", 3+i, entry)
			}
		}
		options.ReadOnly = true
		if log, err = Open(options, start); err == nil && log.Last().Index != 11 || err != nil && !errors.Is(err, disk.ErrDamaged) {
			t.Fatalf("entries were dropped without a word of damage: %v", err)
		}
	})
}

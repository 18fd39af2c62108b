package partition

import (
	"fmt"
	"testing"

	"splav/disk"
	"splav/disk/crashfs"
)

func TestManySweptNamesGoAtOnceAndAreDeletedLater(t *testing.T) {
	fs := crashfs.New(crashfs.Plan{})
	list := func() []string {
		names, err := fs.List("/shard")
		must(t, err)
		return names
	}
	for i := range maxSweptAtOnce + 1 {
		must(t, disk.MakeDir(fs, fmt.Sprint("/shard/orders-", i)))
	}
	var last *trash
	for range 2 { // the second finds the heap that a crash left
		last = newTrash(fs, "/shard")
		must(t, last.sweep(list()))
		must(t, fs.SyncDir("/shard"))
		if fs = fs.Reboot(); len(list()) != 1 {
			t.Fatalf("the directory has %v", list())
		}
	}
	last.fs = fs
	if must(t, last.empty()); len(list()) != 0 {
		t.Errorf("the directory has %v", list())
	}
}

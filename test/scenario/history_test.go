package scenario

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"splav/protocol"
)

const keyPrefix = "customer-"

// entry is a record and its place in a partition.
type entry struct {
	Offset     int64
	Key, Value string
}

// history holds each partition's entries, in the order they were seen.
type history [partitions][]entry

func (h *history) add(record *kgo.Record) {
	h[record.Partition] = append(h[record.Partition], entry{record.Offset, string(record.Key), string(record.Value)})
}

func (h history) then(later history) history {
	for p := range h {
		h[p] = slices.Concat(h[p], later[p])
	}
	return h
}

func (h history) size() (records int) {
	for _, entries := range h {
		records += len(entries)
	}
	return records
}

// ends returns the offset after each partition's last entry.
func (h history) ends() (ends [partitions]int64) {
	for p, entries := range h {
		if len(entries) > 0 {
			ends[p] = entries[len(entries)-1].Offset + 1
		}
	}
	return ends
}

// write appends this many records to every partition.
func (c *cluster) write(name, label string, each int) (written history) {
	c.t.Helper()
	var records []*kgo.Record
	for p := range int32(partitions) {
		for i := range each {
			records = append(records, &kgo.Record{
				Topic: name, Partition: p, Key: fmt.Append(nil, keyPrefix, p), Value: fmt.Appendf(nil, "%s %d", label, i),
			})
		}
	}
	client := c.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	c.must(client.ProduceSync(c.ctx, records...).FirstErr())
	for _, record := range records {
		written.add(record)
	}
	return written
}

func (c *cluster) endOffsets(name string) (ends [partitions]int64) {
	c.t.Helper()
	c.await("the end offsets are listed", func() error {
		admin := c.admin()
		defer admin.Close()
		listed, err := admin.ListEndOffsets(c.ctx, name)
		for p := range ends {
			ends[p] = listed[name][int32(p)].Offset
		}
		return errors.Join(err, listed.Error())
	})
	return ends
}

// expectLog checks that a new consumer finds exactly these entries.
func (c *cluster) expectLog(name string, want history) {
	c.t.Helper()
	equal(c, "end offsets", want.ends(), c.endOffsets(name))
	client := c.newClient(kgo.ConsumeTopics(name))
	defer client.Close()
	var got history
	for got.ends() != want.ends() {
		fetches := client.PollFetches(c.ctx)
		if err := fetches.Err(); err != nil {
			c.t.Fatalf("read to %v of %v: %v", got.ends(), want.ends(), err)
		}
		fetches.EachRecord(got.add)
	}
	equal(c, "the log", want, got)
}

// awaitOnDisk waits until a node's own segments hold exactly these entries.
// Clients read only from leaders, so they cannot show what a follower has.
func (c *cluster) awaitOnDisk(node int32, want history) {
	c.t.Helper()
	// Sorted, since the files' names need not say which partition they belong to.
	order := func(a, b entry) int {
		if a.Offset != b.Offset {
			return int(a.Offset - b.Offset)
		}
		return strings.Compare(a.Key, b.Key)
	}
	wanted := slices.SortedFunc(slices.Values(slices.Concat(want[:]...)), order)
	c.await(fmt.Sprintf("node %d has every record on its disk", node), func() error {
		stored, err := readSegments(c.Node(node).DataDir())
		if err != nil {
			return err
		}
		if len(stored) != len(wanted) {
			return fmt.Errorf("it has %d of %d", len(stored), len(wanted))
		}
		slices.SortFunc(stored, order)
		return differ(wanted, stored)
	})
}

// readSegments returns the records that tests wrote, from all segments under dir.
func readSegments(dir string) (entries []entry, err error) {
	collect := func(record protocol.Record) error {
		if key := string(record.Key); strings.HasPrefix(key, keyPrefix) {
			entries = append(entries, entry{record.Offset, key, string(record.Value)})
		}
		return nil
	}
	err = filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(name) != ".log" {
			return err
		}
		rest, err := os.ReadFile(name)
		for err == nil && len(rest) > 0 {
			var batch protocol.Batch
			if batch, rest, err = protocol.NextBatch(rest); err == nil {
				err = errors.Join(batch.CheckCRC(), batch.Records(collect))
			}
		}
		return err
	})
	return entries, err
}

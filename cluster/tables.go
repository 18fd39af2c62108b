package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster/clusterpb"
)

// MaxTableBytes bounds the keys and values of one table. Its owner sets tighter
// limits in its own terms.
const MaxTableBytes = 32 << 20

// Table is a small map that another package keeps in the metadata, such as the
// users or the ACLs. It never changes: a write makes a new Table.
type Table struct {
	version uint64
	token   []byte
	records map[string][]byte
	bytes   int
}

var emptyTable = &Table{}

// Record is one write to a table.
type Record struct {
	Key    string
	Value  []byte
	Delete bool
}

// Table is the table of that name, which is empty until it is written.
func (i *Image) Table(name string) *Table {
	if table := i.tables[name]; table != nil {
		return table
	}
	return emptyTable
}

// Table is short for Image().Table(name).
func (c *Cluster) Table(name string) *Table { return c.Image().Table(name) }

// Get finds a key's value.
func (t *Table) Get(key string) (value []byte, found bool) {
	value, found = t.records[key]
	return value, found
}

// Len counts the keys.
func (t *Table) Len() int { return len(t.records) }

// All yields the keys in order, with their values.
func (t *Table) All() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, key := range slices.Sorted(maps.Keys(t.records)) {
			if !yield(key, t.records[key]) {
				return
			}
		}
	}
}

// With is the table after some writes.
func (t *Table) With(records ...Record) *Table {
	next := &Table{records: make(map[string][]byte, len(t.records)+len(records)), bytes: t.bytes}
	maps.Copy(next.records, t.records)
	for _, r := range records {
		if old, found := next.records[r.Key]; found {
			next.bytes -= len(r.Key) + len(old)
			delete(next.records, r.Key)
		}
		if !r.Delete {
			next.records[r.Key] = r.Value
			next.bytes += len(r.Key) + len(r.Value)
		}
	}
	return next
}

// UpdateTable makes the writes that decide works out from the newest table, all
// or none, and returns once every reachable node has them. If another write
// comes first, decide is called again.
func (c *Cluster) UpdateTable(ctx context.Context, name string, decide func(*Table) ([]Record, error)) error {
	ctx, cancel := c.bound(ctx, requestTimeout)
	defer cancel()
	if _, err := c.refresh(ctx); err != nil {
		return err
	}
	for {
		table := c.Table(name)
		records, err := decide(table)
		if err != nil {
			return err
		}
		if next := table.With(records...); next.bytes > max(MaxTableBytes, table.bytes) {
			return fmt.Errorf("%w: the %s may take at most %d bytes", kerr.PolicyViolation, name, MaxTableBytes)
		}
		write := &clusterpb.Table{Name: name, Version: table.version, Token: []byte(rand.Text())}
		for _, r := range records {
			write.Records = append(write.Records, &clusterpb.Record{Key: []byte(r.Key), Value: r.Value, Delete: r.Delete})
		}
		// Even with nothing to write, what the caller asked for is to hold everywhere.
		if reply, err := c.change(ctx, &clusterpb.Request{Table: write}); err != nil || !reply.Stale {
			return err
		}
	}
}

func (p *planner) writeTable(write *clusterpb.Table) {
	switch table := p.image.Table(write.Name); {
	case bytes.Equal(table.token, write.Token): // an earlier attempt got through
	case table.version != write.Version:
		p.reply.Stale = true
	case len(write.Records) > 0:
		p.change.Table = &clusterpb.Table{Name: write.Name, Version: p.nextVersion(), Token: write.Token, Records: write.Records}
	}
}

func (d *draft) putTable(write *clusterpb.Table) {
	records := make([]Record, len(write.Records))
	for i, r := range write.Records {
		records[i] = Record{Key: string(r.Key), Value: r.Value, Delete: r.Delete}
	}
	table := d.Table(write.Name).With(records...)
	table.version, table.token = write.Version, write.Token
	shared := d.tables
	d.tables = make(map[string]*Table, len(shared)+1)
	maps.Copy(d.tables, shared)
	d.tables[write.Name] = table
}

func encodeTables(image *Image) (tables []*clusterpb.Table) {
	for _, name := range slices.Sorted(maps.Keys(image.tables)) {
		table := image.tables[name]
		encoded := &clusterpb.Table{Name: name, Version: table.version, Token: table.token}
		for key, value := range table.All() {
			encoded.Records = append(encoded.Records, &clusterpb.Record{Key: []byte(key), Value: value})
		}
		tables = append(tables, encoded)
	}
	return tables
}

// View holds a table in the form that its owner reads, and builds that again
// only when the table has changed.
type View[T any] struct {
	Build func(*Table) T

	building sync.Mutex
	last     atomic.Pointer[built[T]]
}

type built[T any] struct {
	from  *Table
	value T
}

// Of neither locks nor allocates while the table stays the same.
func (v *View[T]) Of(table *Table) T {
	if last := v.last.Load(); last != nil && last.from == table {
		return last.value
	}
	v.building.Lock()
	defer v.building.Unlock()
	last := v.last.Load()
	if last == nil || last.from != table {
		last = &built[T]{table, v.Build(table)}
		v.last.Store(last)
	}
	return last.value
}

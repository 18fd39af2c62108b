// Package authtest stands in for the metadata in tests of what uses package auth.
package authtest

import (
	"context"
	"sync"

	"splav/cluster"
)

// Tables is an auth.Tables in memory. Its zero value is ready.
type Tables struct {
	writing sync.Mutex
	tables  sync.Map
}

var empty = &cluster.Table{}

// Table is the newest table of that name.
func (t *Tables) Table(name string) *cluster.Table {
	if table, found := t.tables.Load(name); found {
		return table.(*cluster.Table)
	}
	return empty
}

// UpdateTable makes the writes that decide returns.
func (t *Tables) UpdateTable(_ context.Context, name string, decide func(*cluster.Table) ([]cluster.Record, error)) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	records, err := decide(t.Table(name))
	if err == nil {
		t.tables.Store(name, t.Table(name).With(records...))
	}
	return err
}

package bench

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// tally sums up a set of records in any order.
type tally struct {
	records   int64
	checksums uint64
}

func (t *tally) add(checksum uint32) {
	t.records++
	t.checksums += uint64(checksum)
}

func (t *tally) merge(other tally) {
	t.records += other.records
	t.checksums += other.checksums
}

// reader consumes topics from their start.
type reader struct {
	client *kgo.Client
	read   tally
	visit  func(*kgo.Record) // optional
}

func (t *trial) newReader(topics ...string) (*reader, error) {
	client, err := t.newClient(kgo.ConsumeTopics(topics...))
	return &reader{client: client}, err
}

// poll reads the next records, or returns ctx's error.
func (r *reader) poll(ctx context.Context) error {
	fetches := r.client.PollFetches(ctx)
	fetches.EachRecord(func(record *kgo.Record) {
		r.read.add(checksum(record.Value))
		if r.visit != nil {
			r.visit(record)
		}
	})
	return fetches.Err()
}

// readAll reads until it has as many records as were written, and compares them.
func (r *reader) readAll(ctx context.Context, written tally) error {
	for r.read.records < written.records {
		ctx, cancel := context.WithTimeout(ctx, stallTimeout)
		err := r.poll(ctx)
		cancel()
		if err != nil {
			return fmt.Errorf("read back %d of %d records: %w", r.read.records, written.records, err)
		}
	}
	if r.read != written {
		return fmt.Errorf("the %d records read back differ from the %d acknowledged", r.read.records, written.records)
	}
	return nil
}

// verify checks that the topics hold the written records and no others.
func (t *trial) verify(ctx context.Context, written tally, topics ...string) error {
	if err := t.verifyCount(ctx, written, topics...); err != nil {
		return err
	}
	r, err := t.newReader(topics...)
	if err != nil {
		return err
	}
	defer r.client.PurgeTopicsFromClient(topics...) // or it would go on fetching
	return r.readAll(ctx, written)
}

func (t *trial) verifyCount(ctx context.Context, written tally, topics ...string) error {
	stored, err := t.countStored(ctx, t.Partitions, topics...)
	if err != nil {
		return fmt.Errorf("count the stored records: %w", err)
	}
	if stored != written.records {
		return fmt.Errorf("the cluster acknowledged %d records and holds %d", written.records, stored)
	}
	return nil
}

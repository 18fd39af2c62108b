package fault

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// transactional is transactors under both protocols, and read_committed readers.
type transactional struct {
	*Trial
	plain, compacted *Topic

	mu      sync.Mutex
	history TransactionHistory
}

func transactions(ctx context.Context, t *Trial) error {
	w := &transactional{
		Trial:     t,
		plain:     &Topic{Name: t.Name("transactional"), Partitions: 3},
		compacted: &Topic{Name: t.Name("transactional-compacted"), Partitions: 1, TombstoneRetention: time.Second},
	}
	for _, topic := range []*Topic{w.plain, w.compacted} {
		if err := t.CreateTopic(ctx, t.admin, topic); err != nil {
			return err
		}
		// The audit compares their replicas; their records are judged here.
		t.mu.Lock()
		delete(t.topics, topic.ID)
		t.mu.Unlock()
	}
	t.Expect("transaction commits acknowledged", "committed records read")
	for i := range 4 {
		name := t.Name(fmt.Sprint("transactor", i))
		t.GoWrite(name, func(ctx context.Context, random *rand.Rand) error { return w.transact(ctx, random, name, i%2 == 1) })
	}
	t.GoRead("read_committed", w.read)
	return nil
}

func (w *transactional) record(attempt *Transaction) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history.Transactions = append(w.history.Transactions, *attempt)
}

func (w *transactional) addStable(offset StableOffset) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history.Offsets = append(w.history.Offsets, offset)
}

// read follows the topics through the faults, reads them again afterwards, and judges.
func (w *transactional) read(ctx context.Context, _ *rand.Rand) error {
	client := w.NewClient(kgo.ConsumeTopics(w.plain.Name, w.compacted.Name), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(requestTimeout/2))
	defer client.Close()
	topics := map[string]*Topic{w.plain.Name: w.plain, w.compacted.Name: w.compacted}
	var followed []Sighting
	for w.Written.Err() == nil {
		client.PollFetches(w.Written).EachRecord(func(record *kgo.Record) {
			followed = append(followed, sightingOf(Partition{topics[record.Topic], record.Partition}, record))
		})
	}
	w.history.Followed = followed
	for _, p := range append(w.plain.Each(), w.compacted.Each()...) {
		err := Retry(ctx, func() (err error) {
			for _, node := range Nodes {
				var all []Sighting
				if all, err = readCommitted(ctx, client.Node(node), p); err == nil {
					w.history.Final = append(w.history.Final, all...)
				}
				if err == nil || errors.Is(err, errOpen) {
					break
				}
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", p, err)
		}
	}
	w.Count("committed records read", len(w.history.Final))
	for _, violation := range w.history.Check() {
		w.fail(violation)
	}
	return nil
}

var errOpen = errors.New("a transaction hangs")

// readCommitted reads a whole partition from its proven leader, in small pieces.
func readCommitted(ctx context.Context, from kmsg.Requestor, p Partition) (all []Sighting, err error) {
	ends, err := listOffsetsRequest(p.Topic, latestTimestamp, p).RequestWith(ctx, from)
	if err != nil {
		return nil, err
	}
	end := ends.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(end.ErrorCode); err != nil {
		return nil, err
	}
	request := fetchRequest(p.Topic, p)
	request.IsolationLevel, request.Topics[0].Partitions[0].PartitionMaxBytes = 1, segmentBytes/2
	for offset := int64(0); offset < end.Offset; {
		request.Topics[0].Partitions[0].FetchOffset = offset
		response, err := request.RequestWith(ctx, from)
		if err != nil {
			return nil, err
		}
		answer := &response.Topics[0].Partitions[0]
		fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted()}, answer, decompressor, nil)
		if fetched.Err != nil {
			return nil, fetched.Err
		}
		if next == offset {
			return nil, fmt.Errorf("%w: the last stable offset is %d, and the end %d", errOpen, answer.LastStableOffset, end.Offset)
		}
		for _, record := range fetched.Records {
			all = append(all, sightingOf(p, record))
		}
		offset = next
	}
	return all, nil
}

func sightingOf(p Partition, record *kgo.Record) Sighting {
	return Sighting{Partition: p, Offset: record.Offset, Writer: string(record.Key), Number: int64(binary.BigEndian.Uint64(record.Value))}
}

package fault

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"splav/protocol"
)

const (
	transactionTimeout = 1500 * time.Millisecond
	// stepPatience is how long a transactor tries one request before it gives the transaction up.
	stepPatience = 1200 * time.Millisecond
)

// transactor runs transactions request by request, so that it knows what each was told.
// The nth stores its number in a few partitions and as its group's offset.
type transactor struct {
	*transactional
	client    *Client
	random    *rand.Rand
	name      string
	version2  bool
	id        int64
	epoch     int16
	sequences map[Partition]int32
	// doubtful says that a request may still be under way, or that the epoch is lost.
	doubtful bool
}

func (w *transactional) transact(ctx context.Context, random *rand.Rand, name string, version2 bool) error {
	versions := kversion.Stable()
	if !version2 {
		versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 11)
		versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4)
		versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 4)
	}
	x := &transactor{transactional: w, random: random, name: name, version2: version2, doubtful: true}
	x.client = w.NewClient(kgo.MaxVersions(versions), kgo.RequestRetries(0))
	defer x.client.Close()
	for n := int64(1); ; n++ {
		busy := w.Rest(random, 1)
		if restarts := x.doubtful; restarts || !busy || random.IntN(5) == 0 {
			if err := errors.Join(x.restart(ctx), x.lookUp(ctx, n)); err != nil {
				return err
			}
		}
		if !busy {
			return nil
		}
		x.run(ctx, n)
	}
}

func (x *transactor) run(ctx context.Context, n int64) {
	attempt := &Transaction{Writer: x.name, Number: n, Outcome: Refused}
	defer x.record(attempt)
	err := x.write(ctx, attempt)
	switch roll := x.random.IntN(100); {
	case roll < 3:
		x.Count("transactions left to time out", 1)
		sleep(x.Busy, transactionTimeout+time.Duration(x.random.IntN(20)-10)*time.Millisecond)
	case roll < 8:
		x.Count("transactions left to the next instance", 1)
		x.doubtful = true
		return
	case roll < 30:
		err = errors.New("changed its mind")
	}
	if err != nil {
		x.Count("transactions aborted", 1)
		_ = x.end(ctx, false) // if it fails, the next instance aborts
		return
	}
	attempt.Outcome = outcomeOf(x.end(ctx, true), kerr.ProducerFenced, kerr.InvalidTxnState)
	x.Count("transaction commits "+attempt.Outcome.String(), 1)
}

func (x *transactor) write(ctx context.Context, attempt *Transaction) error {
	partitions := x.plain.Each()
	x.random.Shuffle(len(partitions), func(i, j int) { partitions[i], partitions[j] = partitions[j], partitions[i] })
	for _, p := range append(partitions[:1+x.random.IntN(len(partitions))], Partition{x.compacted, 0}) {
		attempt.Partitions = append(attempt.Partitions, p)
		if err := x.produce(ctx, p, attempt.Number); err != nil {
			return err
		}
	}
	return x.stageOffset(ctx, attempt.Number)
}

// step repeats a request for a while. Under the old protocol, a copy that arrives
// late would join the next transaction, so after any doubt the epoch is given up.
func (x *transactor) step(ctx context.Context, request func(context.Context) (code int16, err error)) (verdict error) {
	ctx, cancel := context.WithTimeout(ctx, stepPatience)
	defer cancel()
	err := Retry(ctx, func() error {
		code, err := request(ctx)
		if verdict = kerr.ErrorForCode(code); err == nil && !kerr.IsRetriable(verdict) && code != kerr.ConcurrentTransactions.Code {
			return nil
		}
		x.doubtful = x.doubtful || !x.version2
		return errors.Join(err, verdict)
	})
	if err != nil {
		verdict = errors.New("no answer in time")
	}
	x.doubtful = x.doubtful || verdict != nil
	return verdict
}

func (x *transactor) restart(ctx context.Context) error {
	if !x.doubtful {
		return nil
	}
	return Retry(ctx, func() error {
		request := kmsg.NewPtrInitProducerIDRequest()
		request.TransactionalID, request.TransactionTimeoutMillis = &x.name, int32(transactionTimeout.Milliseconds())
		response, err := request.RequestWith(ctx, x.client)
		if err != nil {
			return err
		}
		x.id, x.epoch, x.sequences, x.doubtful = response.ProducerID, response.ProducerEpoch, map[Partition]int32{}, false
		return kerr.ErrorForCode(response.ErrorCode)
	})
}

func (x *transactor) produce(ctx context.Context, p Partition, n int64) error {
	if !x.version2 {
		err := x.step(ctx, func(ctx context.Context) (int16, error) {
			response, err := (&kmsg.AddPartitionsToTxnRequest{
				TransactionalID: x.name, ProducerID: x.id, ProducerEpoch: x.epoch,
				Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: p.Topic.Name, Partitions: []int32{p.Index}}},
			}).RequestWith(ctx, x.client)
			if err != nil {
				return 0, err
			}
			return response.Topics[0].Partitions[0].ErrorCode, nil
		})
		if err != nil {
			return err
		}
	}
	batch := x.batch(n, x.sequences[p])
	x.sequences[p]++
	return x.step(ctx, func(ctx context.Context) (code int16, err error) {
		for _, i := range x.random.Perm(len(x.reach)) {
			request := kmsg.NewPtrProduceRequest()
			request.TransactionID, request.Topics = &x.name, []kmsg.ProduceRequestTopic{{
				Topic: p.Topic.Name, TopicID: p.Topic.ID, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: p.Index, Records: batch}},
			}}
			var response *kmsg.ProduceResponse
			if response, err = request.RequestWith(ctx, x.client.Node(x.reach[i])); err != nil {
				x.doubtful = x.doubtful || !x.version2
			} else if code = response.Topics[0].Partitions[0].ErrorCode; code != kerr.NotLeaderForPartition.Code {
				break
			}
		}
		return code, err
	})
}

// batch holds one record: the writer as its key, and the number and padding as its value.
func (x *transactor) batch(n int64, sequence int32) []byte {
	const crcAt, crcEnd, sequenceAt = 17, 21, 53
	value := append(binary.BigEndian.AppendUint64(nil, uint64(n)), make([]byte, x.random.IntN(2*usualValueBytes))...)
	batch := protocol.NewTransactionalBatch(x.id, x.epoch, []protocol.Record{{Timestamp: time.Now().UnixMilli(), Key: []byte(x.name), Value: value}})
	binary.BigEndian.PutUint32(batch[sequenceAt:], uint32(sequence))
	binary.BigEndian.PutUint32(batch[crcAt:], crc32.Checksum(batch[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}

func (x *transactor) stageOffset(ctx context.Context, n int64) error {
	if !x.version2 {
		err := x.step(ctx, func(ctx context.Context) (int16, error) {
			response, err := (&kmsg.AddOffsetsToTxnRequest{TransactionalID: x.name, ProducerID: x.id, ProducerEpoch: x.epoch, Group: x.name}).RequestWith(ctx, x.client)
			if err != nil {
				return 0, err
			}
			return response.ErrorCode, nil
		})
		if err != nil {
			return err
		}
	}
	return x.step(ctx, func(ctx context.Context) (int16, error) {
		response, err := (&kmsg.TxnOffsetCommitRequest{
			TransactionalID: x.name, Group: x.name, ProducerID: x.id, ProducerEpoch: x.epoch, Generation: -1,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{
				Topic: x.plain.Name, TopicID: x.plain.ID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: n, LeaderEpoch: -1}},
			}},
		}).RequestWith(ctx, x.client)
		if err != nil {
			return 0, err
		}
		return response.Topics[0].Partitions[0].ErrorCode, nil
	})
}

func (x *transactor) end(ctx context.Context, commit bool) error {
	attempts := 0
	err := x.step(ctx, func(ctx context.Context) (int16, error) {
		attempts++
		response, err := (&kmsg.EndTxnRequest{TransactionalID: x.name, ProducerID: x.id, ProducerEpoch: x.epoch, Commit: commit}).RequestWith(ctx, x.client)
		if err != nil {
			return 0, err
		}
		if x.version2 && response.ErrorCode == 0 {
			x.id, x.epoch, x.sequences = response.ProducerID, response.ProducerEpoch, map[Partition]int32{}
		}
		return response.ErrorCode, nil
	})
	if err != nil && attempts > 1 {
		return errors.New("an earlier attempt may have ended it") // before a late InitProducerId fenced this one
	}
	return err
}

// lookUp asks for the group's stable offset once the transactions before n have ended.
func (x *transactor) lookUp(ctx context.Context, n int64) error {
	// For this request the client clings to a coordinator that is gone, so then any node is asked.
	lost := false
	err := Retry(ctx, func() error {
		to := kmsg.Requestor(x.client)
		if lost {
			to = x.client.Node(x.anyInReach(x.random))
		}
		asked := kmsg.NewOffsetFetchRequestGroup()
		asked.Group, asked.Topics = x.name, []kmsg.OffsetFetchRequestGroupTopic{{Topic: x.plain.Name, TopicID: x.plain.ID, Partitions: []int32{0}}}
		response, err := (&kmsg.OffsetFetchRequest{RequireStable: true, Groups: []kmsg.OffsetFetchRequestGroup{asked}}).RequestWith(ctx, to)
		if err != nil {
			lost = true
			return err
		}
		if err := kerr.ErrorForCode(response.Groups[0].ErrorCode); err != nil {
			return err
		}
		answer := response.Groups[0].Topics[0].Partitions[0]
		if answer.ErrorCode == 0 {
			x.addStable(StableOffset{Writer: x.name, Before: n, Offset: answer.Offset})
		}
		return kerr.ErrorForCode(answer.ErrorCode)
	})
	if err != nil {
		return fmt.Errorf("the group's offset never became stable: %w", err)
	}
	return nil
}

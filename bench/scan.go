package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"splav/internal/dial"
)

const (
	scanFetchVersion = 11 // the last with plain headers
	// The limits of the Java consumer.
	scanPartitionBytes = 1 << 20
	scanFetchBytes     = 50 << 20
	maxResponseBytes   = 4 * scanFetchBytes
)

// scan fetches a whole topic, checking each batch's CRC and offsets, and that
// it holds this many records. It decodes no records and reuses its buffers: a
// full consumer spends several times the CPU of the broker it would measure.
func (t *trial) scan(ctx context.Context, topic string, want int64) error {
	metadata, err := t.admin.Metadata(ctx, topic)
	if err := errors.Join(err, metadata.Topics.Error()); err != nil {
		return fmt.Errorf("find the leaders of %s: %w", topic, err)
	}
	var records atomic.Int64
	leaders, ctx := errgroup.WithContext(ctx)
	for _, broker := range metadata.Brokers {
		s := scanner{topic: topic, next: map[int32]int64{}}
		for _, partition := range metadata.Topics[topic].Partitions {
			if partition.Leader == broker.NodeID {
				s.next[partition.Partition] = 0
			}
		}
		leaders.Go(func() error {
			err := s.run(ctx, t.target.Access, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))))
			records.Add(s.records)
			return err
		})
	}
	if err := leaders.Wait(); err != nil {
		return fmt.Errorf("read %s: %w", topic, err)
	}
	if records.Load() != want {
		return fmt.Errorf("the cluster acknowledged %d records and served %d", want, records.Load())
	}
	return nil
}

// scanner reads the partitions that one broker leads.
type scanner struct {
	topic   string
	next    map[int32]int64 // the next offset of each partition not yet read to its end
	records int64
	frame   []byte
}

func (s *scanner) run(ctx context.Context, access dial.Access, address string) error {
	conn, err := access.Open(ctx, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	for progressed := time.Now(); len(s.next) > 0; {
		if err := conn.SetDeadline(progressed.Add(stallTimeout)); err != nil {
			return err
		}
		response, err := s.fetch(conn)
		if err != nil {
			return errors.Join(ctx.Err(), err)
		}
		before := s.records
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				if err := s.advance(partition); err != nil {
					return fmt.Errorf("partition %d: %w", partition.Partition, err)
				}
			}
		}
		if s.records > before {
			progressed = time.Now()
		}
	}
	return nil
}

// fetch returns a response that is valid until the next one.
func (s *scanner) fetch(conn net.Conn) (*kmsg.FetchResponse, error) {
	topic := kmsg.NewFetchRequestTopic()
	topic.Topic = s.topic
	for id, offset := range s.next {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = id, offset, scanPartitionBytes
		topic.Partitions = append(topic.Partitions, partition)
	}
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MaxBytes = scanFetchVersion, scanFetchBytes
	request.Topics = []kmsg.FetchRequestTopic{topic}
	if _, err := conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("splav-bench")).AppendRequest(nil, request, 0)); err != nil {
		return nil, err
	}

	var header [8]byte // the size, and a correlation id that the size includes
	if _, err := io.ReadFull(conn, header[:]); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(header[:])) - 4
	if size < 0 || size > maxResponseBytes {
		return nil, fmt.Errorf("a fetch response claims to be %d bytes", size)
	}
	s.frame = slices.Grow(s.frame[:0], size)[:size]
	if _, err := io.ReadFull(conn, s.frame); err != nil {
		return nil, err
	}
	response := &kmsg.FetchResponse{Version: scanFetchVersion}
	if err := response.ReadFrom(s.frame); err != nil {
		return nil, err
	}
	return response, kerr.ErrorForCode(response.ErrorCode)
}

func (s *scanner) advance(partition kmsg.FetchResponseTopicPartition) error {
	const (
		lengthEnd    = 12 // a batch's length counts from here
		checkedStart = 21 // and its CRC from here
	)
	if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
		return err
	}
	next := s.next[partition.Partition]
	// The last batch may be cut short by the size limit.
	var batch kmsg.RecordBatch
	for rest := partition.RecordBatches; batch.ReadFrom(rest) == nil; rest = rest[lengthEnd+batch.Length:] {
		if batch.FirstOffset != next {
			return fmt.Errorf("a batch starts at offset %d, where %d was next", batch.FirstOffset, next)
		}
		if checksum(rest[checkedStart:lengthEnd+batch.Length]) != uint32(batch.CRC) {
			return fmt.Errorf("the batch at offset %d fails its CRC", next)
		}
		next += int64(batch.NumRecords)
		s.records += int64(batch.NumRecords)
	}
	s.next[partition.Partition] = next
	if next >= partition.HighWatermark {
		delete(s.next, partition.Partition)
	}
	return nil
}

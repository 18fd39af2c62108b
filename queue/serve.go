package queue

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/partition"
	"splav/protocol"
	"splav/queue/ledger"
	"splav/queue/ledger/ledgerpb"
	"splav/queue/queuepb"
	"splav/settings"
)

// serve answers a request as the leader of its partition.
func (e *Engine) serve(ctx context.Context, request *queuepb.Request) (*queuepb.Reply, error) {
	reply := new(queuepb.Reply)
	switch kind := request.Kind.(type) {
	case *queuepb.Request_Receive:
		return reply, e.serveReceive(ctx, request, kind.Receive, reply)
	case *queuepb.Request_Await:
		return reply, e.serveAwait(ctx, request, kind.Await)
	}
	s, err := e.subjectOf(request, request.Partition)
	if err != nil {
		return nil, err
	}
	switch kind := request.Kind.(type) {
	case *queuepb.Request_Append:
		reply.Results, err = appendJobs(ctx, s.partition, kind.Append)
	case *queuepb.Request_Claim:
		reply.Results, err = claimIDs(ctx, s.partition, kind.Claim)
	case *queuepb.Request_Progress:
		if err = s.partition.Barrier(ctx); err == nil {
			reply.Counts, err = s.progress()
		}
	case *queuepb.Request_ResetTo:
		var bounds partition.Offsets
		if bounds, err = s.partition.Offsets(); err == nil {
			err = e.replace(ctx, s, &ledgerpb.Change{Kind: &ledgerpb.Change_ResetTo{ResetTo: max(kind.ResetTo, bounds.Start)}})
		}
	case *queuepb.Request_Delete:
		if _, started := s.partition.Jobs().Standing(s.group); started {
			err = e.replace(ctx, s, &ledgerpb.Change{Kind: &ledgerpb.Change_Delete{}})
		} else {
			err = s.partition.Barrier(ctx)
		}
	default:
		var d *Dispatcher
		if d, err = e.open(ctx, s, true); err == nil {
			err = d.serve(ctx, request, reply)
		}
	}
	return reply, err
}

func (e *Engine) subjectOf(request *queuepb.Request, index int32) (subject, error) {
	var id [16]byte
	copy(id[:], request.TopicId)
	topic := e.cluster.Image().TopicByID(id)
	if topic == nil || int(index) >= len(topic.Partitions) { // whoever asks may have newer metadata
		return subject{}, fmt.Errorf("%w: this node does not know the partition", kerr.NotLeaderForPartition)
	}
	p, err := e.cluster.Local(topic, index)
	return subject{p, string(request.Group)}, err
}

func (e *Engine) dispatcherOf(ctx context.Context, request *queuepb.Request, index int32) (*Dispatcher, error) {
	s, err := e.subjectOf(request, index)
	if err != nil {
		return nil, err
	}
	return e.open(ctx, s, true)
}

func (d *Dispatcher) serve(ctx context.Context, request *queuepb.Request, reply *queuepb.Reply) (err error) {
	switch kind := request.Kind.(type) {
	case *queuepb.Request_Settle:
		ack := Ack{Outcome: Outcome(kind.Settle.Outcome), Reason: string(kind.Settle.Reason), Delay: (*time.Duration)(kind.Settle.DelayNs)}
		reply.Results = commitEach(ctx, kind.Settle.Jobs, func(job *queuepb.Settle_Held) (*Commit, error) {
			ack.First, ack.Last = job.Offset, job.Offset
			return d.Acknowledge(job.Member, []Ack{ack})
		})
	case *queuepb.Request_Cancel:
		reply.Results = commitEach(ctx, kind.Cancel.Offsets, d.cancel)
	case *queuepb.Request_Stats:
		reply.Counts, err = d.stats()
	case *queuepb.Request_Show:
		reply.Jobs = make([]*queuepb.Job, 1)
		reply.Jobs[0], err = d.show(kind.Show)
	case *queuepb.Request_List:
		reply.Jobs, err = d.list(max(kind.List.From, 0), min(max(int(kind.List.Most), 1), MaxReceive))
	default:
		err = fmt.Errorf("%w: the request is from a later release", kerr.UnsupportedVersion)
	}
	return err
}

// commitEach starts a change for each item, and then waits for them together.
func commitEach[T any](ctx context.Context, items []T, change func(T) (*Commit, error)) []*queuepb.Result {
	commits, errs := make([]*Commit, len(items)), make([]error, len(items))
	for i, item := range items {
		commits[i], errs[i] = change(item)
	}
	results := make([]*queuepb.Result, len(items))
	for i, err := range errs {
		if err == nil {
			err = commits[i].Wait(ctx)
		}
		results[i] = &queuepb.Result{Failure: failureOf(err)}
	}
	return results
}

// appendJobs makes the checks of a produce request, except on dead letters.
func appendJobs(ctx context.Context, p *partition.Partition, request *queuepb.Append) ([]*queuepb.Result, error) {
	config, now, batches := p.Config(), time.Now(), request.Batches
	results := make([]*queuepb.Result, len(batches))
	var appends []partition.Append
	var asked []int
	for i, sent := range batches {
		a := partition.Append{Partition: p, Batch: sent.Records, AcksAll: true, Jobs: ledger.Tag{Serial: sent.Serial, Partitions: request.Partitions}}
		copy(a.Jobs.Token[:], sent.Token)
		if sent.Serial != 0 && !config.TakesDeadLetters {
			return nil, fmt.Errorf("%w: %s is not true for %s", kerr.PolicyViolation, settings.DeadLettersConfig, p.TopicName())
		}
		if sent.Serial == 0 {
			checker, validator := ledger.NewChecker(&config, now), protocol.NewValidator(math.MaxInt16)
			var err error
			a.Batch, err = validator.Validate(sent.Records, protocol.BatchRules{
				MaxBytes: config.MaxMessageBytes, EarliestTimestamp: math.MinInt64, LatestTimestamp: math.MaxInt64, Headers: &checker,
				Compression: protocol.TopicCompression(config.Compression, config.GzipLevel, config.LZ4Level, config.ZstdLevel),
			})
			if a.Jobs.Scheduled = checker.Found; err != nil {
				results[i] = &queuepb.Result{Failure: failureOf(err)}
				continue
			}
		}
		appends, asked = append(appends, a), append(asked, i)
	}
	misdirected := 0
	for at, result := range p.Shard().Append(ctx, appends).Wait(ctx) {
		results[asked[at]] = &queuepb.Result{Failure: failureOf(result.Err), Offset: result.BaseOffset, Duplicate: result.Duplicate}
		if isMisdirected(result.Err) {
			if misdirected++; misdirected == len(appends) {
				return nil, result.Err
			}
		}
	}
	return results, nil
}

// serveReceive fails only if it has no job at all.
func (e *Engine) serveReceive(ctx context.Context, request *queuepb.Request, receive *queuepb.Receive, reply *queuepb.Reply) (failure error) {
	room := maxReplyBytes
	for _, index := range receive.Partitions {
		if len(reply.Jobs) >= int(receive.Most) || room <= 0 {
			break
		}
		var delivery Delivery
		d, err := e.dispatcherOf(ctx, request, index)
		for again := err == nil; again; {
			// An empty delivery with a token only means that there was much to read.
			wake := make(chan struct{}, 1)
			delivery, err = d.Acquire(ctx, Want{Member: receive.Member, MaxRecords: int(receive.Most) - len(reply.Jobs), MaxBytes: room, Wake: wake})
			d.Unwatch(wake)
			again = err == nil && delivery.Count == 0 && len(wake) > 0 && ctx.Err() == nil
		}
		untilMs := time.Now().Add(delivery.Lock).UnixMilli()
		for rest := delivery.Batches; len(rest) > 0 && err == nil; {
			var batch protocol.Batch
			if batch, rest, err = protocol.NextBatch(rest); err != nil {
				break
			}
			err = batch.Records(func(record protocol.Record) error {
				switch attempt := delivery.attemptAt(record.Offset); {
				case attempt == 0:
				case room <= 0: // compressed batches may hold far more than was asked for
					d.giveBack(receive.Member, []Range{{First: record.Offset, Last: record.Offset}})
				default:
					reply.Jobs = append(reply.Jobs, fill(&queuepb.Job{Partition: index, State: string(Running), Attempts: int32(attempt), DueMs: untilMs}, &record))
					room -= len(record.Key) + len(record.Value) + len(record.Headers)
				}
				return nil
			})
		}
		if err != nil {
			failure = err
		}
	}
	if len(reply.Jobs) > 0 {
		return nil
	}
	return failure
}

// serveAwait locks nothing, so it does no harm once whoever asked has gone.
func (e *Engine) serveAwait(ctx context.Context, request *queuepb.Request, await *queuepb.Await) error {
	wake := make(chan struct{}, 1)
	for _, index := range await.Partitions {
		d, err := e.dispatcherOf(ctx, request, index)
		if err == nil {
			err = d.watch(wake)
		}
		if err != nil {
			return err
		}
		defer d.Unwatch(wake)
	}
	select {
	case <-wake:
	case <-ctx.Done():
	}
	return nil
}

// Package lag measures how far committed offsets are behind their partitions,
// from any node. Metrics and the JSON API both go through it.
package lag

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"splav/cluster"
	"splav/group"
	"splav/group/lag/lagpb"
	"splav/replication"
)

const (
	method = "lag"
	// positionsPerCall keeps a message between nodes small.
	positionsPerCall = 4096
)

// Partition is how far one committed offset is behind.
type Partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed int64  `json:"committed"`
	// Known is false, and the rest is zero, if the partition's leader did not answer.
	Known bool `json:"known"`
	// Start and End bound the log. With Committed below Start, records went unread.
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	// Records counts the offsets that are left to read, as Kafka's tools do, so
	// transaction markers and compacted records are among them.
	Records int64 `json:"records"`
	// Seconds is the age of the first batch that is left to read, by its newest
	// timestamp. It is zero if only transaction markers are left.
	Seconds float64 `json:"seconds"`
}

// Meter asks leaders about their partitions, and answers for this node's.
type Meter struct {
	host    *replication.Host
	cluster *cluster.Cluster
	times   times
}

// NewMeter has the node answer its peers from now on. It needs no closing.
func NewMeter(host *replication.Host, c *cluster.Cluster) *Meter {
	m := &Meter{host: host, cluster: c}
	host.Handle(method, m.answer)
	return m
}

// question is a position, and where its answer goes.
type question struct {
	position *lagpb.Position
	into     *Partition
}

// Measure returns the lag of each offset, in order.
func (m *Meter) Measure(ctx context.Context, offsets []group.Offset) []Partition {
	return m.measure(ctx, offsets, false)
}

// MeasureRecords reads no log, and so may leave Seconds zero.
func (m *Meter) MeasureRecords(ctx context.Context, offsets []group.Offset) []Partition {
	return m.measure(ctx, offsets, true)
}

func (m *Meter) measure(ctx context.Context, offsets []group.Offset, recordsOnly bool) []Partition {
	lags, image := make([]Partition, len(offsets)), m.cluster.Image()
	byLeader := map[int32][]question{}
	for i, o := range offsets {
		lags[i] = Partition{Topic: o.Topic, Partition: o.Partition, Committed: o.Offset}
		topic := image.Topic(o.Topic)
		if topic == nil || o.Offset < 0 || o.Partition < 0 || int(o.Partition) >= len(topic.Partitions) {
			continue
		}
		leader := m.host.Leadership(topic.Partitions[o.Partition].Shard).Node
		position := &lagpb.Position{TopicId: topic.ID[:], Partition: o.Partition, Offset: o.Offset}
		byLeader[leader] = append(byLeader[leader], question{position, &lags[i]})
	}
	delete(byLeader, replication.NoLeader)
	var calls sync.WaitGroup
	for leader, questions := range byLeader {
		calls.Go(func() {
			for some := range slices.Chunk(questions, positionsPerCall) {
				if m.ask(ctx, leader, some, recordsOnly) != nil {
					return // they stay unknown
				}
			}
		})
	}
	calls.Wait()
	return lags
}

func (m *Meter) ask(ctx context.Context, leader int32, questions []question, recordsOnly bool) error {
	request := lagpb.Request{RecordsOnly: recordsOnly}
	for _, q := range questions {
		request.Positions = append(request.Positions, q.position)
	}
	encoded, err := proto.Marshal(&request)
	if err != nil {
		return err
	}
	if encoded, err = m.host.Call(ctx, leader, method, encoded); err != nil {
		return err
	}
	var response lagpb.Response
	if err := proto.Unmarshal(encoded, &response); err != nil {
		return err
	}
	now := time.Now()
	for i, extent := range response.Extents[:min(len(response.Extents), len(questions))] {
		p := questions[i].into
		p.Known, p.Start, p.End = extent.Known, extent.Start, extent.End
		p.Records = max(p.End-max(p.Committed, p.Start), 0)
		if extent.TimestampMs > 0 {
			p.Seconds = max(now.Sub(time.UnixMilli(extent.TimestampMs)).Seconds(), 0)
		}
	}
	return nil
}

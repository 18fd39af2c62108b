// Package observe lets any node ask all nodes what only they know: their disks,
// the groups they coordinate and the partitions they lead, now and a while ago.
// It applies no ACLs; package console does.
package observe

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/broker"
	"splav/cluster"
	"splav/group"
	"splav/partition"
	"splav/replication"
	"splav/txn"
)

const (
	method        = "observe"
	answerTimeout = 10 * time.Second
)

// Options are the parts of a node that are observed.
type Options struct {
	Host         *replication.Host
	Store        *partition.Store
	Cluster      *cluster.Cluster
	Broker       *broker.Broker
	Groups       *group.Coordinator
	Transactions *txn.Coordinator
	Syncs        *Syncs
	// Window is how far back the samples reach.
	Window time.Duration
}

// Observer asks the nodes, and answers for this one.
type Observer struct {
	Options
	mu      sync.Mutex
	samples samples

	stop     context.CancelFunc
	sampling sync.WaitGroup
}

// Start has the node take samples, and answer its peers.
func Start(options Options) *Observer {
	o := &Observer{Options: options}
	ctx, stop := context.WithCancel(context.Background())
	o.stop = stop
	o.Host.Handle(method, o.answer)
	o.sampling.Go(func() { o.keepSampling(ctx) })
	return o
}

// Close ends the sampling.
func (o *Observer) Close() {
	o.stop()
	o.sampling.Wait()
}

// Ask returns a report for every node, by id.
func (o *Observer) Ask(ctx context.Context, question Question) []Report {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	encoded, _ := json.Marshal(question) // it has only plain fields
	nodes := o.Cluster.Image().Nodes()
	reports := make([]Report, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		calls.Go(func() {
			if node.ID == o.Cluster.Self() {
				reports[i] = o.report(ctx, question)
				return
			}
			reply, err := o.Host.Call(ctx, node.ID, method, encoded)
			if err == nil {
				err = json.Unmarshal(reply, &reports[i])
			}
			if err != nil {
				reports[i] = Report{ID: node.ID, Problem: err.Error()}
			}
		})
	}
	calls.Wait()
	return reports
}

func (o *Observer) answer(ctx context.Context, encoded []byte) ([]byte, error) {
	var question Question
	if err := json.Unmarshal(encoded, &question); err != nil {
		return nil, err
	}
	return json.Marshal(o.report(ctx, question))
}

func (o *Observer) report(ctx context.Context, q Question) Report {
	r := Report{ID: o.Cluster.Self()}
	var nodeErr, groupsErr, transactionsErr error
	if q.Node || q.Everything {
		r.Node, nodeErr = o.node()
	}
	if q.Groups || q.Group != "" || q.Everything {
		r.Groups, groupsErr = o.groups(ctx, q.Group)
	}
	if q.Everything {
		q.Topics = o.topicNames()
		r.Transactions, transactionsErr = o.transactions(ctx)
		r.Rereads = o.Broker.Rereads(time.Now().Add(-2 * o.Window))
	}
	if len(q.Topics) > 0 {
		r.Partitions = o.partitions(q.Topics)
	}
	if q.Everything {
		o.addHistory(&r, time.Now())
	}
	if err := errors.Join(nodeErr, groupsErr, transactionsErr); err != nil {
		r.Problem = err.Error()
	}
	return r
}

func (o *Observer) node() (*Node, error) {
	usage, err := o.Cluster.Usage()
	traffic := o.Broker.Traffic()
	n := &Node{
		Space: usage.Space, Connections: o.Broker.Server().Connections(),
		ProducedRecords: traffic.ProducedRecords.Load(), ProducedBytes: traffic.ProducedBytes.Load(), FetchedBytes: traffic.FetchedBytes.Load(),
	}
	for _, size := range usage.Sizes {
		n.LogBytes += size
	}
	return n, err
}

// groups returns all of this node's, or the only one if that is here.
func (o *Observer) groups(ctx context.Context, only string) (groups []Group, err error) {
	statuses := make([]group.Status, 1)
	if only == "" {
		statuses, err = o.Groups.Statuses(ctx)
	} else if statuses[0], err = o.Groups.Status(ctx, only); errors.Is(err, kerr.NotCoordinator) || errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, status := range statuses {
		g := Group{Listing: status.Listing, Members: status.Members, Rebalances: status.Rebalances}
		for _, offset := range status.Offsets {
			if offset.Offset >= 0 {
				g.Offsets = append(g.Offsets, Commit{Topic: offset.Topic, Partition: offset.Partition, Offset: offset.Offset})
			}
		}
		groups = append(groups, g)
	}
	return groups, nil
}

func (o *Observer) topicNames() (names []string) {
	for _, topic := range o.Cluster.Image().Topics() {
		names = append(names, topic.Name)
	}
	return names
}

func (o *Observer) partitions(topics []string) (partitions []Partition) {
	sizes := o.Store.Sizes()
	for _, name := range topics {
		for _, led := range o.Cluster.Led(name) {
			if offsets, err := led.Partition.Offsets(); err == nil {
				partitions = append(partitions, Partition{Topic: name, Partition: led.Index, Start: offsets.Start, End: offsets.End, Bytes: sizes[led.Partition.ID()]})
			}
		}
	}
	return partitions
}

func (o *Observer) transactions(ctx context.Context) (open []Transaction, err error) {
	all, err := o.Transactions.List(ctx)
	for _, d := range all {
		if d.State != kmsg.TransactionStateOngoing {
			continue
		}
		t := Transaction{ID: d.ID, Age: time.Since(time.UnixMilli(d.StartedMs)), Timeout: d.Timeout}
		for _, p := range d.Partitions {
			t.Topics = append(t.Topics, p.TopicName)
		}
		slices.Sort(t.Topics)
		t.Topics = slices.Compact(t.Topics)
		open = append(open, t)
	}
	return open, err
}

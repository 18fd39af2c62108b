package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type diskUse struct {
	Nodes    []nodeDisk    `json:"nodes"`
	Replicas []replicaDisk `json:"replicas"`
}

type nodeDisk struct {
	Node  int32  `json:"node"`
	Dir   string `json:"dir"`
	Logs  int64  `json:"log_bytes"`
	Free  *int64 `json:"free_bytes"`
	Total *int64 `json:"total_bytes"`
	Error string `json:"error,omitempty"`
}

type replicaDisk struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Node      int32  `json:"node"`
	Bytes     int64  `json:"bytes"`
}

func (d diskUse) print(p *page) {
	p.row("TOPIC", "PARTITION", "NODE", "BYTES")
	for _, r := range d.Replicas {
		p.row(r.Topic, number(r.Partition), number(r.Node), number(r.Bytes))
	}
	p.line("")
	p.row("NODE", "LOGS", "FREE", "TOTAL", "DIRECTORY")
	for _, n := range d.Nodes {
		p.row(number(n.Node), number(n.Logs), optional(n.Free), optional(n.Total), cmp.Or(n.Error, n.Dir))
	}
}

func newClusterDiskCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use: "disk [TOPIC]", Short: "Show the disk use of each partition and node", Args: arguments(0, 1),
		Long: `Show the disk use of each partition's replicas and of each node that is up, in bytes.
Indexes and write-ahead logs are not counted.`,
		Example:           "  splav cluster disk\n  splav cluster disk orders",
		ValidArgsFunction: completeNames(topicNames),
	}, askDiskUse)
}

func askDiskUse(ctx context.Context, s *session, args []string) (report, error) {
	request := kmsg.NewPtrDescribeLogDirsRequest()
	for _, name := range args {
		topic, err := s.Topic(ctx, name)
		if err != nil {
			return nil, err
		}
		request.Topics = append(request.Topics, kmsg.DescribeLogDirsRequestTopic{Topic: name, Partitions: slices.Collect(maps.Keys(topic.Partitions))})
	}
	brokers, err := s.ListBrokers(ctx)
	if err != nil {
		return nil, err
	}
	use := diskUse{Replicas: []replicaDisk{}}
	for _, broker := range brokers {
		use.add(ctx, s, broker, request)
	}
	slices.SortFunc(use.Replicas, func(a, b replicaDisk) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Node, b.Node))
	})
	return use, nil
}

// add notes a node's failure in its row, so that the others are still shown.
func (d *diskUse) add(ctx context.Context, s *session, broker kadm.BrokerDetail, request *kmsg.DescribeLogDirsRequest) {
	response, err := request.RequestWith(ctx, s.raw.Broker(int(broker.NodeID)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		d.Nodes = append(d.Nodes, nodeDisk{Node: broker.NodeID, Error: err.Error()})
		return
	}
	for _, dir := range response.Dirs {
		node := nodeDisk{Node: broker.NodeID, Dir: dir.Dir, Free: known(dir.UsableBytes), Total: known(dir.TotalBytes)}
		if err := kerr.ErrorForCode(dir.ErrorCode); err != nil {
			node.Error = fmt.Sprintf("%s: %v", dir.Dir, err)
		}
		for _, topic := range dir.Topics {
			for _, p := range topic.Partitions {
				d.Replicas = append(d.Replicas, replicaDisk{topic.Topic, p.Partition, broker.NodeID, p.Size})
				node.Logs += p.Size
			}
		}
		d.Nodes = append(d.Nodes, node)
	}
}

package main

import (
	"context"
	"maps"
	"net"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func newClusterCommand() *cobra.Command {
	cmd := newParentCommand("cluster", "Inspect, resize or recover the cluster", reporting(&cobra.Command{
		Use: "status", Short: "Show the nodes, and whether every partition is led and in sync", Args: arguments(0, 0),
		Long: `Show the nodes, and whether every partition is led and in sync. Health is healthy,
degraded (a node is down, a replica is behind or the metadata has no leader) or
unavailable (a partition has no leader). The exit status is 0 whenever the cluster answered.`,
		Example: "  splav cluster status",
	}, askClusterStatus), newClusterDiskCommand(), newClusterElectCommand(), newRecoverCommand())
	cmd.AddCommand(newOperationCommands()...)
	return cmd
}

type clusterStatus struct {
	ClusterID       string        `json:"cluster_id"`
	Health          string        `json:"health"`
	Topics          int           `json:"topics"`
	Partitions      int           `json:"partitions"`
	UnderReplicated int           `json:"under_replicated_partitions"`
	Offline         int           `json:"offline_partitions"`
	Quorum          *quorumStatus `json:"quorum"` // nil without a leader
	Nodes           []*nodeStatus `json:"nodes"`
}

type nodeStatus struct {
	ID       int32  `json:"id"`
	Address  string `json:"address"`
	Up       bool   `json:"up"`
	Leads    int    `json:"leads"`
	Replicas int    `json:"replicas"`
	InSync   int    `json:"in_sync"`
}

func (c clusterStatus) print(p *page) {
	p.row("Cluster", c.ClusterID)
	p.row("Health", c.Health)
	p.row("Metadata", c.Quorum.String())
	p.row("Topics", number(c.Topics))
	p.row("Partitions", number(c.Partitions))
	p.row("Under-replicated", number(c.UnderReplicated))
	p.row("Offline", number(c.Offline))
	p.line("")
	p.row("NODE", "ADDRESS", "STATE", "LEADS", "REPLICAS", "IN-SYNC", "METADATA", "METADATA-LAG")
	for _, n := range c.Nodes {
		state := "down"
		if n.Up {
			state = "up"
		}
		p.row(number(n.ID), n.Address, state, number(n.Leads), number(n.Replicas), number(n.InSync), c.Quorum.roleOf(n.ID), optional(c.Quorum.lagOf(n.ID)))
	}
}

func askClusterStatus(ctx context.Context, s *session, _ []string) (report, error) {
	request := kmsg.NewPtrDescribeClusterRequest()
	request.IncludeFencedBrokers = true // Metadata leaves out the nodes that are down
	described, err := request.RequestWith(ctx, s.raw)
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(described.ErrorCode); err != nil {
		return nil, err
	}
	topics, err := s.ListTopicsWithInternal(ctx)
	if err != nil {
		return nil, err
	}
	status := summarize(described, topics)
	if status.Quorum = s.quorum(ctx); status.Quorum == nil && status.Health == "healthy" {
		status.Health = "degraded"
	}
	return status, nil
}

func summarize(described *kmsg.DescribeClusterResponse, topics kadm.TopicDetails) clusterStatus {
	nodes := map[int32]*nodeStatus{}
	for _, b := range described.Brokers {
		nodes[b.NodeID] = &nodeStatus{ID: b.NodeID, Address: net.JoinHostPort(b.Host, number(b.Port)), Up: !b.IsFenced}
	}
	status := clusterStatus{ClusterID: described.ClusterID, Health: "healthy", Topics: len(topics)}
	topics.EachPartition(func(p kadm.PartitionDetail) {
		status.Partitions++
		if p.Leader < 0 {
			status.Offline++
		} else if len(p.ISR) < len(p.Replicas) {
			status.UnderReplicated++
		}
		for _, id := range p.Replicas {
			if nodes[id] == nil {
				nodes[id] = &nodeStatus{ID: id}
			}
			nodes[id].Replicas++
			if id == p.Leader {
				nodes[id].Leads++
			}
			if slices.Contains(p.ISR, id) {
				nodes[id].InSync++
			}
		}
	})
	for _, id := range slices.Sorted(maps.Keys(nodes)) {
		status.Nodes = append(status.Nodes, nodes[id])
	}
	if status.Offline > 0 {
		status.Health = "unavailable"
	} else if status.UnderReplicated > 0 || slices.ContainsFunc(status.Nodes, func(n *nodeStatus) bool { return !n.Up }) {
		status.Health = "degraded"
	}
	return status
}

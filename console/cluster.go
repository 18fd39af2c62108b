package console

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/observe"
	"splav/replication"
)

func (s *Server) clusterRoutes() []Route {
	return []Route{
		JSON(Route{
			Method: http.MethodGet, Path: ClusterPath, Needs: OnCluster(kmsg.ACLOperationDescribe), Summary: "Show the nodes, with their partitions, disks and traffic",
		}, s.showCluster),
		JSON(Route{
			Method: http.MethodGet, Path: FindingsPath, Summary: "Find what is wrong, with the evidence and the fix",
			Needs: CheckedByHandler("Describe on whatever a finding names; for the reasons of dead letters, what listing them needs"),
		}, viaKafka(s, s.examine)),
	}
}

func (h *PartitionHealth) add(p cluster.Partition, l cluster.Leadership) {
	h.Partitions++
	if l.Leader == replication.NoLeader {
		h.Offline++
	} else if len(l.InSync) < len(p.Replicas) {
		h.UnderReplicated++
	}
}

func (s *Server) showCluster(ctx context.Context, call *Call, _ None) (ClusterStatus, error) {
	reports, image := s.Observer.Ask(ctx, observe.Question{Node: true}), s.Cluster.Image()
	status := ClusterStatus{ID: s.Cluster.ID(), Time: time.Now().UTC(), Self: s.Cluster.Self(), User: call.Caller.Principal, Controller: s.Cluster.Controller()}
	leaders, replicas, inSync := map[int32]int{}, map[int32]int{}, map[int32]int{}
	for _, topic := range image.Topics() {
		status.Topics += oneIf(!topic.Internal)
		for _, p := range topic.Partitions {
			l := s.Cluster.Leadership(p)
			status.add(p, l)
			leaders[l.Leader]++
			for _, node := range p.Replicas {
				replicas[node]++
			}
			for _, node := range l.InSync {
				inSync[node]++
			}
		}
	}
	for _, report := range reports {
		node, _ := image.Node(report.ID)
		shown := NodeStatus{
			ID: report.ID, Address: net.JoinHostPort(node.Host, strconv.Itoa(int(node.Port))), Rack: node.Rack, Draining: node.Draining,
			Leaders: leaders[report.ID], Replicas: replicas[report.ID], InSync: inSync[report.ID],
		}
		if n := report.Node; n != nil {
			shown.Up, shown.Connections = true, n.Connections
			shown.DiskBytes, shown.DiskFreeBytes, shown.LogBytes = n.TotalBytes, n.FreeBytes, n.LogBytes
			shown.ProducedRecords, shown.ProducedBytes, shown.FetchedBytes = n.ProducedRecords, n.ProducedBytes, n.FetchedBytes
		}
		status.Nodes = append(status.Nodes, shown)
	}
	return status, nil
}

package console

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/replication"
)

const metadataGroup replication.GroupID = 0

func (s *Server) scrapeNode(sc *scrape) {
	traffic := s.Broker.Traffic()
	put(sc, "splav_connections", s.Broker.Server().Connections())
	put(sc, "splav_produced_records_total", traffic.ProducedRecords.Load())
	put(sc, "splav_produced_bytes_total", traffic.ProducedBytes.Load())
	put(sc, "splav_fetched_bytes_total", traffic.FetchedBytes.Load())

	put(sc, "splav_ready", oneIf(s.checkReady() == nil))
	put(sc, "splav_nodes", s.Cluster.Size())
	put(sc, "splav_nodes_reachable", len(s.Cluster.Brokers()))
	put(sc, "splav_metadata_has_leader", oneIf(s.hasLeader(metadataGroup)))
}

func (s *Server) hasLeader(group replication.GroupID) bool {
	leader := s.Host.Leadership(group).Node
	return leader != replication.NoLeader && s.Host.Reachable(leader)
}

// elections follows the terms of the Raft groups from one scrape to the next.
type elections struct {
	terms map[replication.GroupID]uint64
	total uint64
}

func (e *elections) update(terms map[replication.GroupID]uint64) {
	for group, term := range terms {
		if before := e.terms[group]; before > 0 && term > before {
			e.total += term - before
		}
	}
	e.terms = terms
}

func (s *Server) scrapePartitions(sc *scrape) {
	var all, offline, led, underReplicated, underMinimum int
	terms := map[replication.GroupID]uint64{metadataGroup: s.Host.Leadership(metadataGroup).Term}
	for _, topic := range s.Cluster.Image().Topics() {
		all += len(topic.Partitions)
		for index, p := range topic.Partitions {
			terms[p.Shard] = s.Host.Leadership(p.Shard).Term
			switch l := s.Cluster.Leadership(p); l.Leader {
			case replication.NoLeader:
				offline++
			case s.Cluster.Self():
				led++
				underReplicated += oneIf(len(l.InSync) < len(p.Replicas))
				if local, err := s.Cluster.Local(topic, int32(index)); err == nil {
					underMinimum += oneIf(len(l.InSync) < local.Config().RequiredReplicas(len(p.Replicas)))
				}
			}
		}
	}
	s.elections.update(terms)
	put(sc, "splav_elections_total", s.elections.total)
	put(sc, "splav_partitions", all)
	put(sc, "splav_partitions_offline", offline)
	put(sc, "splav_partitions_led", led)
	put(sc, "splav_partitions_under_replicated", underReplicated)
	put(sc, "splav_partitions_under_min_isr", underMinimum)
}

func (s *Server) scrapeStorage(sc *scrape) {
	usage, err := s.Cluster.Usage()
	if err != nil {
		return // absent series say it better than zeros
	}
	var total int64
	bytes := map[[16]byte]int64{}
	for id, size := range usage.Sizes {
		total += size
		bytes[id.Topic] += size
	}
	put(sc, "splav_disk_size_bytes", usage.TotalBytes)
	put(sc, "splav_disk_free_bytes", usage.FreeBytes)
	put(sc, "splav_log_bytes", total)

	var topics []*cluster.Topic
	for _, topic := range s.Cluster.Image().Topics() {
		if _, here := bytes[topic.ID]; here && sc.Allows(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, topic.Name) {
			topics = append(topics, topic)
		}
	}
	for _, topic := range largest(sc, "topics", topics, func(t *cluster.Topic) int64 { return bytes[t.ID] }) {
		var ends int64
		for _, led := range s.Cluster.Led(topic.Name) {
			if offsets, err := led.Partition.Offsets(); err == nil {
				ends += offsets.End
			}
		}
		put(sc, "splav_topic_log_bytes", bytes[topic.ID], topic.Name)
		put(sc, "splav_topic_end_offsets", ends, topic.Name)
	}
}

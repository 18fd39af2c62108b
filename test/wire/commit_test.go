package wire

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// commit is what a group has stored for a partition.
type commit struct {
	Partition   int32
	Offset      int64
	LeaderEpoch int32
	Metadata    string
}

func commitAt(partition int32, offset int64) commit { return commit{partition, offset, -1, ""} }

func noCommit(partition int32) commit { return commitAt(partition, -1) }

// commitRequest comes from outside the group if the member has not joined.
func (m *member) commitRequest(tp topic, commits ...commit) *kmsg.OffsetCommitRequest {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.Generation, req.MemberID, req.InstanceID = m.group, m.generation, m.id, m.instance
	req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: tp.name, TopicID: tp.id}}
	for _, c := range commits {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{
			Partition: c.Partition, Offset: c.Offset, LeaderEpoch: c.LeaderEpoch, Metadata: &c.Metadata,
		})
	}
	return req
}

func (m *member) sendCommit(req *kmsg.OffsetCommitRequest) int16 {
	m.t.Helper()
	return only(m.t, only(m.t, call(m.conn, req).Topics).Partitions).ErrorCode
}

func (m *member) commit(tp topic, c commit) int16 {
	m.t.Helper()
	return m.sendCommit(m.commitRequest(tp, c))
}

// fetchOffsets asks for partitions of a topic or, without a topic, for all.
func (g group) fetchOffsets(tp *topic, partitions ...int32) (code int16, commits []commit) {
	g.t.Helper()
	wanted := kmsg.NewOffsetFetchRequestGroup()
	wanted.Group = g.name
	req := &kmsg.OffsetFetchRequest{Group: g.name}
	if tp != nil {
		req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: tp.name, Partitions: partitions}}
		wanted.Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: tp.name, TopicID: tp.id, Partitions: partitions}}
	}
	req.Groups = append(req.Groups, wanted)
	reply := call(g.conn, req)

	code = reply.ErrorCode
	add := func(p kmsg.OffsetFetchResponseTopicPartition) {
		if p.ErrorCode != 0 {
			code = p.ErrorCode
		} else if p.Metadata == nil {
			g.t.Fatalf("partition %d has null metadata", p.Partition)
		} else {
			commits = append(commits, commit{p.Partition, p.Offset, p.LeaderEpoch, *p.Metadata})
		}
	}
	for _, found := range reply.Topics {
		for _, partition := range found.Partitions {
			add(partition)
		}
	}
	if reply.Version >= 8 {
		answer := only(g.t, reply.Groups)
		code = answer.ErrorCode
		for _, found := range answer.Topics {
			for _, partition := range found.Partitions {
				add(kmsg.OffsetFetchResponseTopicPartition(partition))
			}
		}
	}
	return code, commits
}

func (g group) commitsDiffer(tp topic, want ...commit) error {
	g.t.Helper()
	var partitions []int32
	for _, c := range want {
		partitions = append(partitions, c.Partition)
	}
	code, got := g.fetchOffsets(&tp, partitions...)
	wantCode(g.t, "OffsetFetch", code, nil)
	return differs("commits", got, want)
}

func (g group) wantCommits(tp topic, want ...commit) {
	g.t.Helper()
	check(g.t, g.commitsDiffer(tp, want...))
}

// deleteOffset returns the request's error, or else the partition's.
func (g group) deleteOffset(tp topic, partition int32) int16 {
	g.t.Helper()
	reply := call(g.conn, &kmsg.OffsetDeleteRequest{Group: g.name, Topics: []kmsg.OffsetDeleteRequestTopic{{
		Topic: tp.name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: partition}},
	}}})
	if reply.ErrorCode != 0 {
		return reply.ErrorCode
	}
	return only(g.t, only(g.t, reply.Topics).Partitions).ErrorCode
}

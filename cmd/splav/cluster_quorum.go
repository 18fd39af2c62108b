package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// quorumStatus is the state of the group that keeps the metadata.
type quorumStatus struct {
	Leader    int32         `json:"leader"`
	Term      int32         `json:"term"`
	Committed int64         `json:"committed"`
	Voters    []quorumVoter `json:"voters"`
	Observers []quorumVoter `json:"observers,omitempty"`
}

type quorumVoter struct {
	Node int32  `json:"node"`
	Lag  *int64 `json:"lag"` // in entries; nil if the leader has not heard from it
}

func (q *quorumStatus) String() string {
	if q == nil {
		return "no leader"
	}
	return fmt.Sprintf("led by node %d in term %d, %s", q.Leader, q.Term, count(len(q.Voters), "voter"))
}

func (q *quorumStatus) roleOf(node int32) string {
	isNode := func(v quorumVoter) bool { return v.Node == node }
	switch {
	case q != nil && slices.ContainsFunc(q.Voters, isNode):
		return "voter"
	case q != nil && slices.ContainsFunc(q.Observers, isNode):
		return "observer"
	}
	return ""
}

func (q *quorumStatus) lagOf(node int32) *int64 {
	if q != nil {
		for _, voter := range slices.Concat(q.Voters, q.Observers) {
			if voter.Node == node {
				return voter.Lag
			}
		}
	}
	return nil
}

// quorum is nil unless a leader answers soon: the status must show a cluster that has none.
func (s *session) quorum(ctx context.Context) *quorumStatus {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout/2)
	defer cancel()
	request := &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}},
	}}}
	response, err := request.RequestWith(ctx, s.raw.SeedBrokers()[0])
	if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 || response.Topics[0].Partitions[0].ErrorCode != 0 {
		return nil
	}
	state := response.Topics[0].Partitions[0]
	describe := func(replicas []kmsg.DescribeQuorumResponseTopicPartitionReplicaState) (described []quorumVoter) {
		for _, replica := range replicas {
			next := quorumVoter{Node: replica.ReplicaID}
			if replica.LogEndOffset >= 0 {
				next.Lag = new(max(state.HighWatermark-replica.LogEndOffset, 0))
			}
			described = append(described, next)
		}
		return described
	}
	return &quorumStatus{state.LeaderID, state.LeaderEpoch, state.HighWatermark, describe(state.CurrentVoters), describe(state.Observers)}
}

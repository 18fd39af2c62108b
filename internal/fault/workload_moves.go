package fault

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// movingPartitions keeps moving, redirecting and calling back the partitions of all
// topics, the internal ones included. Each preferred leader has a shard of its own,
// so another order of the same nodes is a full move.
func movingPartitions(_ context.Context, t *Trial) error {
	if !slices.Equal(t.reach, Nodes) {
		return nil // Resize makes the moves.
	}
	t.GoWrite("mover", func(ctx context.Context, random *rand.Rand) error {
		client := t.NewClient()
		defer client.Close()
		leaders := map[string]int32{}
		for t.Rest(random, 4) {
			node := anyNode(random)
			topics, _ := client.topics(ctx, node, 0)
			request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
			for _, topic := range topics {
				moves := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: *topic.Topic}
				for _, p := range topic.Partitions {
					name := fmt.Sprint(topic.TopicID, p.Partition)
					if last, seen := leaders[name]; seen && last != p.Replicas[0] {
						t.Count("partitions moved", 1)
					}
					leaders[name] = p.Replicas[0]
					move := kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: p.Partition}
					switch choice := random.IntN(8); {
					case choice < 3:
						move.Replicas = slices.Clone(Nodes)
						random.Shuffle(len(Nodes), func(i, j int) { move.Replicas[i], move.Replicas[j] = move.Replicas[j], move.Replicas[i] })
					case choice > 3: // the one left cancels
						continue
					}
					moves.Partitions = append(moves.Partitions, move)
				}
				request.Topics = append(request.Topics, moves)
			}
			_, _ = request.RequestWith(ctx, client.Node(node)) // any outcome will do
		}
		if err := t.awaitMoves(ctx, client); err != nil {
			return err
		}
		return t.moveBack(ctx, client)
	})
	return nil
}

// moveBack restores the layout, on which rotSegment relies for its damage to be read.
func (t *Trial) moveBack(ctx context.Context, client *Client) error {
	request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	for _, topic := range t.layout {
		moves := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: *topic.Topic}
		for _, p := range topic.Partitions {
			moves.Partitions = append(moves.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: p.Partition, Replicas: p.Replicas})
		}
		request.Topics = append(request.Topics, moves)
	}
	err := Retry(ctx, func() error {
		response, err := request.RequestWith(ctx, client.Node(Nodes[0]))
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if p.ErrorCode != kerr.UnknownTopicOrPartition.Code { // deleted since
					err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
				}
			}
		}
		return err
	})
	return errors.Join(err, t.awaitMoves(ctx, client))
}

func (t *Trial) awaitMoves(ctx context.Context, client *Client) error {
	return Retry(ctx, func() error {
		response, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, client.Node(Nodes[0]))
		if err != nil {
			return err
		}
		if len(response.Topics) > 0 {
			err = fmt.Errorf("still moving: %+v", response.Topics)
		}
		return errors.Join(err, kerr.ErrorForCode(response.ErrorCode))
	})
}

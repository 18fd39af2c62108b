package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"splav/cluster"
	"splav/group/share"
	"splav/protocol"
)

func (b *Broker) describeShareGroupOffsets(ctx context.Context, client protocol.Client, request *kmsg.DescribeShareGroupOffsetsRequest) *kmsg.DescribeShareGroupOffsetsResponse {
	ctx, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()
	response := kmsg.NewPtrDescribeShareGroupOffsetsResponse()
	seen := map[string]bool{}
	for _, asked := range request.Groups {
		if seen[asked.GroupID] {
			continue
		}
		seen[asked.GroupID] = true
		topics, err := b.shareOffsets(ctx, client, asked)
		response.Groups = append(response.Groups, kmsg.DescribeShareGroupOffsetsResponseGroup{
			GroupID: asked.GroupID, Topics: topics, ErrorCode: protocol.ErrorCode(err), ErrorMessage: protocol.ErrorMessage(err),
		})
	}
	return response
}

// shareOffsets gives -1 for what the group has not read, also if there is no such group or topic, as Kafka does.
func (b *Broker) shareOffsets(ctx context.Context, client protocol.Client, asked kmsg.DescribeShareGroupOffsetsRequestGroup) ([]kmsg.DescribeShareGroupOffsetsResponseGroupTopic, error) {
	if err := b.authorize(client, groupDescribe, asked.GroupID); err != nil {
		return nil, err
	}
	description, err := b.describeShare(ctx, asked.GroupID)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, err
	}
	image := b.cluster.Image()
	if asked.Topics == nil {
		for _, known := range description.Topics {
			if topic := image.TopicByID(known.ID); topic != nil && b.allows(client, topicDescribe, topic.Name) {
				asked.Topics = append(asked.Topics, kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: topic.Name, Partitions: indexesBelow(int32(len(topic.Partitions)))})
			}
		}
	}
	var calls errgroup.Group
	calls.SetLimit(maxLeaderCalls)
	answers := make([]kmsg.DescribeShareGroupOffsetsResponseGroupTopic, len(asked.Topics))
	for i, wanted := range asked.Topics {
		indexes := distinct(wanted.Partitions)
		answers[i].Topic, answers[i].Partitions = wanted.Topic, make([]kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition, len(indexes))
		refusal, topic := b.authorize(client, topicDescribe, wanted.Topic), image.Topic(wanted.Topic)
		if refusal == nil && topic != nil {
			answers[i].TopicID = topic.ID
		}
		for j, index := range indexes {
			answer := &answers[i].Partitions[j]
			answer.Partition, answer.StartOffset, answer.Lag = index, -1, -1
			if answer.ErrorCode, answer.ErrorMessage = protocol.ErrorCode(refusal), protocol.ErrorMessage(refusal); refusal != nil || !hasPartition(topic, index) {
				continue
			}
			calls.Go(func() error {
				progress, err := b.queues.Progress(ctx, asked.GroupID, topic, index)
				if answer.ErrorCode, answer.ErrorMessage = protocol.ErrorCode(err), protocol.ErrorMessage(err); err == nil {
					answer.StartOffset, answer.Lag, answer.LeaderEpoch = progress.Start, progress.Lag, progress.LeaderEpoch
				}
				return nil
			})
		}
	}
	return answers, calls.Wait()
}

func hasPartition(topic *cluster.Topic, index int32) bool {
	return topic != nil && index >= 0 && int(index) < len(topic.Partitions)
}

// readableTopic is a topic whose share offsets the client may change.
func (b *Broker) readableTopic(client protocol.Client, name string) (*cluster.Topic, error) {
	if err := b.authorize(client, topicRead, name); err != nil {
		return nil, err
	}
	if topic := b.cluster.Image().Topic(name); topic != nil {
		return topic, nil
	}
	return nil, kerr.UnknownTopicOrPartition
}

func (b *Broker) alterShareGroupOffsets(ctx context.Context, client protocol.Client, request *kmsg.AlterShareGroupOffsetsRequest) *kmsg.AlterShareGroupOffsetsResponse {
	ctx, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()
	topics, refusals := make([]*cluster.Topic, len(request.Topics)), make([]error, len(request.Topics))
	var adopted []share.Topic
	for i, wanted := range request.Topics {
		if topics[i], refusals[i] = b.readableTopic(client, wanted.Topic); refusals[i] == nil {
			adopted = append(adopted, share.Topic{ID: topics[i].ID, Name: topics[i].Name})
		}
	}
	err := b.authorize(client, groupRead, request.GroupID)
	if err == nil {
		err = b.groups.AdoptShareTopics(ctx, request.GroupID, adopted)
	}
	response := kmsg.NewPtrAlterShareGroupOffsetsResponse()
	if response.ErrorCode, response.ErrorMessage = protocol.ErrorCode(err), protocol.ErrorMessage(err); err != nil {
		return response
	}

	var calls errgroup.Group
	calls.SetLimit(maxLeaderCalls)
	for i, wanted := range request.Topics {
		answers := kmsg.AlterShareGroupOffsetsResponseTopic{Topic: wanted.Topic, Partitions: make([]kmsg.AlterShareGroupOffsetsResponseTopicPartition, len(wanted.Partitions))}
		if topics[i] != nil {
			answers.TopicID = topics[i].ID
		}
		response.Topics = append(response.Topics, answers)
		for j, p := range wanted.Partitions {
			calls.Go(func() error {
				err := refusals[i]
				if err == nil && !hasPartition(topics[i], p.Partition) {
					err = kerr.UnknownTopicOrPartition
				} else if err == nil {
					err = b.queues.ResetOffset(ctx, request.GroupID, topics[i], p.Partition, p.StartOffset)
				}
				answers.Partitions[j] = kmsg.AlterShareGroupOffsetsResponseTopicPartition{
					Partition: p.Partition, ErrorCode: protocol.ErrorCode(err), ErrorMessage: protocol.ErrorMessage(err),
				}
				return nil
			})
		}
	}
	_ = calls.Wait() // each call has put its error into its answer
	return response
}

func (b *Broker) deleteShareGroupOffsets(ctx context.Context, client protocol.Client, request *kmsg.DeleteShareGroupOffsetsRequest) *kmsg.DeleteShareGroupOffsetsResponse {
	ctx, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()
	topics, err := b.deleteShareOffsets(ctx, client, request)
	response := kmsg.NewPtrDeleteShareGroupOffsetsResponse()
	response.Topics, response.ErrorCode, response.ErrorMessage = topics, protocol.ErrorCode(err), protocol.ErrorMessage(err)
	return response
}

func (b *Broker) deleteShareOffsets(ctx context.Context, client protocol.Client, request *kmsg.DeleteShareGroupOffsetsRequest) (answers []kmsg.DeleteShareGroupOffsetsResponseTopic, err error) {
	id := request.GroupID
	if err := b.authorize(client, groupDelete, id); err != nil {
		return nil, err
	}
	description, err := b.describeShare(ctx, id)
	if err != nil {
		return nil, err
	}
	if description.State != share.Empty {
		return nil, fmt.Errorf("%w: group %q has members", kerr.NonEmptyGroup, id)
	}
	var deleted []share.Topic
	for _, wanted := range request.Topics {
		answer := kmsg.DeleteShareGroupOffsetsResponseTopic{Topic: wanted.Topic}
		topic, err := b.readableTopic(client, wanted.Topic)
		if err == nil {
			answer.TopicID = topic.ID
			switch known := (share.Topic{ID: topic.ID, Name: topic.Name}); {
			case topic.Name == id && b.isQueue(id):
				err = errQueueNeedsGroup(id)
			case !slices.Contains(deleted, known):
				if err = b.deleteProgress(ctx, id, topic); err == nil {
					deleted = append(deleted, known)
				}
			}
		}
		answer.ErrorCode, answer.ErrorMessage = protocol.ErrorCode(err), protocol.ErrorMessage(err)
		answers = append(answers, answer)
	}
	if len(deleted) > 0 {
		err = b.groups.DisownShareTopics(ctx, id, deleted)
	}
	return answers, err
}

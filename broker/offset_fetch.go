package broker

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/group"
	"splav/group/classic"
	"splav/protocol"
)

// offsetFetch works in the shape of version 8, which asks for many groups.
func (b *Broker) offsetFetch(ctx context.Context, client protocol.Client, request *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	groups := distinctBy(request.Groups, func(g kmsg.OffsetFetchRequestGroup) string { return g.Group })
	if request.Version < 8 {
		groups = []kmsg.OffsetFetchRequestGroup{onlyFetchedGroup(request)}
	}
	image := b.cluster.Image()
	var queries, refused []group.Query
	for _, asked := range groups {
		if err := b.authorize(client, groupDescribe, asked.Group); err != nil {
			refused = append(refused, group.Query{Group: asked.Group, Err: err})
			continue
		}
		query := offsetQuery(image, asked, request.Version >= 10)
		query.RequireStable = request.RequireStable
		queries = append(queries, query)
	}
	b.groups.Fetch(ctx, queries)
	for i := range queries {
		b.hideOffsets(client, &queries[i])
	}
	queries = append(queries, refused...)

	response := kmsg.NewPtrOffsetFetchResponse()
	if request.Version >= 8 {
		for _, query := range queries {
			response.Groups = append(response.Groups, kmsg.OffsetFetchResponseGroup{
				Group: query.Group, Topics: fetchedTopics(query.Offsets), ErrorCode: protocol.ErrorCode(query.Err),
			})
		}
		return response
	}
	query := queries[0]
	response.ErrorCode = protocol.ErrorCode(query.Err)
	if query.Err != nil && request.Version < 2 {
		// Version 1 has room for an error only on each partition.
		query.Offsets = offsetQuery(image, groups[0], false).Offsets
		for i := range query.Offsets {
			query.Offsets[i].Err = query.Err
		}
	}
	for _, topic := range fetchedTopics(query.Offsets) {
		old := kmsg.OffsetFetchResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			old.Partitions = append(old.Partitions, kmsg.OffsetFetchResponseTopicPartition(partition))
		}
		response.Topics = append(response.Topics, old)
	}
	return response
}

// hideOffsets refuses the topics that the client may not describe, or drops them if it did not name them.
func (b *Broker) hideOffsets(client protocol.Client, query *group.Query) {
	hidden := func(o group.Offset) bool { return !b.allows(client, topicDescribe, o.Topic) }
	if query.All {
		query.Offsets = slices.DeleteFunc(query.Offsets, hidden)
		return
	}
	for i, o := range query.Offsets {
		if !errors.Is(o.Err, kerr.UnknownTopicID) && hidden(o) {
			query.Offsets[i] = group.Offset{
				Topic: o.Topic, TopicID: o.TopicID, Partition: o.Partition,
				Offset: group.NoOffset, LeaderEpoch: group.NoOffset, Err: kerr.TopicAuthorizationFailed,
			}
		}
	}
}

func onlyFetchedGroup(request *kmsg.OffsetFetchRequest) kmsg.OffsetFetchRequestGroup {
	only := kmsg.OffsetFetchRequestGroup{Group: request.Group, MemberEpoch: -1}
	if request.Topics != nil || request.Version < 2 {
		only.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(request.Topics))
	}
	for i, topic := range request.Topics {
		only.Topics[i] = kmsg.OffsetFetchRequestGroupTopic{Topic: topic.Topic, Partitions: topic.Partitions}
	}
	return only
}

// offsetQuery takes null topics, unlike none, to mean all.
func offsetQuery(image *cluster.Image, asked kmsg.OffsetFetchRequestGroup, byID bool) group.Query {
	var offsets []group.Offset
	for _, named := range asked.Topics {
		offset := group.Offset{Topic: named.Topic, TopicID: named.TopicID, Offset: group.NoOffset, LeaderEpoch: group.NoOffset}
		if byID {
			if topic := image.TopicByID(named.TopicID); topic != nil {
				offset.Topic = topic.Name
			} else {
				offset.Err = kerr.UnknownTopicID
			}
		}
		for _, offset.Partition = range named.Partitions {
			offsets = append(offsets, offset)
		}
	}
	query := group.Query{Group: asked.Group, All: asked.Topics == nil, Offsets: distinct(offsets)}
	if asked.MemberID != nil || asked.MemberEpoch >= 0 {
		query.Member = &classic.Caller{MemberID: textOrEmpty(asked.MemberID), Generation: asked.MemberEpoch}
	}
	return query
}

func fetchedTopics(offsets []group.Offset) []kmsg.OffsetFetchResponseGroupTopic {
	var topics []kmsg.OffsetFetchResponseGroupTopic
	for i := range offsets {
		offset := &offsets[i]
		if i == 0 || offset.Topic != offsets[i-1].Topic || offset.TopicID != offsets[i-1].TopicID {
			topics = append(topics, kmsg.OffsetFetchResponseGroupTopic{Topic: offset.Topic, TopicID: offset.TopicID})
		}
		topic := &topics[len(topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
			Partition:   offset.Partition,
			Offset:      offset.Offset,
			LeaderEpoch: offset.LeaderEpoch,
			Metadata:    &offset.Metadata,
			ErrorCode:   protocol.ErrorCode(offset.Err),
		})
	}
	return topics
}

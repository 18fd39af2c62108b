package broker

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/protocol"
)

func (b *Broker) metadata(ctx context.Context, client protocol.Client, request *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	response := kmsg.NewPtrMetadataResponse()
	response.Topics = b.requestedTopics(ctx, client, request)
	if request.IncludeTopicAuthorizedOperations {
		for i, topic := range response.Topics {
			if topic.Topic != nil && topic.ErrorCode != kerr.TopicAuthorizationFailed.Code {
				response.Topics[i].AuthorizedOperations = b.operations(client, kmsg.ACLResourceTypeTopic, *topic.Topic)
			}
		}
	}
	if request.IncludeClusterAuthorizedOperations {
		response.AuthorizedOperations = b.clusterOperations(client)
	}
	response.ClusterID = new(b.cluster.ID())
	brokers, controller := b.brokersAndController()
	response.ControllerID = controller
	for _, node := range brokers {
		response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{NodeID: node.ID, Host: node.Host, Port: node.Port, Rack: rackOf(node)})
	}
	dropUnlistedLeaders(response.Topics, brokers)
	return response
}

// dropUnlistedLeaders covers a node lost while the reply was being built:
// clients cannot cope with a leader that has no address.
func dropUnlistedLeaders(topics []kmsg.MetadataResponseTopic, brokers []cluster.Node) {
	for _, topic := range topics {
		for i := range topic.Partitions {
			if p := &topic.Partitions[i]; !lists(brokers, p.Leader) {
				p.Leader, p.ErrorCode = -1, kerr.LeaderNotAvailable.Code
			}
		}
	}
}

func (b *Broker) requestedTopics(ctx context.Context, client protocol.Client, request *kmsg.MetadataRequest) []kmsg.MetadataResponseTopic {
	if request.Topics == nil || request.Version == 0 && len(request.Topics) == 0 {
		var topics []kmsg.MetadataResponseTopic
		for _, topic := range b.cluster.Image().Topics() {
			if b.allows(client, topicDescribe, topic.Name) {
				topics = append(topics, b.topicMetadata(topic))
			}
		}
		return topics
	}
	var names []string
	var ids [][16]byte
	for _, topic := range request.Topics {
		if topic.TopicID != [16]byte{} || topic.Topic == nil {
			ids = append(ids, topic.TopicID)
		} else {
			names = append(names, *topic.Topic)
		}
	}
	if len(ids) > 0 { // as in Kafka, names beside ids are ignored
		return b.topicsByID(client, distinct(ids), request.Version)
	}
	create := b.settings.AutoCreateTopics && (request.Version < 4 || request.AllowAutoTopicCreation)
	var refused []kmsg.MetadataResponseTopic
	names = b.permitted(client, topicDescribe, distinct(names), func(name string, err error) {
		refused = append(refused, missingTopic(&name, [16]byte{}, err))
	})
	return append(b.topicsByName(ctx, client, names, create), refused...)
}

func (b *Broker) topicsByID(client protocol.Client, ids [][16]byte, version int16) []kmsg.MetadataResponseTopic {
	image := b.cluster.Image()
	topics := make([]kmsg.MetadataResponseTopic, len(ids))
	for i, id := range ids {
		switch topic, err := b.permittedTopic(client, topicDescribe, image, topicName{byID: true, id: id}); {
		case version < 12: // these versions have the field, but cannot answer with a null name
			topics[i] = missingTopic(new(""), id, kerr.InvalidRequest)
		case err != nil:
			topics[i] = missingTopic(nil, id, err)
		default:
			topics[i] = b.topicMetadata(topic)
		}
	}
	return topics
}

func (b *Broker) topicsByName(ctx context.Context, client protocol.Client, names []string, create bool) []kmsg.MetadataResponseTopic {
	var failures map[string]error
	if create {
		failures = b.autoCreate(ctx, client, names)
	}
	image := b.cluster.Image()
	topics := make([]kmsg.MetadataResponseTopic, len(names))
	for i, name := range names {
		if topic := image.Topic(name); topic != nil {
			topics[i] = b.topicMetadata(topic)
			continue
		}
		err := cluster.ValidateTopicName(name)
		if err == nil {
			err = failures[name]
		}
		// Clients know to ask again after this code, and not after every retriable one.
		if err == nil || kerr.IsRetriable(err) {
			err = kerr.UnknownTopicOrPartition
		}
		topics[i] = missingTopic(&name, [16]byte{}, err)
	}
	return topics
}

// autoCreate waits for the missing topics, so that this very reply can describe them.
func (b *Broker) autoCreate(ctx context.Context, client protocol.Client, names []string) map[string]error {
	image := b.cluster.Image()
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return image.Topic(name) != nil || cluster.ValidateTopicName(name) != nil
	})
	failures := map[string]error{}
	missing = slices.DeleteFunc(missing, func(name string) bool {
		failures[name] = b.authorizeCreation(client, name)
		return failures[name] != nil
	})
	if len(missing) == 0 {
		return failures
	}
	ctx, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()
	for i, err := range b.cluster.AutoCreate(ctx, missing) {
		failures[missing[i]] = err
	}
	return failures
}

func (b *Broker) topicMetadata(topic *cluster.Topic) kmsg.MetadataResponseTopic {
	described := kmsg.NewMetadataResponseTopic()
	described.Topic, described.TopicID, described.IsInternal = &topic.Name, topic.ID, topic.Internal
	described.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(topic.Partitions))
	for i, placed := range topic.Partitions {
		leadership := b.cluster.Leadership(placed)
		described.Partitions[i] = kmsg.MetadataResponseTopicPartition{
			Partition:       int32(i),
			Leader:          leadership.Leader,
			LeaderEpoch:     leadership.Epoch,
			Replicas:        placed.Replicas,
			ISR:             leadership.InSync,
			OfflineReplicas: leadership.Offline,
		}
	}
	return described
}

func missingTopic(name *string, id [16]byte, err error) kmsg.MetadataResponseTopic {
	topic := kmsg.NewMetadataResponseTopic()
	topic.Topic, topic.TopicID, topic.ErrorCode = name, id, protocol.ErrorCode(err)
	return topic
}

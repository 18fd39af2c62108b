package broker

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/protocol"
)

const (
	preferredElection = 0
	uncleanElection   = 1
)

var errNoUncleanElection = fmt.Errorf("%w: only a replica with every acknowledged record can lead", kerr.EligibleLeadersNotAvailable)

func (b *Broker) electLeaders(ctx context.Context, client protocol.Client, request *kmsg.ElectLeadersRequest) *kmsg.ElectLeadersResponse {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout(request.TimeoutMillis))
	defer cancel()

	response := kmsg.NewPtrElectLeadersResponse()
	if err := b.authorizeCluster(client, clusterAlter); err != nil {
		response.ErrorCode, response.Topics = protocol.ErrorCode(err), refusedElections(request.Topics, err)
		return response
	}
	if request.ElectionType != preferredElection && request.ElectionType != uncleanElection {
		response.ErrorCode = kerr.InvalidRequest.Code
		return response
	}
	image, topics := b.cluster.Image(), request.Topics
	if topics == nil {
		topics = everyPartition(image)
	}
	find := func(name string, index int32) (cluster.Partition, bool) {
		if topic := image.Topic(name); topic != nil && index >= 0 && int(index) < len(topic.Partitions) {
			return topic.Partitions[index], true
		}
		return cluster.Partition{}, false
	}
	var partitions []cluster.Partition
	for _, requested := range topics {
		for _, index := range requested.Partitions {
			if p, found := find(requested.Topic, index); found {
				partitions = append(partitions, p)
			}
		}
	}
	errs := b.elect(ctx, request.ElectionType, partitions)

	for _, requested := range topics {
		topic := kmsg.ElectLeadersResponseTopic{Topic: requested.Topic}
		for _, index := range requested.Partitions {
			var err error = kerr.UnknownTopicOrPartition
			if _, found := find(requested.Topic, index); found {
				err, errs = errs[0], errs[1:]
			}
			if request.Topics != nil || !errors.Is(err, kerr.ElectionNotNeeded) {
				topic.Partitions = append(topic.Partitions, kmsg.ElectLeadersResponseTopicPartition{
					Partition: index, ErrorCode: protocol.ErrorCode(err), ErrorMessage: protocol.ErrorMessage(err),
				})
			}
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}

// refusedElections repeats an error for each partition, since version 0 has no other place for it.
func refusedElections(requested []kmsg.ElectLeadersRequestTopic, err error) (topics []kmsg.ElectLeadersResponseTopic) {
	for _, r := range requested {
		topic := kmsg.ElectLeadersResponseTopic{Topic: r.Topic}
		for _, index := range r.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: protocol.ErrorCode(err)})
		}
		topics = append(topics, topic)
	}
	return topics
}

func (b *Broker) elect(ctx context.Context, election int8, partitions []cluster.Partition) []error {
	if election == preferredElection {
		return b.cluster.ElectPreferred(ctx, partitions)
	}
	errs := make([]error, len(partitions))
	for i, p := range partitions {
		if errs[i] = kerr.ElectionNotNeeded; b.cluster.Leadership(p).Leader < 0 {
			errs[i] = errNoUncleanElection
		}
	}
	return errs
}

func everyPartition(image *cluster.Image) (topics []kmsg.ElectLeadersRequestTopic) {
	for _, topic := range image.Topics() {
		all := kmsg.ElectLeadersRequestTopic{Topic: topic.Name, Partitions: make([]int32, len(topic.Partitions))}
		for index := range all.Partitions {
			all.Partitions[index] = int32(index)
		}
		topics = append(topics, all)
	}
	return topics
}

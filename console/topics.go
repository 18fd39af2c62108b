package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/admin"
	"splav/cluster"
	"splav/observe"
)

var topicListParameters = append([]Parameter{searchParameter, {"internal", "true to list internal topics too"}}, pageParameters...)

func (s *Server) topicRoutes() []Route {
	const path = TopicsPath + "/{topic}"
	on := func(operation kmsg.ACLOperation) Need { return OnTopic(operation, "topic") }
	return []Route{
		JSON(Route{
			Method: http.MethodGet, Path: TopicsPath, Summary: "List topics", Needs: CheckedByHandler("Describe on each topic"), Query: topicListParameters,
		}, s.listTopics),
		JSON(Route{
			Method: http.MethodPost, Path: TopicsPath, Summary: "Create a topic", Status: http.StatusCreated,
			Needs: CheckedByHandler("Create on the cluster or on the topic"),
		}, viaKafka(s, createTopic)),
		JSON(Route{Method: http.MethodGet, Path: path, Summary: "Describe a topic and its partitions", Needs: on(kmsg.ACLOperationDescribe), Query: pageParameters}, s.describeTopic),
		JSON(Route{
			Method: http.MethodDelete, Path: path, Summary: "Delete a topic and its records", Needs: CheckedByHandler("Delete on the cluster or on the topic"),
		}, viaKafka(s, deleteTopic)),
		JSON(Route{Method: http.MethodGet, Path: path + "/configs", Summary: "List a topic's configs", Needs: on(kmsg.ACLOperationDescribeConfigs)}, viaKafka(s, listTopicConfigs)),
		JSON(Route{Method: http.MethodPatch, Path: path + "/configs", Summary: "Set or reset a topic's configs", Needs: on(kmsg.ACLOperationAlterConfigs)}, viaKafka(s, alterTopicConfigs)),
		JSON(Route{Method: http.MethodPut, Path: path + "/partitions", Summary: "Add partitions to a topic", Needs: on(kmsg.ACLOperationAlter)}, viaKafka(s, addPartitions)),
		JSON(Route{
			Method: http.MethodPost, Path: path + "/records/search", Summary: "Browse, search or tail records", Needs: on(kmsg.ACLOperationRead),
		}, viaKafka(s, s.searchRecords)),
		JSON(Route{
			Method: http.MethodPost, Path: path + "/records", Summary: "Produce a record", Status: http.StatusCreated, Needs: on(kmsg.ACLOperationWrite),
		}, viaKafka(s, s.produceRecord, producerOptions()...)),
	}
}

func (s *Server) topicOf(call *Call) (*cluster.Topic, error) {
	topic := s.Cluster.Image().Topic(call.PathValue("topic"))
	if topic == nil {
		return nil, fmt.Errorf("%w: topic %.300q does not exist", kerr.UnknownTopicOrPartition, call.PathValue("topic"))
	}
	return topic, nil
}

// place names a partition.
type place struct {
	topic     string
	partition int32
}

func ledPartitions(reports []observe.Report) map[place]observe.Partition {
	led := map[place]observe.Partition{}
	for _, report := range reports {
		for _, p := range report.Partitions {
			led[place{p.Topic, p.Partition}] = p
		}
	}
	return led
}

func (s *Server) summarizeTopic(topic *cluster.Topic, led map[place]observe.Partition) TopicSummary {
	config, _ := s.Cluster.Settings().Topic(topic.Configs) // they were checked when they were set
	summary := TopicSummary{Name: topic.Name, Internal: topic.Internal, Queue: config.Queue, Replicas: len(topic.Partitions[0].Replicas)}
	for index, p := range topic.Partitions {
		summary.add(p, s.Cluster.Leadership(p))
		log := led[place{topic.Name, int32(index)}]
		summary.Records, summary.Bytes = summary.Records+log.End-log.Start, summary.Bytes+log.Bytes
	}
	return summary
}

func (s *Server) listTopics(ctx context.Context, call *Call, _ None) (TopicList, error) {
	matches, internal := nameFilter(call), call.isTrue("internal")
	topics := slices.DeleteFunc(slices.Clone(s.Cluster.Image().Topics()), func(t *cluster.Topic) bool {
		return t.Internal && !internal || !matches(t.Name) || !call.Allows(kmsg.ACLOperationDescribe, ofTopic, t.Name)
	})
	slices.SortFunc(topics, func(a, b *cluster.Topic) int { return strings.Compare(a.Name, b.Name) })
	page, err := onePage(call, topics)
	if err = cmp.Or(err, checkQuery(call, topicListParameters)); err != nil {
		return TopicList{}, err
	}
	var question observe.Question
	for _, topic := range page {
		question.Topics = append(question.Topics, topic.Name)
	}
	list, led := TopicList{len(topics), make([]TopicSummary, len(page))}, ledPartitions(s.Observer.Ask(ctx, question))
	for i, topic := range page {
		list.Topics[i] = s.summarizeTopic(topic, led)
	}
	return list, nil
}

func (s *Server) describeTopic(ctx context.Context, call *Call, _ None) (detail TopicDetail, err error) {
	topic, err := s.topicOf(call)
	if err = cmp.Or(err, checkQuery(call, pageParameters)); err != nil {
		return detail, err
	}
	led := ledPartitions(s.Observer.Ask(ctx, observe.Question{Topics: []string{topic.Name}}))
	rows := make([]TopicPartition, len(topic.Partitions))
	for index, p := range topic.Partitions {
		l := s.Cluster.Leadership(p)
		rows[index] = TopicPartition{Partition: int32(index), Leader: l.Leader, Replicas: p.Replicas, InSync: l.InSync}
		if log, known := led[place{topic.Name, int32(index)}]; known {
			rows[index].Start, rows[index].End, rows[index].Bytes = &log.Start, &log.End, &log.Bytes
		}
	}
	detail.TopicSummary = s.summarizeTopic(topic, led)
	detail.Page, err = onePage(call, rows)
	return detail, err
}

func createTopic(ctx context.Context, _ *Call, k kafka, topic NewTopic) (TopicSummary, error) {
	wanted := kmsg.CreateTopicsRequestTopic{Topic: topic.Name, NumPartitions: cmp.Or(topic.Partitions, -1), ReplicationFactor: cmp.Or(topic.Replicas, -1)}
	for name, value := range topic.Configs {
		wanted.Configs = append(wanted.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, wanted)
	response, err := request.RequestWith(ctx, k.here())
	if err != nil {
		return TopicSummary{}, err
	}
	created := response.Topics[0]
	// Without DescribeConfigs, Kafka's reply has -1 for both.
	summary := TopicSummary{Name: topic.Name, Replicas: max(int(created.ReplicationFactor), 0)}
	summary.Partitions = max(int(created.NumPartitions), 0)
	return summary, admin.Refusal(kerr.ErrorForCode(created.ErrorCode), orEmpty(created.ErrorMessage))
}

func deleteTopic(ctx context.Context, call *Call, k kafka, _ None) (None, error) {
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.Topics = []kmsg.DeleteTopicsRequestTopic{{Topic: new(call.PathValue("topic"))}}
	response, err := request.RequestWith(ctx, k.here())
	if err != nil {
		return None{}, err
	}
	return None{}, admin.Refusal(kerr.ErrorForCode(response.Topics[0].ErrorCode), orEmpty(response.Topics[0].ErrorMessage))
}

func listTopicConfigs(ctx context.Context, call *Call, k kafka, _ None) ([]TopicConfig, error) {
	request := kmsg.DescribeConfigsRequest{
		IncludeDocumentation: true,
		Resources:            []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: call.PathValue("topic")}},
	}
	response, err := request.RequestWith(ctx, k.here())
	if err != nil {
		return nil, err
	}
	topic, configs := response.Resources[0], []TopicConfig{}
	for _, c := range topic.Configs {
		configs = append(configs, TopicConfig{c.Name, orEmpty(c.Value), c.Source == kmsg.ConfigSourceDynamicTopicConfig, orEmpty(c.Documentation)})
	}
	return configs, admin.Refusal(kerr.ErrorForCode(topic.ErrorCode), orEmpty(topic.ErrorMessage))
}

func orEmpty(text *string) string { return *cmp.Or(text, new(string)) }

func alterTopicConfigs(ctx context.Context, call *Call, k kafka, change ConfigChange) (None, error) {
	topic := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: call.PathValue("topic")}
	for name, value := range change.Set {
		topic.Configs = append(topic.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: kmsg.IncrementalAlterConfigOpSet, Value: &value})
	}
	for _, name := range change.Reset {
		topic.Configs = append(topic.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: kmsg.IncrementalAlterConfigOpDelete})
	}
	request := kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{topic}}
	response, err := request.RequestWith(ctx, k.here())
	if err != nil {
		return None{}, err
	}
	return None{}, admin.Refusal(kerr.ErrorForCode(response.Resources[0].ErrorCode), orEmpty(response.Resources[0].ErrorMessage))
}

func addPartitions(ctx context.Context, call *Call, k kafka, to PartitionCount) (None, error) {
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: call.PathValue("topic"), Count: to.Partitions}}
	response, err := request.RequestWith(ctx, k.here())
	if err != nil {
		return None{}, err
	}
	return None{}, admin.Refusal(kerr.ErrorForCode(response.Topics[0].ErrorCode), orEmpty(response.Topics[0].ErrorMessage))
}

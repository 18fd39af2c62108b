package access

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/raw"
)

var first = []int32{0}

func ask[R kmsg.Request](build func(subject) R) func(subject) kmsg.Request {
	return func(s subject) kmsg.Request { return build(s) }
}

func always(build func() kmsg.Request) func(subject) kmsg.Request {
	return func(subject) kmsg.Request { return build() }
}

func produce(s subject) *kmsg.ProduceRequest { return produceBatch(s, newBatch()) }

func newBatch() kmsg.RecordBatch {
	return raw.NewBatch(time.Now().UnixMilli(), kmsg.Record{Value: []byte("secret")})
}

func produceBatch(s subject, batch kmsg.RecordBatch) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: s.name, TopicID: s.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: raw.Encode(batch)}}},
	}}
}

func fetch(s subject) *kmsg.FetchRequest {
	request, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	partition.PartitionMaxBytes = 1 << 20
	request.Topics = []kmsg.FetchRequestTopic{{Topic: s.name, TopicID: s.id, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	return request
}

func listOffsets(s subject) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{ReplicaID: -1, TimeoutMillis: 60_000, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: s.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: -1}}},
	}}
}

func metadata(s subject) *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &s.name}}}
}

func createTopics(s subject) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: s.name, NumPartitions: 1, ReplicationFactor: 1}}}
}

var logRows = []row{
	{request: ask(produce), needs: []need{{write, topic}}, from: 3},
	{request: ask(fetch), needs: []need{{read, topic}}},
	{request: ask(listOffsets), needs: []need{{describe, topic}}},
	{request: ask(metadata), needs: []need{{describe, topic}}},
	{needs: []need{{describe, topic}}, lists: true, from: 1, request: always(func() kmsg.Request { return &kmsg.MetadataRequest{} })},
	{needs: []need{{describe, topic}}, from: 12, request: func(s subject) kmsg.Request {
		return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: s.id}}}
	}},
	{needs: []need{{describe, topic}}, request: func(s subject) kmsg.Request {
		return &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 2000, Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: s.name}}}
	}},
	{needs: []need{{describe, topic}}, lists: true, request: always(func() kmsg.Request { return kmsg.NewPtrDescribeTopicPartitionsRequest() })},
	{needs: []need{{describe, topic}}, request: func(s subject) kmsg.Request {
		return &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
			{Topic: s.name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1}}},
		}}
	}},
	{request: ask(createTopics), needs: []need{{create, topic}}, gets: kerr.TopicAlreadyExists},
	{needs: []need{{remove, topic}}, to: 5, request: func(s subject) kmsg.Request {
		return &kmsg.DeleteTopicsRequest{TimeoutMillis: 60_000, TopicNames: []string{s.name}}
	}},
	{needs: []need{{remove, topic}}, from: 6, request: func(s subject) kmsg.Request {
		return &kmsg.DeleteTopicsRequest{TimeoutMillis: 60_000, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: s.id}}}
	}},
	{needs: []need{{alter, topic}}, request: func(s subject) kmsg.Request {
		return &kmsg.CreatePartitionsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: s.name, Count: 2}}}
	}},
	{needs: []need{{remove, topic}}, request: func(s subject) kmsg.Request {
		return &kmsg.DeleteRecordsRequest{TimeoutMillis: 60_000, Topics: []kmsg.DeleteRecordsRequestTopic{
			{Topic: s.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{}}},
		}}
	}},
	{needs: []need{{read, topic}}, request: func(s subject) kmsg.Request {
		return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: s.name, Partitions: first}}}
	}},
	{needs: []need{{write, topic}}, refusal: kerr.ClusterAuthorizationFailed, request: always(func() kmsg.Request { return kmsg.NewPtrInitProducerIDRequest() })},
}

func commit(s subject) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Group: s.name, Generation: -1, RetentionTimeMillis: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: s.name, TopicID: s.id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{LeaderEpoch: -1, Timestamp: -1}}},
	}}
}

func withGroup(root conn, s subject) { root.must(at(8, commit(s))) }

func fetchOffsets(s subject) *kmsg.OffsetFetchRequest {
	return &kmsg.OffsetFetchRequest{
		Group: s.name, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: s.name, Partitions: first}},
		Groups: []kmsg.OffsetFetchRequestGroup{{Group: s.name, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{
			{Topic: s.name, TopicID: s.id, Partitions: first},
		}}},
	}
}

func findCoordinator(kind int8) func(subject) kmsg.Request {
	return func(s subject) kmsg.Request {
		return &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: s.name, CoordinatorKeys: []string{s.name}}
	}
}

func joinConsumers(s subject) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Group: s.name, MemberID: "member", RebalanceTimeoutMillis: 60_000,
		SubscribedTopicNames: []string{s.name}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

func withConsumer(root conn, s subject) {
	eventually(root.t, "the member has its partition", func() bool {
		assigned := root.must(at(1, joinConsumers(s))).(*kmsg.ConsumerGroupHeartbeatResponse).Assignment
		return assigned != nil && len(assigned.Topics) > 0
	})
}

var groupRows = []row{
	{request: findCoordinator(0), needs: []need{{describe, group}}},
	{needs: []need{{read, group}}, gets: kerr.MemberIDRequired, request: func(s subject) kmsg.Request {
		return &kmsg.JoinGroupRequest{
			Group: s.name, SessionTimeoutMillis: 30_000, RebalanceTimeoutMillis: 30_000,
			ProtocolType: "test", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "test"}},
		}
	}},
	{needs: []need{{read, group}}, gets: kerr.UnknownMemberID, request: func(s subject) kmsg.Request {
		return &kmsg.SyncGroupRequest{Group: s.name, MemberID: "member", ProtocolType: new("test"), Protocol: new("test")}
	}},
	{needs: []need{{read, group}}, gets: kerr.UnknownMemberID, request: func(s subject) kmsg.Request {
		return &kmsg.HeartbeatRequest{Group: s.name, MemberID: "member"}
	}},
	{needs: []need{{read, group}}, gets: kerr.UnknownMemberID, request: func(s subject) kmsg.Request {
		return &kmsg.LeaveGroupRequest{Group: s.name, MemberID: "member", Members: []kmsg.LeaveGroupRequestMember{{MemberID: "member"}}}
	}},
	{request: ask(commit), needs: []need{{read, group}, {read, topic}}},
	{request: ask(fetchOffsets), needs: []need{{describe, group}, {describe, topic}}, prepare: withGroup},
	{needs: []need{{remove, group}, {read, topic}}, prepare: withGroup, request: func(s subject) kmsg.Request {
		return &kmsg.OffsetDeleteRequest{Group: s.name, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: s.name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}}}}
	}},
	{needs: []need{{describe, group}}, prepare: withGroup, lists: true, request: always(func() kmsg.Request { return &kmsg.ListGroupsRequest{} })},
	{needs: []need{{describe, cluster}}, prepare: withGroup, lists: true, request: always(func() kmsg.Request { return &kmsg.ListGroupsRequest{} })},
	{needs: []need{{describe, group}}, prepare: withGroup, request: func(s subject) kmsg.Request { return &kmsg.DescribeGroupsRequest{Groups: []string{s.name}} }},
	{needs: []need{{remove, group}}, prepare: withGroup, request: func(s subject) kmsg.Request { return &kmsg.DeleteGroupsRequest{Groups: []string{s.name}} }},
	{request: ask(joinConsumers), needs: []need{{read, group}, {describe, topic}}},
	{needs: []need{{describe, group}, {describe, topic}}, prepare: withConsumer, request: func(s subject) kmsg.Request {
		return &kmsg.ConsumerGroupDescribeRequest{Groups: []string{s.name}}
	}},
}

func initTransactions(s subject) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{TransactionalID: &s.name, TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1}
}

func withTransactionalID(root conn, s subject) { root.must(at(4, initTransactions(s))) }

// unknownProducer gets a request as far as the coordinator, which has never heard of it.
const unknownProducer = 1 << 40

var transactionRows = []row{
	{request: findCoordinator(1), needs: []need{{describe, transaction}}, from: 1},
	{request: ask(initTransactions), needs: []need{{write, transaction}}},
	{needs: []need{{write, transaction}, {write, topic}}, gets: kerr.InvalidProducerIDMapping, from: 3, request: func(s subject) kmsg.Request {
		batch := newBatch()
		batch.Attributes, batch.ProducerID, batch.ProducerEpoch, batch.FirstSequence = raw.TransactionalBit, unknownProducer, 0, 0
		request := produceBatch(s, batch)
		request.TransactionID = &s.name
		return request
	}},
	{needs: []need{{write, transaction}, {write, topic}}, gets: kerr.InvalidProducerIDMapping, to: 3, request: func(s subject) kmsg.Request {
		return &kmsg.AddPartitionsToTxnRequest{TransactionalID: s.name, ProducerID: unknownProducer, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: s.name, Partitions: first}}}
	}},
	{needs: []need{{clusterAction, cluster}}, gets: kerr.InvalidProducerIDMapping, from: 4, request: func(s subject) kmsg.Request {
		return &kmsg.AddPartitionsToTxnRequest{Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{
			{TransactionalID: s.name, ProducerID: unknownProducer, Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: s.name, Partitions: first}}},
		}}
	}},
	{needs: []need{{write, transaction}, {read, group}}, gets: kerr.InvalidProducerIDMapping, request: func(s subject) kmsg.Request {
		return &kmsg.AddOffsetsToTxnRequest{TransactionalID: s.name, ProducerID: unknownProducer, Group: s.name}
	}},
	{needs: []need{{write, transaction}}, gets: kerr.InvalidProducerIDMapping, request: func(s subject) kmsg.Request {
		return &kmsg.EndTxnRequest{TransactionalID: s.name, ProducerID: unknownProducer}
	}},
	{needs: []need{{write, transaction}, {read, group}, {read, topic}}, gets: kerr.InvalidProducerIDMapping, request: func(s subject) kmsg.Request {
		return &kmsg.TxnOffsetCommitRequest{TransactionalID: s.name, Group: s.name, ProducerID: unknownProducer, Generation: -1, Topics: []kmsg.TxnOffsetCommitRequestTopic{
			{Topic: s.name, TopicID: s.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{LeaderEpoch: -1}}},
		}}
	}},
	{needs: []need{{alter, cluster}}, request: func(s subject) kmsg.Request {
		return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{
			{ProducerID: unknownProducer, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: s.name, Partitions: first}}},
		}}
	}},
	{needs: []need{{describe, transaction}}, prepare: withTransactionalID, request: func(s subject) kmsg.Request {
		return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{s.name}}
	}},
	{needs: []need{{describe, transaction}}, prepare: withTransactionalID, lists: true, request: always(func() kmsg.Request { return kmsg.NewPtrListTransactionsRequest() })},
}

func joinSharers(s subject) *kmsg.ShareGroupHeartbeatRequest {
	return &kmsg.ShareGroupHeartbeatRequest{GroupID: s.name, MemberID: "member", SubscribedTopicNames: []string{s.name}}
}

// withSharer leaves a share group whose one member has the topic's partition.
func withSharer(root conn, s subject) {
	request := at(1, joinSharers(s))
	eventually(root.t, "the member has its partition", func() bool {
		reply := root.must(request).(*kmsg.ShareGroupHeartbeatResponse)
		request.MemberEpoch = reply.MemberEpoch
		return reply.Assignment != nil && len(reply.Assignment.TopicPartitions) > 0
	})
}

func withEmptyShareGroup(root conn, s subject) {
	withSharer(root, s)
	root.must(&kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: s.name, MemberID: "member", MemberEpoch: -1})
}

// sharer is a member id that Kafka takes for a UUID.
const sharer = "c3BsYXYtYWNjZXNzLXRlcw"

func shareFetch(s subject) *kmsg.ShareFetchRequest {
	return &kmsg.ShareFetchRequest{GroupID: &s.name, MemberID: new(sharer), MaxBytes: 1 << 20, MaxRecords: 1, BatchSize: 1, Topics: []kmsg.ShareFetchRequestTopic{
		{TopicID: s.id, Partitions: []kmsg.ShareFetchRequestTopicPartition{{}}},
	}}
}

var shareRows = []row{
	{request: ask(joinSharers), needs: []need{{read, group}, {describe, topic}}},
	{needs: []need{{describe, group}, {describe, topic}}, prepare: withSharer, request: func(s subject) kmsg.Request {
		return &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{s.name}}
	}},
	{request: ask(shareFetch), needs: []need{{read, group}, {read, topic}}, prepare: withSharer},
	{needs: []need{{read, group}}, gets: kerr.ShareSessionNotFound, request: func(s subject) kmsg.Request {
		return &kmsg.ShareAcknowledgeRequest{GroupID: &s.name, MemberID: new(sharer), ShareSessionEpoch: 1}
	}},
	{needs: []need{{describe, group}, {describe, topic}}, prepare: withEmptyShareGroup, request: func(s subject) kmsg.Request {
		return &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{
			{GroupID: s.name, Topics: []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{{Topic: s.name, Partitions: first}}},
		}}
	}},
	{needs: []need{{read, group}, {read, topic}}, prepare: withEmptyShareGroup, request: func(s subject) kmsg.Request {
		return &kmsg.AlterShareGroupOffsetsRequest{GroupID: s.name, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{
			{Topic: s.name, Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{}}},
		}}
	}},
	{needs: []need{{remove, group}, {read, topic}}, prepare: withEmptyShareGroup, request: func(s subject) kmsg.Request {
		return &kmsg.DeleteShareGroupOffsetsRequest{GroupID: s.name, Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: s.name}}}
	}},
}

package access

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func setConfig(kind kmsg.ConfigResourceType, resource, name, value string) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{
		{ResourceType: kind, ResourceName: resource, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}}},
	}}
}

func configRows(resource kmsg.ACLResourceType, kind kmsg.ConfigResourceType, name, value string) []row {
	of := func(s subject) string {
		if resource == cluster {
			return ""
		}
		return s.name
	}
	return []row{
		{needs: []need{{describeConfigs, resource}}, request: func(s subject) kmsg.Request {
			return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: of(s)}}}
		}},
		{needs: []need{{alterConfigs, resource}}, request: func(s subject) kmsg.Request { return setConfig(kind, of(s), name, value) }},
		{needs: []need{{alterConfigs, resource}}, request: func(s subject) kmsg.Request {
			return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{
				{ResourceType: kind, ResourceName: of(s), Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: name, Value: &value}}},
			}}
		}},
	}
}

var adminRows = slices.Concat(
	configRows(topic, kmsg.ConfigResourceTypeTopic, "retention.ms", "3600000"),
	configRows(group, kmsg.ConfigResourceTypeGroupConfig, "consumer.session.timeout.ms", "50000"),
	configRows(cluster, kmsg.ConfigResourceTypeBroker, "min.insync.replicas", "1"),
	clusterRows, securityRows,
)

var clusterRows = []row{
	{request: always(func() kmsg.Request {
		return &kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1", NodeID: -1}
	})},
	{request: always(func() kmsg.Request { return kmsg.NewPtrDescribeClusterRequest() })},
	{needs: []need{{describeConfigs, cluster}}, request: always(func() kmsg.Request { return &kmsg.ListConfigResourcesRequest{} })},
	// Earlier versions have no place for an error, and get an empty reply.
	{needs: []need{{describe, cluster}}, from: 3, request: always(func() kmsg.Request { return &kmsg.DescribeLogDirsRequest{} })},
	{needs: []need{{describe, cluster}}, to: 2, lists: true, request: always(func() kmsg.Request { return &kmsg.DescribeLogDirsRequest{} })},
	{needs: []need{{describe, cluster}}, request: always(func() kmsg.Request {
		return &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}}
	})},
	{needs: []need{{alter, cluster}}, gets: kerr.ElectionNotNeeded, request: func(s subject) kmsg.Request {
		return &kmsg.ElectLeadersRequest{TimeoutMillis: 60_000, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: s.name, Partitions: first}}}
	}},
	{needs: []need{{describe, cluster}}, request: always(func() kmsg.Request { return kmsg.NewPtrListPartitionReassignmentsRequest() })},
	{needs: []need{{alter, cluster}}, gets: kerr.NoReassignmentInProgress, request: func(s subject) kmsg.Request {
		request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
		request.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{Topic: s.name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{}}}}
		return request
	}},
	{needs: []need{{alter, cluster}}, gets: kerr.BrokerIDNotRegistered, request: always(func() kmsg.Request { return &kmsg.UnregisterBrokerRequest{BrokerID: 99} })},
}

var securityRows = []row{
	// The anonymous user's listener has no SASL.
	{gets: kerr.IllegalSaslState, request: always(func() kmsg.Request { return &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"} })},
	{gets: kerr.IllegalSaslState, request: always(func() kmsg.Request { return &kmsg.SASLAuthenticateRequest{} })},
	{needs: []need{{describe, cluster}}, request: always(func() kmsg.Request {
		return &kmsg.DescribeACLsRequest{
			ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
			Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		}
	})},
	{needs: []need{{alter, cluster}}, request: func(s subject) kmsg.Request {
		return &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{acl("nobody", need{read, topic}, s.name)}}
	}},
	{needs: []need{{alter, cluster}}, request: always(func() kmsg.Request {
		return &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{
			ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
			Principal: new("User:nobody"), Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		}}}
	})},
	{needs: []need{{describe, cluster}}, request: always(func() kmsg.Request {
		return &kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: stranger}}}
	})},
	{needs: []need{{alter, cluster}}, request: func(s subject) kmsg.Request {
		return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			{Name: s.name, Mechanism: 1, Iterations: 4096, Salt: []byte("salt"), SaltedPassword: make([]byte, 32)},
		}}
	}},
	{needs: []need{{describeConfigs, cluster}}, request: always(func() kmsg.Request { return &kmsg.DescribeClientQuotasRequest{} })},
	{needs: []need{{alterConfigs, cluster}}, request: func(s subject) kmsg.Request {
		return &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: &s.name}},
			Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 1 << 20}},
		}}}
	}},
}

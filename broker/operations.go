package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// What a client is told it may do. There is no authorisation, so it is every
// operation that Kafka defines for that kind of resource.
const (
	commonOperations = 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter | 1<<kmsg.ACLOperationDescribe |
		1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
	topicOperations   = commonOperations | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationWrite | 1<<kmsg.ACLOperationDelete
	clusterOperations = commonOperations | 1<<kmsg.ACLOperationClusterAction | 1<<kmsg.ACLOperationIdempotentWrite
)

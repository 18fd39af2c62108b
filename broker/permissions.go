package broker

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
	"splav/protocol"
)

// permission is an operation on a type of resource. A route lists those that
// its handler checks.
type permission struct {
	operation kmsg.ACLOperation
	resource  kmsg.ACLResourceType
}

var (
	// nothing is for what anyone who may connect may ask.
	nothing = permission{}

	topicRead            = permission{kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic}
	topicWrite           = permission{kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic}
	topicCreate          = permission{kmsg.ACLOperationCreate, kmsg.ACLResourceTypeTopic}
	topicDelete          = permission{kmsg.ACLOperationDelete, kmsg.ACLResourceTypeTopic}
	topicAlter           = permission{kmsg.ACLOperationAlter, kmsg.ACLResourceTypeTopic}
	topicDescribe        = permission{kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic}
	topicDescribeConfigs = permission{kmsg.ACLOperationDescribeConfigs, kmsg.ACLResourceTypeTopic}
	topicAlterConfigs    = permission{kmsg.ACLOperationAlterConfigs, kmsg.ACLResourceTypeTopic}

	groupRead            = permission{kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup}
	groupDelete          = permission{kmsg.ACLOperationDelete, kmsg.ACLResourceTypeGroup}
	groupDescribe        = permission{kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup}
	groupDescribeConfigs = permission{kmsg.ACLOperationDescribeConfigs, kmsg.ACLResourceTypeGroup}
	groupAlterConfigs    = permission{kmsg.ACLOperationAlterConfigs, kmsg.ACLResourceTypeGroup}

	transactionWrite    = permission{kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTransactionalId}
	transactionDescribe = permission{kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTransactionalId}

	clusterCreate          = permission{kmsg.ACLOperationCreate, kmsg.ACLResourceTypeCluster}
	clusterAlter           = permission{kmsg.ACLOperationAlter, kmsg.ACLResourceTypeCluster}
	clusterDescribe        = permission{kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeCluster}
	clusterDescribeConfigs = permission{kmsg.ACLOperationDescribeConfigs, kmsg.ACLResourceTypeCluster}
	clusterAlterConfigs    = permission{kmsg.ACLOperationAlterConfigs, kmsg.ACLResourceTypeCluster}
	clusterAction          = permission{kmsg.ACLOperationClusterAction, kmsg.ACLResourceTypeCluster}
	clusterIdempotentWrite = permission{kmsg.ACLOperationIdempotentWrite, kmsg.ACLResourceTypeCluster}
)

func callerOf(client protocol.Client) auth.Caller {
	return auth.Caller{Principal: auth.Anonymous, Host: client.Host}
}

func (b *Broker) allows(client protocol.Client, p permission, name string) bool {
	return b.authorizer.Allows(callerOf(client), p.operation, p.resource, name)
}

// authorize returns Kafka's error for the type of resource if the client lacks a
// permission. It comes before any look-up, so a refusal does not tell what exists.
func (b *Broker) authorize(client protocol.Client, p permission, name string) error {
	if b.allows(client, p, name) {
		return nil
	}
	refusal := kerr.ClusterAuthorizationFailed
	switch p.resource {
	case kmsg.ACLResourceTypeTopic:
		refusal = kerr.TopicAuthorizationFailed
	case kmsg.ACLResourceTypeGroup:
		refusal = kerr.GroupAuthorizationFailed
	case kmsg.ACLResourceTypeTransactionalId:
		refusal = kerr.TransactionalIDAuthorizationFailed
	}
	// Not with the name, which a client that gave a topic id may not know.
	return fmt.Errorf("%w: %s lacks %s", refusal, callerOf(client).Principal, p)
}

func (b *Broker) authorizeCluster(client protocol.Client, p permission) error {
	return b.authorize(client, p, auth.ClusterName)
}

// operations is what an authorized-operations field says of a resource.
func (b *Broker) operations(client protocol.Client, resource kmsg.ACLResourceType, name string) int32 {
	return b.authorizer.Operations(callerOf(client), resource, name)
}

func (p permission) String() string {
	if p == nothing {
		return "nothing"
	}
	return fmt.Sprintf("%s on the %s", p.operation, p.resource)
}

package broker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
	"splav/cluster"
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
	clusterDelete          = permission{kmsg.ACLOperationDelete, kmsg.ACLResourceTypeCluster}
	clusterAlter           = permission{kmsg.ACLOperationAlter, kmsg.ACLResourceTypeCluster}
	clusterDescribe        = permission{kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeCluster}
	clusterDescribeConfigs = permission{kmsg.ACLOperationDescribeConfigs, kmsg.ACLResourceTypeCluster}
	clusterAlterConfigs    = permission{kmsg.ACLOperationAlterConfigs, kmsg.ACLResourceTypeCluster}
	clusterAction          = permission{kmsg.ACLOperationClusterAction, kmsg.ACLResourceTypeCluster}
	clusterIdempotentWrite = permission{kmsg.ACLOperationIdempotentWrite, kmsg.ACLResourceTypeCluster}
)

func callerOf(client protocol.Client) auth.Caller {
	return auth.Caller{Principal: client.Principal, Host: client.Host}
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
	return fmt.Errorf("%w: %s lacks %s", refusal, client.Principal, p)
}

func (b *Broker) authorizeCluster(client protocol.Client, p permission) error {
	return b.authorize(client, p, auth.ClusterName)
}

// authorizeCreation accepts Create on the cluster in place of Create on the topic.
func (b *Broker) authorizeCreation(client protocol.Client, topic string) error {
	if b.allows(client, clusterCreate, auth.ClusterName) {
		return nil
	}
	return b.authorize(client, topicCreate, topic)
}

// authorizeConfigs checks DescribeConfigs or AlterConfigs. A node's are the cluster's.
func (b *Broker) authorizeConfigs(client protocol.Client, operation kmsg.ACLOperation, of cluster.Resource) error {
	switch of.Kind {
	case kmsg.ConfigResourceTypeTopic:
		return b.authorize(client, permission{operation, kmsg.ACLResourceTypeTopic}, of.Name)
	case kmsg.ConfigResourceTypeGroupConfig:
		return b.authorize(client, permission{operation, kmsg.ACLResourceTypeGroup}, of.Name)
	}
	return b.authorizeCluster(client, permission{operation, kmsg.ACLResourceTypeCluster})
}

// permitted drops, in place, the names that the client lacks a permission on, and tells refuse of each.
func (b *Broker) permitted(client protocol.Client, p permission, names []string, refuse func(name string, err error)) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		err := b.authorize(client, p, name)
		if err != nil {
			refuse(name, err)
		}
		return err != nil
	})
}

// operations is what an authorized-operations field says of a resource.
func (b *Broker) operations(client protocol.Client, resource kmsg.ACLResourceType, name string) int32 {
	return b.authorizer.Operations(callerOf(client), resource, name)
}

func (p permission) String() string {
	if p == nothing {
		return "nothing"
	}
	return strings.ToLower(strings.ReplaceAll(fmt.Sprintf("%s on the %s", p.operation, p.resource), "_", "-"))
}

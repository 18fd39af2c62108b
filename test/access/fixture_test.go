package access

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

const (
	topic       = kmsg.ACLResourceTypeTopic
	group       = kmsg.ACLResourceTypeGroup
	transaction = kmsg.ACLResourceTypeTransactionalId
	cluster     = kmsg.ACLResourceTypeCluster

	read            = kmsg.ACLOperationRead
	write           = kmsg.ACLOperationWrite
	create          = kmsg.ACLOperationCreate
	remove          = kmsg.ACLOperationDelete
	alter           = kmsg.ACLOperationAlter
	describe        = kmsg.ACLOperationDescribe
	describeConfigs = kmsg.ACLOperationDescribeConfigs
	alterConfigs    = kmsg.ACLOperationAlterConfigs
	clusterAction   = kmsg.ACLOperationClusterAction
	all             = kmsg.ACLOperationAll
)

// A need is an operation on the test's resource of one type.
type need struct {
	operation kmsg.ACLOperation
	resource  kmsg.ACLResourceType
}

var refusals = map[kmsg.ACLResourceType]*kerr.Error{
	topic: kerr.TopicAuthorizationFailed, group: kerr.GroupAuthorizationFailed,
	transaction: kerr.TransactionalIDAuthorizationFailed, cluster: kerr.ClusterAuthorizationFailed,
}

// A subject is the one name of a test's topic, group and transactional id.
type subject struct {
	name string
	id   [16]byte
}

func (s *server) populate(t *testing.T) {
	root := s.as(t, admin)
	for _, user := range []string{allowed, stranger} {
		root.must(setPassword(t, user))
		root.must(&kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: user}}})
	}
	// In Kafka this also waits for the users, which come before it in the metadata.
	root.grant(acl(stranger, need{read, topic}, "other"), acl(stranger, need{all, group}, "other"), acl(stranger, need{all, transaction}, "other"))
	for kind := range int8(2) {
		root.must(&kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "any", CoordinatorType: kind})
	}
}

func setPassword(t *testing.T, user string) kmsg.Request {
	salted, err := pbkdf2.Key(sha256.New, password, []byte(user), 4096, sha256.Size)
	check(t, err)
	return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
		{Name: user, Mechanism: 1, Iterations: 4096, Salt: []byte(user), SaltedPassword: salted},
	}}
}

// newSubject creates a topic with a new name.
func (c conn) newSubject() subject { return c.createTopic(target.UniqueName(c.t)) }

func (c conn) createTopic(name string) subject {
	s := subject{name: name}
	s.id = c.must(at(7, createTopics(s))).(*kmsg.CreateTopicsResponse).Topics[0].TopicID
	c.must(at(4, listOffsets(s)))
	return s
}

func at[R kmsg.Request](version int16, request R) R {
	request.SetVersion(version)
	return request
}

func acl(user string, n need, name string) kmsg.CreateACLsRequestCreation {
	if n.resource == cluster {
		name = "kafka-cluster"
	}
	return kmsg.CreateACLsRequestCreation{
		ResourceType: n.resource, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral, ResourceName: name,
		Principal: "User:" + user, Host: "*", Operation: n.operation, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
}

func (c conn) grant(acls ...kmsg.CreateACLsRequestCreation) {
	c.t.Helper()
	for _, a := range acls {
		c.must(&kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{a}})
		c.awaitACLs(kmsg.DeleteACLsRequestFilter{
			ResourceType: a.ResourceType, ResourcePatternType: a.ResourcePatternType, ResourceName: &a.ResourceName,
			Principal: &a.Principal, Host: &a.Host, Operation: a.Operation, PermissionType: a.PermissionType,
		}, true)
	}
}

// allow leaves the allowed user with just these permissions on a name.
func (c conn) allow(name string, needs ...need) {
	c.t.Helper()
	filter := kmsg.DeleteACLsRequestFilter{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Principal: new("User:" + allowed), Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	c.must(&kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{filter}})
	c.awaitACLs(filter, false)
	for _, n := range needs {
		c.grant(acl(allowed, n, name))
	}
}

// awaitACLs is for Kafka, whose brokers learn of a change after it is acknowledged.
func (c conn) awaitACLs(f kmsg.DeleteACLsRequestFilter, present bool) {
	c.t.Helper()
	eventually(c.t, "the ACLs change", func() bool {
		return !target.IsKafka() || present == (len(call(c, &kmsg.DescribeACLsRequest{
			Version: 3, ResourceType: f.ResourceType, ResourcePatternType: f.ResourcePatternType, ResourceName: f.ResourceName,
			Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
		}).Resources) > 0)
	})
}

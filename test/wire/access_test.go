package wire

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

// The shared cluster has no authentication, so it has no ACLs. Package access tests them in force.

func exerciseDescribeACLs(t *testing.T, c cluster, version int16) {
	req := &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	wantCode(t, "DescribeAcls", call(c.dial().pin(kmsg.DescribeACLs, version), req).ErrorCode, kerr.SecurityDisabled)
}

func exerciseCreateACLs(t *testing.T, c cluster, version int16) {
	req := &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral, ResourceName: "orders",
		Principal: "User:alice", Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
	}}}
	wantCode(t, "CreateAcls", call(c.dial().pin(kmsg.CreateACLs, version), req).Results[0].ErrorCode, kerr.SecurityDisabled)
}

func exerciseDeleteACLs(t *testing.T, c cluster, version int16) {
	req := &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}}}
	wantCode(t, "DeleteAcls", call(c.dial().pin(kmsg.DeleteACLs, version), req).Results[0].ErrorCode, kerr.SecurityDisabled)
}

func exerciseDescribeUsers(t *testing.T, c cluster, _ int16) {
	req := &kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: target.UniqueName(t)}}}
	wantCode(t, "describing nobody", call(c.dial(), req).Results[0].ErrorCode, kerr.ResourceNotFound)
}

func exerciseAlterUsers(t *testing.T, c cluster, _ int16) {
	node, name := c.dial(), target.UniqueName(t)
	set := &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
		{Name: name, Mechanism: 1, Iterations: 4096, Salt: []byte("salt"), SaltedPassword: make([]byte, 32)},
	}}
	remove := &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: name, Mechanism: 1}}}
	wantCode(t, "setting", call(node, set).Results[0].ErrorCode, nil)
	wantCode(t, "deleting", call(node, remove).Results[0].ErrorCode, nil)
	wantCode(t, "deleting again", call(node, remove).Results[0].ErrorCode, kerr.ResourceNotFound)
	set.Upsertions[0].Iterations = 4095
	wantCode(t, "too few iterations", call(node, set).Results[0].ErrorCode, kerr.UnacceptableCredential)
	set.Upsertions[0].Iterations, set.Upsertions[0].Mechanism = 4096, 9
	wantCode(t, "an unknown mechanism", call(node, set).Results[0].ErrorCode, kerr.UnsupportedSaslMechanism)
}

package wire

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

// group is a group id and a connection to its coordinator.
type group struct {
	*conn
	name        string
	coordinator int32
}

func (c cluster) newGroup() group {
	c.t.Helper()
	return c.group(target.UniqueName(c.t))
}

// group waits until a coordinator has loaded the group.
func (c cluster) group(name string) group {
	c.t.Helper()
	var found group
	bootstrap := c.dial()
	eventually(c.t, func() error {
		coordinator := bootstrap.findCoordinator(name)
		if err := codeDiffers("FindCoordinator", coordinator.ErrorCode, nil); err != nil {
			return err
		}
		address := hostPort(coordinator.Host, coordinator.Port)
		if !slices.Contains(c.brokers, address) {
			return fmt.Errorf("the coordinator, %s, is not one of %v", address, c.brokers)
		}
		found = group{dial(c.t, address), name, coordinator.NodeID}
		code, _ := found.fetchOffsets(nil)
		if code != 0 {
			found.socket.Close()
		}
		return codeDiffers("OffsetFetch", code, nil)
	})
	return found
}

func (c *conn) findCoordinator(name string) kmsg.FindCoordinatorResponseCoordinator {
	c.t.Helper()
	reply := call(c, &kmsg.FindCoordinatorRequest{CoordinatorKey: name, CoordinatorKeys: []string{name}})
	if reply.Version >= 4 {
		return only(c.t, reply.Coordinators)
	}
	return kmsg.FindCoordinatorResponseCoordinator{
		Key: name, NodeID: reply.NodeID, Host: reply.Host, Port: reply.Port, ErrorCode: reply.ErrorCode,
	}
}

func (g group) describe() kmsg.DescribeGroupsResponseGroup {
	g.t.Helper()
	return only(g.t, call(g.conn, &kmsg.DescribeGroupsRequest{Groups: []string{g.name}}).Groups)
}

func (g group) awaitState(state string) {
	g.t.Helper()
	eventually(g.t, func() error { return differs("group state", g.describe().State, state) })
}

// awaitMembers waits until the coordinator has seen that many members join.
func (g group) awaitMembers(count int) {
	g.t.Helper()
	eventually(g.t, func() error { return differs("members", len(g.describe().Members), count) })
}

func (g group) list(req *kmsg.ListGroupsRequest) (kmsg.ListGroupsResponseGroup, bool) {
	g.t.Helper()
	var reply *kmsg.ListGroupsResponse
	// The node may still be loading the partitions of other groups.
	eventually(g.t, func() error {
		reply = call(g.conn, req)
		return codeDiffers("ListGroups", reply.ErrorCode, nil)
	})
	for _, listed := range reply.Groups {
		if listed.Group == g.name {
			return listed, true
		}
	}
	return kmsg.ListGroupsResponseGroup{}, false
}

func (g group) delete() int16 {
	g.t.Helper()
	return only(g.t, call(g.conn, &kmsg.DeleteGroupsRequest{Groups: []string{g.name}}).Groups).ErrorCode
}

// member is one consumer. It has a connection of its own, because a join holds
// its connection until the rebalance ends.
type member struct {
	*conn
	group           string
	id              string
	instance        *string
	generation      int32
	protocol        *string
	sessionMillis   int32
	rebalanceMillis int32
	protocolType    string
	protocols       []string
	subscription    []byte
}

// newMember has not joined yet, and never times out unless the test says so.
func (g group) newMember(topics ...string) *member {
	g.t.Helper()
	return &member{
		conn: dial(g.t, g.socket.RemoteAddr().String()), group: g.name, generation: -1,
		sessionMillis: forever, rebalanceMillis: forever,
		protocolType: "consumer", protocols: []string{"range"},
		subscription: (&kmsg.ConsumerMemberMetadata{Topics: topics}).AppendTo(nil),
	}
}

func (m *member) joinRequest() *kmsg.JoinGroupRequest {
	req := &kmsg.JoinGroupRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, ProtocolType: m.protocolType,
		SessionTimeoutMillis: m.sessionMillis, RebalanceTimeoutMillis: m.rebalanceMillis,
	}
	for _, name := range m.protocols {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: m.subscription})
	}
	return req
}

// startJoin gets a member id if one is required and sends the join. The
// function it returns waits for the rebalance.
func (m *member) startJoin() (finish func() *kmsg.JoinGroupResponse) {
	m.t.Helper()
	if m.id == "" && m.instance == nil && m.version(kmsg.JoinGroup) >= 4 {
		reply := call(m.conn, m.joinRequest())
		wantCode(m.t, "first JoinGroup", reply.ErrorCode, kerr.MemberIDRequired)
		m.id = reply.MemberID
	}
	receive := send(m.conn, m.joinRequest())
	return func() *kmsg.JoinGroupResponse {
		m.t.Helper()
		reply := receive()
		wantCode(m.t, "JoinGroup", reply.ErrorCode, nil)
		m.id, m.generation, m.protocol = reply.MemberID, reply.Generation, reply.Protocol
		return reply
	}
}

func (m *member) join() *kmsg.JoinGroupResponse {
	m.t.Helper()
	return m.startJoin()()
}

// syncRequest assigns each of the members the bytes of its own id.
func (m *member) syncRequest(members ...*member) *kmsg.SyncGroupRequest {
	req := &kmsg.SyncGroupRequest{
		Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance,
		ProtocolType: &m.protocolType, Protocol: m.protocol,
	}
	for _, assignee := range members {
		req.GroupAssignment = append(req.GroupAssignment,
			kmsg.SyncGroupRequestGroupAssignment{MemberID: assignee.id, MemberAssignment: []byte(assignee.id)})
	}
	return req
}

// sync returns the member's assignment.
func (m *member) sync(members ...*member) string {
	m.t.Helper()
	reply := call(m.conn, m.syncRequest(members...))
	wantCode(m.t, "SyncGroup", reply.ErrorCode, nil)
	return string(reply.MemberAssignment)
}

func (m *member) heartbeat() int16 {
	m.t.Helper()
	req := &kmsg.HeartbeatRequest{Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance}
	return call(m.conn, req).ErrorCode
}

// awaitRebalance sends heartbeats until one is answered by a call to rejoin.
func (m *member) awaitRebalance() {
	m.t.Helper()
	eventually(m.t, func() error { return codeDiffers("Heartbeat", m.heartbeat(), kerr.RebalanceInProgress) })
}

func (m *member) leave() int16 {
	m.t.Helper()
	reply := call(m.conn, &kmsg.LeaveGroupRequest{
		Group: m.group, MemberID: m.id,
		Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instance}},
	})
	if reply.ErrorCode != 0 || reply.Version < 3 {
		return reply.ErrorCode
	}
	return only(m.t, reply.Members).ErrorCode
}

// stabilize takes a new group to Stable, with the first member as its leader.
func (g group) stabilize(members ...*member) {
	g.t.Helper()
	leader := members[0]
	leader.join()
	if len(members) > 1 {
		var joins []func() *kmsg.JoinGroupResponse
		for _, follower := range members[1:] {
			joins = append(joins, follower.startJoin())
		}
		g.awaitMembers(len(members))
		wantEqual(g.t, "leader", leader.join().LeaderID, leader.id)
		for _, finish := range joins {
			finish()
		}
	}
	wantEqual(g.t, "assignment", leader.sync(members...), leader.id)
	for _, follower := range members[1:] {
		wantEqual(g.t, "assignment", follower.sync(), follower.id)
	}
}

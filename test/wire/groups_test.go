package wire

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func exerciseFindCoordinator(t *testing.T, c cluster, version int16) {
	g := c.newGroup()
	for _, node := range c.dialEach() {
		atOnce(t, func() error {
			found := node.pin(kmsg.FindCoordinator, version).findCoordinator(g.name)
			if err := codeDiffers("FindCoordinator", found.ErrorCode, nil); err != nil {
				return err
			}
			wantEqual(t, "key", found.Key, g.name)
			wantEqual(t, "address", hostPort(found.Host, found.Port), g.socket.RemoteAddr().String())
			return differs("coordinator", found.NodeID, g.coordinator)
		})
	}
}

func exerciseDescribeGroups(t *testing.T, c cluster, version int16) {
	g := c.newGroup()
	g.pin(kmsg.DescribeGroups, version)
	unknown := g.describe()
	wantEqual(t, "state of an unknown group", unknown.State, "Dead")
	if version >= 6 {
		wantCode(t, "unknown group", unknown.ErrorCode, kerr.GroupIDNotFound)
	} else {
		wantCode(t, "unknown group", unknown.ErrorCode, nil)
	}

	m := g.newStaticMember("instance")
	g.stabilize(m)
	described := g.describe()
	wantCode(t, "DescribeGroups", described.ErrorCode, nil)
	wantEqual(t, "group", []string{described.Group, described.State, described.ProtocolType, described.Protocol},
		[]string{g.name, "Stable", "consumer", "range"})
	got := only(t, described.Members)
	wantEqual(t, "member", []string{got.MemberID, got.ClientID, got.ClientHost, string(got.MemberAssignment)},
		[]string{m.id, clientID, "/127.0.0.1", m.id})
	wantEqual(t, "subscription", got.ProtocolMetadata, m.subscription)
	if version >= 4 {
		wantEqual(t, "instance", got.InstanceID, m.instance)
	}
}

func exerciseListGroups(t *testing.T, c cluster, version int16) {
	g := c.newGroup()
	g.pin(kmsg.ListGroups, version)
	g.stabilize(g.newMember())
	listed, _ := g.list(&kmsg.ListGroupsRequest{})
	wantEqual(t, "protocol type", listed.ProtocolType, "consumer")
	wantListed := func(req kmsg.ListGroupsRequest, want bool) {
		t.Helper()
		if _, got := g.list(&req); got != want {
			t.Errorf("listed for %+v: %v", req, got)
		}
	}
	if version >= 4 {
		wantEqual(t, "state", listed.GroupState, "Stable")
		wantListed(kmsg.ListGroupsRequest{StatesFilter: []string{"Empty", "stable"}}, true)
		wantListed(kmsg.ListGroupsRequest{StatesFilter: []string{"Empty"}}, false)
	}
	if version >= 5 {
		wantEqual(t, "type", listed.GroupType, "classic")
		wantListed(kmsg.ListGroupsRequest{TypesFilter: []string{"Classic"}}, true)
		wantListed(kmsg.ListGroupsRequest{TypesFilter: []string{"consumer"}}, false)
	}
}

func exerciseDeleteGroups(t *testing.T, c cluster, version int16) {
	tp, g := c.newTopic(1), c.newGroup()
	g.pin(kmsg.DeleteGroups, version)
	wantCode(t, "unknown group", g.delete(), kerr.GroupIDNotFound)
	m := g.newMember(tp.name)
	g.stabilize(m)
	wantCode(t, "OffsetCommit", m.commit(tp, commitAt(0, 1)), nil)
	wantCode(t, "group with a member", g.delete(), kerr.NonEmptyGroup)
	g.wantCommits(tp, commitAt(0, 1))

	wantCode(t, "LeaveGroup", m.leave(), nil)
	wantCode(t, "empty group", g.delete(), nil)
	g.wantCommits(tp, noCommit(0))
	_, listed := g.list(&kmsg.ListGroupsRequest{})
	wantEqual(t, "still listed", listed, false)
	wantEqual(t, "generation of its successor", g.newMember().join().Generation, 1)
}

func TestOnlyTheCoordinatorServesAGroup(t *testing.T) {
	c := parallel(t)
	tp, g := c.newTopic(1), c.newGroup()
	for _, node := range c.dialEach() {
		if node.socket.RemoteAddr().String() == g.socket.RemoteAddr().String() {
			continue
		}
		elsewhere := group{conn: node, name: g.name}
		m := elsewhere.newMember()
		m.protocol = &m.protocols[0]
		fetchCode, _ := elsewhere.fetchOffsets(&tp, 0)
		codes := map[string]int16{
			"JoinGroup":      call(m.conn, m.joinRequest()).ErrorCode,
			"SyncGroup":      call(m.conn, m.syncRequest()).ErrorCode,
			"Heartbeat":      m.heartbeat(),
			"LeaveGroup":     m.leave(),
			"OffsetCommit":   m.commit(tp, commitAt(0, 1)),
			"OffsetFetch":    fetchCode,
			"OffsetDelete":   elsewhere.deleteOffset(tp, 0),
			"DescribeGroups": elsewhere.describe().ErrorCode,
			"DeleteGroups":   elsewhere.delete(),
		}
		for api, code := range codes {
			wantCode(t, api, code, kerr.NotCoordinator)
		}
	}
	g.wantCommits(tp, noCommit(0))
}

// Tools that read __consumer_offsets find a group's partition by Java's hash
// of its id.
func TestCoordinatorLeadsTheGroupsOffsetsPartition(t *testing.T) {
	c := parallel(t)
	for name, hash := range map[string]int32{"a": 97, "billing": -109829509, "é😀": 1996812, "polygenelubricants": -1 << 31} {
		g := c.group(name)
		offsets := topic{cluster: c, name: "__consumer_offsets"}
		count := int32(len(only(t, c.metadata(offsets.name).Topics).Partitions))
		// Kafka takes the lowest int32, which has no absolute value, as zero.
		partition := max(hash, -hash, 0) % count
		wantEqual(t, "coordinator of "+name, g.coordinator, offsets.partition(partition).Leader)
	}
}

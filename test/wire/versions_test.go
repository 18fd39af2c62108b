package wire

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

type versionRange struct{ min, max int16 }

// apis holds Apache Kafka 4.4's range for each API that splav serves.
var apis = map[kmsg.Key]versionRange{
	kmsg.Produce:              {0, 13},
	kmsg.Fetch:                {4, 18},
	kmsg.ListOffsets:          {1, 11},
	kmsg.Metadata:             {0, 13},
	kmsg.OffsetCommit:         {2, 10},
	kmsg.OffsetFetch:          {1, 10},
	kmsg.FindCoordinator:      {0, 6},
	kmsg.JoinGroup:            {0, 9},
	kmsg.Heartbeat:            {0, 4},
	kmsg.LeaveGroup:           {0, 5},
	kmsg.SyncGroup:            {0, 5},
	kmsg.DescribeGroups:       {0, 6},
	kmsg.ListGroups:           {0, 5},
	kmsg.ApiVersions:          {0, 5},
	kmsg.CreateTopics:         {2, 7},
	kmsg.DeleteTopics:         {1, 6},
	kmsg.InitProducerID:       {0, 5},
	kmsg.OffsetForLeaderEpoch: {2, 4},
	kmsg.DescribeConfigs:      {1, 4},
	kmsg.CreatePartitions:     {0, 3},
	kmsg.DeleteGroups:         {0, 3},
	kmsg.OffsetDelete:         {0, 0},
	kmsg.DescribeCluster:      {0, 2},

	kmsg.DescribeACLs:                 {1, 3},
	kmsg.CreateACLs:                   {1, 3},
	kmsg.DeleteACLs:                   {1, 3},
	kmsg.DescribeUserSCRAMCredentials: {0, 0},
	kmsg.AlterUserSCRAMCredentials:    {0, 0},

	kmsg.DeleteRecords:           {0, 2},
	kmsg.AlterConfigs:            {0, 2},
	kmsg.DescribeLogDirs:         {1, 5},
	kmsg.ElectLeaders:            {0, 2},
	kmsg.IncrementalAlterConfigs: {0, 1},
	kmsg.DescribeQuorum:          {0, 2},
	kmsg.ListConfigResources:     {0, 1},
	kmsg.DescribeTopicPartitions: {0, 0},

	kmsg.SASLHandshake:        {0, 1},
	kmsg.SASLAuthenticate:     {0, 2},
	kmsg.DescribeClientQuotas: {0, 1},
	kmsg.AlterClientQuotas:    {0, 1},

	kmsg.AlterPartitionAssignments:  {0, 1},
	kmsg.ListPartitionReassignments: {0, 0},

	kmsg.ConsumerGroupHeartbeat: {0, 1},
	kmsg.ConsumerGroupDescribe:  {0, 1},

	kmsg.ShareGroupHeartbeat:       {1, 1},
	kmsg.ShareGroupDescribe:        {1, 1},
	kmsg.ShareFetch:                {1, 2},
	kmsg.ShareAcknowledge:          {1, 2},
	kmsg.DescribeShareGroupOffsets: {0, 1},
	kmsg.AlterShareGroupOffsets:    {0, 0},
	kmsg.DeleteShareGroupOffsets:   {0, 0},

	kmsg.AddPartitionsToTxn:   {0, 5},
	kmsg.AddOffsetsToTxn:      {0, 4},
	kmsg.EndTxn:               {0, 5},
	kmsg.WriteTxnMarkers:      {1, 2},
	kmsg.TxnOffsetCommit:      {0, 6},
	kmsg.DescribeProducers:    {0, 0},
	kmsg.DescribeTransactions: {0, 0},
	kmsg.ListTransactions:     {0, 2},
}

// exercises use an API for its plain purpose, at a given version.
var exercises = map[kmsg.Key]func(*testing.T, cluster, int16){
	kmsg.ConsumerGroupHeartbeat: exerciseConsumerGroupHeartbeat,
	kmsg.ConsumerGroupDescribe:  exerciseConsumerGroupDescribe,

	kmsg.ShareGroupHeartbeat:       exerciseShareMembership,
	kmsg.ShareGroupDescribe:        exerciseShareMembership,
	kmsg.ShareFetch:                exerciseShareFetch,
	kmsg.ShareAcknowledge:          exerciseShareAcknowledge,
	kmsg.DescribeShareGroupOffsets: exerciseShareOffsets(kmsg.DescribeShareGroupOffsets),
	kmsg.AlterShareGroupOffsets:    exerciseShareOffsets(kmsg.AlterShareGroupOffsets),
	kmsg.DeleteShareGroupOffsets:   exerciseShareOffsets(kmsg.DeleteShareGroupOffsets),

	kmsg.AddPartitionsToTxn:   exerciseTransaction(kmsg.AddPartitionsToTxn),
	kmsg.AddOffsetsToTxn:      exerciseTransaction(kmsg.AddOffsetsToTxn),
	kmsg.EndTxn:               exerciseTransaction(kmsg.EndTxn),
	kmsg.WriteTxnMarkers:      exerciseWriteTxnMarkers,
	kmsg.TxnOffsetCommit:      exerciseTransaction(kmsg.TxnOffsetCommit),
	kmsg.DescribeProducers:    exerciseDescribeProducers,
	kmsg.DescribeTransactions: exerciseDescribeTransactions,
	kmsg.ListTransactions:     exerciseListTransactions,

	kmsg.Produce:              exerciseProduce,
	kmsg.Fetch:                exerciseFetch,
	kmsg.ListOffsets:          exerciseListOffsets,
	kmsg.Metadata:             exerciseMetadata,
	kmsg.OffsetCommit:         exerciseOffsetCommit,
	kmsg.OffsetFetch:          exerciseOffsetFetch,
	kmsg.FindCoordinator:      exerciseFindCoordinator,
	kmsg.JoinGroup:            exerciseMembership(kmsg.JoinGroup),
	kmsg.Heartbeat:            exerciseMembership(kmsg.Heartbeat),
	kmsg.LeaveGroup:           exerciseMembership(kmsg.LeaveGroup),
	kmsg.SyncGroup:            exerciseMembership(kmsg.SyncGroup),
	kmsg.DescribeGroups:       exerciseDescribeGroups,
	kmsg.ListGroups:           exerciseListGroups,
	kmsg.ApiVersions:          exerciseAPIVersions,
	kmsg.CreateTopics:         exerciseCreateTopics,
	kmsg.DeleteTopics:         exerciseDeleteTopics,
	kmsg.InitProducerID:       exerciseInitProducerID,
	kmsg.OffsetForLeaderEpoch: exerciseOffsetForLeaderEpoch,
	kmsg.DescribeConfigs:      exerciseDescribeConfigs,
	kmsg.CreatePartitions:     exerciseCreatePartitions,
	kmsg.DeleteGroups:         exerciseDeleteGroups,
	kmsg.OffsetDelete:         exerciseOffsetDelete,
	kmsg.DescribeCluster:      exerciseDescribeCluster,

	kmsg.DescribeACLs:                 exerciseDescribeACLs,
	kmsg.CreateACLs:                   exerciseCreateACLs,
	kmsg.DeleteACLs:                   exerciseDeleteACLs,
	kmsg.DescribeUserSCRAMCredentials: exerciseDescribeUsers,
	kmsg.AlterUserSCRAMCredentials:    exerciseAlterUsers,

	kmsg.SASLHandshake:        exerciseSASLHandshake,
	kmsg.SASLAuthenticate:     exerciseSASLAuthenticate,
	kmsg.DescribeClientQuotas: exerciseClientQuotas,
	kmsg.AlterClientQuotas:    exerciseClientQuotas,

	kmsg.AlterPartitionAssignments:  exerciseReassignment(kmsg.AlterPartitionAssignments),
	kmsg.ListPartitionReassignments: exerciseReassignment(kmsg.ListPartitionReassignments),

	kmsg.DeleteRecords:           exerciseDeleteRecords,
	kmsg.AlterConfigs:            exerciseAlterConfigs,
	kmsg.DescribeLogDirs:         exerciseDescribeLogDirs,
	kmsg.ElectLeaders:            exerciseElectLeaders,
	kmsg.IncrementalAlterConfigs: exerciseIncrementalAlterConfigs,
	kmsg.DescribeQuorum:          exerciseDescribeQuorum,
	kmsg.ListConfigResources:     exerciseListConfigResources,
	kmsg.DescribeTopicPartitions: exerciseDescribeTopicPartitions,
}

func apiVersionsRequest() *kmsg.ApiVersionsRequest {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = clientID, "1.0"
	return req
}

func (c *conn) advertised() map[kmsg.Key]versionRange {
	c.t.Helper()
	reply := call(c, apiVersionsRequest())
	wantCode(c.t, "ApiVersions", reply.ErrorCode, nil)
	ranges := map[kmsg.Key]versionRange{}
	for _, api := range reply.ApiKeys {
		ranges[kmsg.Key(api.ApiKey)] = versionRange{api.MinVersion, api.MaxVersion}
	}
	return ranges
}

func TestEveryAdvertisedVersionWorks(t *testing.T) {
	c := parallel(t)
	advertised := c.dial().advertised()
	for _, key := range slices.Sorted(maps.Keys(advertised)) {
		exercise, ok := exercises[key]
		if !ok {
			// Kafka serves more than splav does.
			if !target.IsKafka() {
				t.Errorf("%s is advertised, but nothing here exercises it", key.Name())
			}
			continue
		}
		c.run(key.Name(), func(t *testing.T, c cluster) {
			t.Parallel()
			for version := advertised[key].min; version <= advertised[key].max; version++ {
				c.run(fmt.Sprint("v", version), func(t *testing.T, c cluster) { exercise(t, c, version) })
			}
		})
	}
}

// librdkafka infers features from the minima, so they may be lower than
// Kafka's but never higher.
func exerciseAPIVersions(t *testing.T, c cluster, version int16) {
	advertised := c.dial().pin(kmsg.ApiVersions, version).advertised()
	for key, kafka := range apis {
		if got, ok := advertised[key]; !ok || got.max != kafka.max || got.min > kafka.min {
			t.Errorf("%s: advertised %v as %v, Kafka 4.4 has %v", key.Name(), ok, got, kafka)
		}
	}
}

func TestUnknownAPIVersionsVersionIsAnsweredInV0(t *testing.T) {
	node := parallel(t).dial()
	node.write(node.pin(kmsg.ApiVersions, 99).frame(apiVersionsRequest()))
	var reply kmsg.ApiVersionsResponse
	check(t, reply.ReadFrom(node.readReply(node.lastSent)))
	wantCode(t, "ApiVersions v99", reply.ErrorCode, kerr.UnsupportedVersion)
	i := slices.IndexFunc(reply.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
		return kmsg.Key(api.ApiKey) == kmsg.ApiVersions
	})
	if i < 0 {
		t.Fatalf("the refusal does not give the range of ApiVersions: %+v", reply.ApiKeys)
	}
	offered := reply.ApiKeys[i].MaxVersion
	wantEqual(t, "offered version", offered, apis[kmsg.ApiVersions].max)
	wantEqual(t, "Fetch's maximum after the retry", node.pin(kmsg.ApiVersions, offered).advertised()[kmsg.Fetch].max, apis[kmsg.Fetch].max)
}

func TestIllegalClientSoftwareNameIsRefused(t *testing.T) {
	req := apiVersionsRequest()
	req.ClientSoftwareName = "no spaces allowed"
	wantCode(t, "ApiVersions", call(parallel(t).dial(), req).ErrorCode, kerr.InvalidRequest)
}

package splav_test

import (
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav"
)

func TestLeaderHintsAndTheQuorumNameTheClientsListener(t *testing.T) {
	s := simulate(t)
	var starting sync.WaitGroup
	for i := range s.nodes {
		config := s.config(i)
		config.Listener.Close()
		config.Listener = nil
		config.Listen = "INSIDE://127.0.0.1:0,OUTSIDE://127.0.0.1:0"
		config.Settings = map[string]string{"listener.security.protocol.map": "INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT"}
		starting.Go(func() { s.nodes[i] = start(t, config) })
	}
	if starting.Wait(); t.Failed() {
		return
	}
	for _, listener := range []string{"INSIDE", "OUTSIDE"} {
		expectAddresses(t, s.nodes[:], listener)
	}
}

// expectAddresses has node 0 send a client away from a topic that only node 1 keeps.
func expectAddresses(t *testing.T, nodes []*splav.Node, listener string) {
	ctx := t.Context()
	client := must(kgo.NewClient(kgo.SeedBrokers(nodes[0].Addresses()[listener])))(t)
	defer client.Close()
	create := &kmsg.CreateTopicsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic: listener, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{1}}},
	}}}
	created := must(create.RequestWith(ctx, client))(t).Topics[0]
	must(0, kerr.ErrorForCode(created.ErrorCode))(t)
	must(kadm.NewClient(client).ListTopics(ctx, listener))(t)

	produce := &kmsg.ProduceRequest{Acks: -1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: listener, TopicID: created.TopicID, Partitions: []kmsg.ProduceRequestTopicPartition{{}}},
	}}
	fetch := kmsg.NewPtrFetchRequest()
	fetch.Topics = []kmsg.FetchRequestTopic{{Topic: listener, TopicID: created.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
	share := &kmsg.ShareFetchRequest{GroupID: new("g"), MemberID: new("m"), MaxRecords: 1, MaxBytes: 1, Topics: []kmsg.ShareFetchRequestTopic{
		{TopicID: created.TopicID, Partitions: []kmsg.ShareFetchRequestTopicPartition{{}}},
	}}
	quorum := &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{
		{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
	}}

	asked, told := client.SeedBrokers()[0], map[string]bool{}
	note := func(api string, id int32, host string, port int32) {
		if got, want := net.JoinHostPort(host, fmt.Sprint(port)), nodes[id].Addresses()[listener]; got != want {
			t.Fatalf("%s sends a client of %s to %s, want %s", api, listener, got, want)
		}
		told[api] = true
	}
	// A node gives no hint until it has heard who leads.
	for began := time.Now(); len(told) < 4; <-time.After(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("only %v named a node", told)
		}
		for _, n := range must(produce.RequestWith(ctx, asked))(t).Brokers {
			note("Produce", n.NodeID, n.Host, n.Port)
		}
		for _, n := range must(fetch.RequestWith(ctx, asked))(t).Brokers {
			note("Fetch", n.NodeID, n.Host, n.Port)
		}
		for _, n := range must(share.RequestWith(ctx, asked))(t).NodeEndpoints {
			note("ShareFetch", n.NodeID, n.Host, n.Port)
		}
		for _, n := range must(quorum.RequestWith(ctx, asked))(t).Nodes {
			note("DescribeQuorum", n.NodeID, n.Listeners[0].Host, int32(n.Listeners[0].Port))
		}
	}
}

package main

import (
	"context"
	"strconv"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// heartbeat GROUP MEMBER EPOCH TOPIC joins (0) or leaves (-1) under the consumer protocol.
func heartbeat(ts *testscript.TestScript, _ bool, args []string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(ts.Getenv("SPLAV_BROKERS")))
	ts.Check(err)
	defer client.Close()
	epoch, err := strconv.ParseInt(args[2], 10, 32)
	ts.Check(err)
	request := kmsg.ConsumerGroupHeartbeatRequest{
		Group: args[0], MemberID: args[1], MemberEpoch: int32(epoch), SubscribedTopicNames: args[3:],
		RebalanceTimeoutMillis: int32(patience.Milliseconds()), Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	response, err := request.RequestWith(context.Background(), client)
	ts.Check(err)
	ts.Check(kerr.ErrorForCode(response.ErrorCode))
}

package broker_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestEveryAdvertisedVersionAnswersArbitraryRequests(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		c.createTopic("t")
		client, random := c.dial(1), rand.New(rand.NewPCG(1, 2))
		client.produce("t", plainBatch("a"))
		for _, api := range ask[*kmsg.ApiVersionsResponse](client, &kmsg.ApiVersionsRequest{}).ApiKeys {
			for version := api.MinVersion; version <= api.MaxVersion; version++ {
				for range 10 {
					request := kmsg.RequestForKey(api.ApiKey)
					fill(reflect.ValueOf(request).Elem(), random)
					request.SetVersion(version)
					switch r := request.(type) {
					case *kmsg.ProduceRequest:
						r.Version, r.Acks = max(version, 3), r.Acks|1 // the rest get no answer
					case *kmsg.FetchRequest:
						r.MaxWaitMillis %= 1000
					case *kmsg.JoinGroupRequest:
						r.RebalanceTimeoutMillis %= 1000
					}
					ask[kmsg.Response](client, request)
				}
			}
		}
	})
}

// fill gives every field a value that is either ordinary or extreme.
func fill(v reflect.Value, random *rand.Rand) {
	switch {
	case !v.CanSet():
	case v.CanInt():
		values := []int64{0, 0, 1, -1, -2, 3, math.MaxInt64 >> (64 - v.Type().Bits()), math.MinInt64 >> (64 - v.Type().Bits())}
		v.SetInt(values[random.IntN(len(values))])
	case v.Kind() == reflect.Bool:
		v.SetBool(random.IntN(2) == 0)
	case v.Kind() == reflect.String:
		v.SetString([]string{"t", "t", "other", "", "1", "../\x00"}[random.IntN(6)])
	case v.Kind() == reflect.Pointer && random.IntN(3) > 0:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), random)
	case v.Kind() == reflect.Slice:
		for i := range random.IntN(4) {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			fill(v.Index(i), random)
		}
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), random)
		}
	}
}

func TestAnAutoCreatedTopicIsUsableAtOnce(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		request := &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{
			{Topic: new("fresh")}, {Topic: new("not legal")}, {Topic: new("fresh")},
		}}
		topics := ask[*kmsg.MetadataResponse](c.dial(2), request).Topics
		if len(topics) != 2 {
			t.Fatalf("got %+v", topics)
		}
		expect(t, "the new topic", topics[0].ErrorCode, nil)
		expect(t, "the illegal name", topics[1].ErrorCode, kerr.InvalidTopicException)
		expect(t, "its first batch", c.dial(topics[0].Partitions[0].Leader).produce("fresh", plainBatch("a"))[0].ErrorCode, nil)
	})
}

func TestCreateTopicsSaysWhyItRefuses(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		topic := func(name string, configs ...kmsg.CreateTopicsRequestTopicConfig) kmsg.CreateTopicsRequestTopic {
			return kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 1, ReplicationFactor: 1, Configs: configs}
		}
		response := ask[*kmsg.CreateTopicsResponse](c.dial(1), &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{
			topic("twice"), topic("good"), topic("twice"), topic("null", kmsg.CreateTopicsRequestTopicConfig{Name: "retention.ms"}),
		}})
		want := map[string]*kerr.Error{"twice": kerr.InvalidRequest, "good": nil, "null": kerr.InvalidConfig}
		if len(response.Topics) != len(want) {
			t.Fatalf("got %+v", response.Topics)
		}
		for _, got := range response.Topics {
			expect(t, got.Topic, got.ErrorCode, want[got.Topic])
			exists := c.dial(1).metadata(got.Topic).Topics[0].ErrorCode == 0
			if exists != (got.ErrorCode == 0) || exists != (got.ErrorMessage == nil) {
				t.Errorf("%s: exists is %v, with message %v", got.Topic, exists, got.ErrorMessage)
			}
		}
	})
}

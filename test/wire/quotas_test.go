package wire

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

func exerciseSASLHandshake(t *testing.T, c cluster, version int16) {
	reply := call(c.dial().pin(kmsg.SASLHandshake, version), &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"})
	wantCode(t, "a handshake on a listener without SASL", reply.ErrorCode, kerr.IllegalSaslState)
}

func exerciseSASLAuthenticate(t *testing.T, c cluster, version int16) {
	reply := call(c.dial().pin(kmsg.SASLAuthenticate, version), &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte{0}})
	wantCode(t, "a login on a listener without SASL", reply.ErrorCode, kerr.IllegalSaslState)
}

func exerciseClientQuotas(t *testing.T, c cluster, version int16) {
	node, user := c.dial().pin(kmsg.AlterClientQuotas, version).pin(kmsg.DescribeClientQuotas, version), target.UniqueName(t)
	alter := func(key string, value float64, entity ...kmsg.AlterClientQuotasRequestEntryEntity) int16 {
		return call(node, &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{
			{Entity: entity, Ops: []kmsg.AlterClientQuotasRequestEntryOp{{Key: key, Value: value}}},
		}}).Entries[0].ErrorCode
	}
	named, anyClient := kmsg.AlterClientQuotasRequestEntryEntity{Type: "user", Name: &user}, kmsg.AlterClientQuotasRequestEntryEntity{Type: "client-id"}
	wantCode(t, "an unknown quota", alter("speed", 1, named), kerr.InvalidRequest)
	wantCode(t, "a negative rate", alter("producer_byte_rate", -1, named), kerr.InvalidRequest)
	wantCode(t, "a fraction", alter("producer_byte_rate", 1.5, named), kerr.InvalidRequest)
	wantCode(t, "no entity", alter("producer_byte_rate", 1), kerr.InvalidRequest)
	wantCode(t, "a user's quota", alter("producer_byte_rate", 1000, named), nil)
	wantCode(t, "that of each of its clients", alter("consumer_byte_rate", 2000, named, anyClient), nil)

	type filter = kmsg.DescribeClientQuotasRequestComponent
	describe := func(strict bool, components ...filter) *kmsg.DescribeClientQuotasResponse {
		return call(node, &kmsg.DescribeClientQuotasRequest{Strict: strict, Components: components})
	}
	byUser := filter{EntityType: "user", Match: &user}
	atOnce(t, func() error {
		if entries := describe(false, byUser).Entries; len(entries) != 2 {
			return fmt.Errorf("the user's quotas are %+v", entries)
		}
		return nil
	})
	for want, reply := range map[float64]*kmsg.DescribeClientQuotasResponse{
		1000: describe(true, byUser),
		2000: describe(false, byUser, filter{EntityType: "client-id", MatchType: kmsg.QuotasMatchTypeDefault}),
	} {
		if len(reply.Entries) != 1 || len(reply.Entries[0].Values) != 1 || reply.Entries[0].Values[0].Value != want {
			t.Errorf("got %+v, want one rate of %v", reply.Entries, want)
		}
	}
	wantCode(t, "a repeated filter", describe(false, byUser, byUser).ErrorCode, kerr.InvalidRequest)
	wantCode(t, "an unknown entity type", describe(false, filter{EntityType: "rack", Match: &user}).ErrorCode, kerr.UnsupportedVersion)
}

package splav_test

import (
	"errors"
	"net"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"splav"
	"splav/internal/dial"
)

func passwordOf(user, password string) []kadm.UpsertSCRAM {
	return []kadm.UpsertSCRAM{
		{User: user, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password},
		{User: user, Mechanism: kadm.ScramSha512, Iterations: 4096, Password: password},
	}
}

func deletionOf(user string) []kadm.DeleteSCRAM {
	return []kadm.DeleteSCRAM{{User: user, Mechanism: kadm.ScramSha256}, {User: user, Mechanism: kadm.ScramSha512}}
}

func alterUsers(t *testing.T, client *kgo.Client, deletions []kadm.DeleteSCRAM, passwords []kadm.UpsertSCRAM) {
	t.Helper()
	must(0, must(kadm.NewClient(client).AlterUserSCRAMs(t.Context(), deletions, passwords))(t).Error())(t)
}

func TestOpenConnectionsEndWithTheirPassword(t *testing.T) {
	for name, withdraw := range map[string]func(*testing.T, *kgo.Client){
		"changed": func(t *testing.T, client *kgo.Client) { alterUsers(t, client, nil, passwordOf("ann", "new")) },
		"deleted": func(t *testing.T, client *kgo.Client) { alterUsers(t, client, deletionOf("ann"), nil) },
	} {
		t.Run(name, func(t *testing.T) {
			withSecured(t, map[string]string{"super.users": "User:ann"}, func(t *testing.T, s *secured) {
				admin, ann := s.client(), scram.Auth{User: "ann", Pass: "old"}
				alterUsers(t, admin, nil, passwordOf("ann", "old"))
				must(kadm.NewClient(admin).CreateTopic(t.Context(), 1, 1, nil, "t"))(t)
				open := map[string]net.Conn{}
				for _, mechanism := range []sasl.Mechanism{plain.Auth{User: "ann", Pass: "old"}.AsMechanism(), ann.AsSha256Mechanism(), ann.AsSha512Mechanism()} {
					open[mechanism.Name()] = must(s.logIn("c", mechanism))(t)
				}
				alterUsers(t, admin, nil, passwordOf("bob", "other"))
				for mechanism, conn := range open {
					if !isServed(conn) {
						t.Errorf("%s: another user's change ended the connection", mechanism)
					}
				}

				bystander := must(s.logIn("c", asAdmin))(t)
				producer, consumer := must(s.logIn("c", ann.AsSha256Mechanism()))(t), must(s.logIn("c", ann.AsSha256Mechanism()))(t)
				polled := make(chan error, 1)
				go func() {
					polled <- dial.Exchange(consumer, &kmsg.FetchRequest{
						Version: 4, ReplicaID: -1, MaxWaitMillis: 20_000, MinBytes: 1, MaxBytes: 1 << 20, SessionEpoch: -1,
						Topics: []kmsg.FetchRequestTopic{{Topic: "t", Partitions: []kmsg.FetchRequestTopicPartition{{PartitionMaxBytes: 1 << 20}}}},
					}, &kmsg.FetchResponse{Version: 4})
				}()
				if synctest.Wait(); len(polled) > 0 {
					t.Fatalf("the poll did not wait: %v", <-polled)
				}
				withdraw(t, admin)
				must(0, admin.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: []byte("later")}).FirstErr())(t)

				if <-polled == nil {
					t.Error("a poll from before the change was answered")
				}
				if dial.Exchange(producer, &kmsg.ProduceRequest{Version: 3, Acks: -1}, &kmsg.ProduceResponse{Version: 3}) == nil {
					t.Error("Produce was answered")
				}
				for mechanism, conn := range open {
					if isServed(conn) {
						t.Errorf("%s: still served", mechanism)
					}
				}
				if !isServed(bystander) {
					t.Error("another user's connection was ended")
				}
			})
		})
	}
}

func securedOnLoopback(t *testing.T) splav.Config {
	config := single(t)
	config.Listen, config.AdminPassword = "SASL_PLAINTEXT://127.0.0.1:0", adminPassword
	return config
}

func clientOf(t *testing.T, node *splav.Node, mechanism sasl.Mechanism) *kgo.Client {
	client := must(kgo.NewClient(kgo.SeedBrokers(node.Address()), kgo.SASL(mechanism)))(t)
	t.Cleanup(client.Close)
	return client
}

func TestADeletedAdminStaysDeleted(t *testing.T) {
	config := securedOnLoopback(t)
	node := start(t, config)
	conn := must(dial.Access{SASL: asAdmin}.Open(t.Context(), node.Address()))(t)
	defer conn.Close()
	alterUsers(t, clientOf(t, node, asAdmin), deletionOf("admin"), nil)
	if isServed(conn) {
		t.Error("the admin's open connection is still served")
	}
	stop(t, node)

	node = start(t, config)
	if _, err := (dial.Access{SASL: asAdmin}).Open(t.Context(), node.Address()); !errors.Is(err, kerr.SaslAuthenticationFailed) {
		t.Errorf("after a restart with the same password: got %v", err)
	}
	stop(t, node)

	config.AdminUser = "root"
	root := clientOf(t, start(t, config), plain.Auth{User: "root", Pass: adminPassword}.AsMechanism())
	if users := must(kadm.NewClient(root).DescribeUserSCRAMs(t.Context()))(t).Sorted(); len(users) != 1 || users[0].User != "root" {
		t.Errorf("under another name, the users are %v", users)
	}
}

package security

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"splav/bench/launch"
	"splav/internal/dial"
)

// TestKafkasTools runs the classes behind kafka-configs.sh and kafka-acls.sh.
func TestKafkasTools(t *testing.T) {
	n := startNode(t)
	address := n.Addresses()["SASL_PLAINTEXT"]
	tool := func(class, args, want string) {
		t.Helper()
		login := []string{"--bootstrap-server", address, "--command-config", n.javaProperties(t, way{"SASL_PLAINTEXT", "SCRAM-SHA-512"})}
		cmd, err := launch.KafkaTool(bounded(t), class, append(login, strings.Fields(args)...)...)
		check(t, err)
		if said := output(t, cmd, ""); !strings.Contains(said, want) {
			t.Fatalf("%s: want %q in:\n%s", args, want, said)
		}
	}
	const configs, acls = "org.apache.kafka.tools.ConfigCommand", "org.apache.kafka.tools.AclCommand"
	const shop, producer = "--entity-type users --entity-name shop ", "--allow-principal User:shop --producer --topic orders "
	access := dial.Access{SASL: scram.Auth{User: "shop", Pass: "secret"}.AsSha512Mechanism()}
	produce := func() error {
		client, err := kgo.NewClient(append(access.Options(), kgo.SeedBrokers(address), kgo.AllowAutoTopicCreation(), kgo.DisableIdempotentWrite())...)
		check(t, err)
		defer client.Close()
		return client.ProduceSync(bounded(t), &kgo.Record{Topic: "orders"}).FirstErr()
	}

	tool(configs, shop+"--alter --add-config SCRAM-SHA-512=[iterations=8192,password=secret]", "Completed")
	tool(configs, shop+"--describe", "SCRAM-SHA-512=iterations=8192")
	tool(acls, producer+"--add", "Adding ACLs")
	tool(acls, "--list --topic orders", "principal=User:shop, host=*, operation=WRITE, permissionType=ALLOW")
	check(t, produce())

	tool(acls, producer+"--remove --force", "")
	if err := produce(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("without the ACLs: got %v", err)
	}
	tool(configs, shop+"--alter --delete-config SCRAM-SHA-512", "Completed")
	if _, err := access.Open(bounded(t), address); !errors.Is(err, kerr.SaslAuthenticationFailed) {
		t.Errorf("without the user: got %v", err)
	}
}

package launch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"splav/internal/certs"
	"splav/internal/dial"
)

const (
	adminUser = "admin"
	// ordinaryUser is no super user, so each of its requests is checked against ACLs.
	ordinaryUser = "bench"
)

// secrets are those of a Secure cluster. The methods of nil describe an open one.
type secrets struct {
	dir       string
	authority certs.Certificate
	password  string // of both users
	// inKafka is set once the users are in Kafka's settings.
	inKafka bool
}

func makeSecrets(dir string) (*secrets, error) {
	s := &secrets{dir: dir, authority: certs.NewAuthority(), password: rand.Text()}
	for name, text := range map[string]string{
		"ca.pem": s.authority.PEM(), "node.pem": s.authority.Issue("node").Keystore(),
		"password": s.password, "cluster.secret": rand.Text() + rand.Text(),
	} {
		if err := os.WriteFile(s.file(name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *secrets) file(name string) string { return filepath.Join(s.dir, name) }

func (s *secrets) access(user string) dial.Access {
	if s == nil {
		return dial.Access{}
	}
	return dial.Access{TLS: s.authority.Client(), SASL: plain.Auth{User: user, Pass: s.password}.AsMechanism()}
}

// Access gets a client in, as a user whom ACLs allow everything.
func (c *Cluster) Access() dial.Access { return c.secrets.access(ordinaryUser) }

func (s *secrets) splavArguments(n *Node) []string {
	if s == nil {
		return nil
	}
	return []string{
		"--set", "listeners=SASL_SSL://" + n.address, "--set", "ssl.keystore.location=" + s.file("node.pem"),
		"--cluster-secret-file", s.file("cluster.secret"), "--admin-password-file", s.file("password"),
	}
}

func (s *secrets) kafkaSettings(n *Node) map[string]string {
	if s == nil {
		return nil
	}
	s.inKafka = true
	return map[string]string{
		"listeners":                      "SASL_SSL://" + n.address + ",CONTROLLER://" + n.peerAddress,
		"advertised.listeners":           "SASL_SSL://" + n.address,
		"listener.security.protocol.map": "SASL_SSL:SASL_SSL,CONTROLLER:SSL",
		"inter.broker.listener.name":     "SASL_SSL",

		"ssl.keystore.type": "PEM", "ssl.keystore.location": s.file("node.pem"),
		"ssl.truststore.type": "PEM", "ssl.truststore.location": s.file("ca.pem"),
		"listener.name.controller.ssl.client.auth": "required",

		"sasl.enabled.mechanisms": "PLAIN", "sasl.mechanism.inter.broker.protocol": "PLAIN",
		"listener.name.sasl_ssl.plain.sasl.jaas.config": fmt.Sprintf(
			"org.apache.kafka.common.security.plain.PlainLoginModule required username=%[1]q password=%[3]q user_%[1]s=%[3]q user_%[2]s=%[3]q;",
			adminUser, ordinaryUser, s.password),

		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":           "User:" + adminUser + ";User:CN=node",
	}
}

// admitUser makes the ordinary user, and waits until every node heeds its ACLs.
func (c *Cluster) admitUser(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	client, err := kgo.NewClient(append(c.secrets.access(adminUser).Options(), kgo.SeedBrokers(c.Brokers()...))...)
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	if !c.secrets.inKafka {
		altered, err := admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: ordinaryUser, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: c.secrets.password}})
		if err := errors.Join(err, altered.Error()); err != nil {
			return fmt.Errorf("make a user: %w", err)
		}
	}
	created, err := admin.CreateACLs(ctx, kadm.NewACLs().Allow("User:"+ordinaryUser).AllowHosts("*").Operations(kadm.OpAll).
		ResourcePatternType(kadm.ACLPatternLiteral).Topics("*").Groups("*").TransactionalIDs("*").Clusters())
	for _, acl := range created {
		err = errors.Join(err, acl.Err)
	}
	if err != nil {
		return fmt.Errorf("make ACLs: %w", err)
	}
	all := &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	for _, node := range client.SeedBrokers() {
		for {
			response, err := all.RequestWith(ctx, node)
			if err == nil {
				err = kerr.ErrorForCode(response.ErrorCode)
			}
			if err != nil {
				return fmt.Errorf("list ACLs: %w", err)
			}
			if len(response.Resources) >= len(created) {
				break
			}
			time.Sleep(firstProbeInterval)
		}
	}
	return nil
}

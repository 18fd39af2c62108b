package splav_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav"
	"splav/internal/certs"
	"splav/internal/dial"
)

func TestEachListenerHasItsOwnProtocolAndAddress(t *testing.T) {
	authority, config := certs.NewAuthority(), single(t)
	node := authority.Issue("node")
	config.Listen, config.HTTPListen = "CERTS://127.0.0.1:0,OUTSIDE://127.0.0.1:0", "127.0.0.1:0"
	config.Advertise, config.AdminPassword = "OUTSIDE://localhost:0", adminPassword
	config.Settings = map[string]string{
		"listener.security.protocol.map": "CERTS:SSL,OUTSIDE:SASL_PLAINTEXT", "offsets.topic.num.partitions": "1",
		// As a properties file gives it, without line breaks.
		"ssl.keystore.key": strings.ReplaceAll(node.Keystore(), "\n", " "), "ssl.keystore.certificate.chain": node.PEM(),
		"listener.name.certs.ssl.client.auth": "required", "ssl.truststore.location": writeFile(t, authority.PEM()),
		"ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/L", "super.users": "User:ann",
	}
	started := start(t, config)
	addresses := started.Addresses()
	if !strings.HasPrefix(addresses["OUTSIDE"], "localhost:") {
		t.Errorf("the addresses are %v", addresses)
	}
	ann := authority.Client(authority.Issue("ANN"))
	for name, access := range map[string]dial.Access{"CERTS": {TLS: ann}, "OUTSIDE": {SASL: asAdmin}} {
		client := must(kgo.NewClient(append(access.Options(), kgo.SeedBrokers(addresses[name]))...))(t)
		defer client.Close()
		admin := kadm.NewClient(client)
		listed := must(admin.BrokerMetadata(t.Context()))(t).Brokers[0]
		described := must(kmsg.NewPtrDescribeClusterRequest().RequestWith(t.Context(), client))(t).Brokers[0]
		coordinator := admin.FindGroupCoordinators(t.Context(), "g")["g"]
		for _, got := range []string{
			fmt.Sprint(listed.Host, ":", listed.Port), fmt.Sprint(described.Host, ":", described.Port), fmt.Sprint(coordinator.Host, ":", coordinator.Port),
		} {
			if got != addresses[name] {
				t.Errorf("a client of %s was sent to %s, want %s", name, got, addresses[name])
			}
		}
		for _, c := range must(admin.DescribeBrokerConfigs(t.Context(), 1))(t)[0].Configs {
			if strings.Contains(c.MaybeValue(), "PRIVATE") || c.Key == "ssl.keystore.key" && !c.Sensitive {
				t.Errorf("%s shows the key", c.Key)
			}
		}
	}

	stranger := certs.NewAuthority().Issue("ann")
	for name, c := range map[string]struct {
		access dial.Access
		status int
	}{
		"ann":               {dial.Access{TLS: ann}, http.StatusOK},
		"bob":               {dial.Access{TLS: authority.Client(authority.Issue("bob"))}, http.StatusForbidden},
		"no certificate":    {dial.Access{TLS: authority.Client()}, http.StatusUnauthorized},
		"another authority": {dial.Access{TLS: authority.Client(stranger)}, 0},
	} {
		conn, err := c.access.Open(t.Context(), addresses["CERTS"])
		if served := err == nil && isServed(conn); served != (name == "ann" || name == "bob") {
			t.Errorf("%s: served is %t", name, served)
		}
		if err == nil {
			conn.Close()
		}
		status, web := 0, http.Client{Transport: &http.Transport{TLSClientConfig: c.access.TLS, DisableKeepAlives: true}}
		if response, err := web.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, started.HTTPURL()+"/metrics", nil))(t)); err == nil {
			status = response.StatusCode
			response.Body.Close()
		}
		if status != c.status {
			t.Errorf("%s: HTTP answers %d, want %d", name, status, c.status)
		}
	}

	must(0, filepath.WalkDir(config.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == config.DataDir {
			return nil //nolint:nilerr // a running node deletes files
		}
		if info, err := entry.Info(); err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is %v", path, info.Mode())
		}
		return nil
	}))(t)
}

func TestBadSecuritySettingsSayWhatToDo(t *testing.T) {
	authority := certs.NewAuthority()
	keystore, truststore := writeFile(t, authority.Issue("node").Keystore()), writeFile(t, authority.PEM())
	for want, settings := range map[string]map[string]string{
		"how to convert a JKS":        {"listeners": "SSL://:0", "ssl.keystore.location": writeFile(t, "\xfe\xed\xfe\xed")},
		"want PEM":                    {"ssl.keystore.type": "JKS"},
		"splav user":                  {"listener.name.plaintext.plain.sasl.jaas.config": "x"},
		"needs ssl.keystore.location": {"listeners": "SASL_SSL://:0"},
		"has no protocol":             {"listeners": "INSIDE://:0"},
		"not in listeners":            {"listener.name.typo.ssl.client.auth": "required"},
		"expected.audience":           {"listeners": "SASL_PLAINTEXT://:0", "sasl.oauthbearer.jwks.endpoint.url": "file:keys"},
		"could pose as a node": {
			"listeners": "SSL://:0", "ssl.keystore.location": keystore, "ssl.truststore.location": truststore, "ssl.client.auth": "required",
			"splav.peer.ssl.keystore.location": keystore, "splav.peer.ssl.truststore.location": truststore,
		},
	} {
		config := single(t)
		config.Settings = settings
		wantRefusal(t, config, want)
	}
	config := single(t)
	config.ClusterSecretFile = writeFile(t, "short\n")
	wantRefusal(t, config, "openssl rand")
}

func TestOnlyNodesThatProveThemselvesFormACluster(t *testing.T) {
	old, next := strings.Repeat("a", 32), strings.Repeat("b", 32)
	bySecret := func(texts ...string) func(*testing.T, int, *splav.Config) {
		return func(t *testing.T, i int, config *splav.Config) {
			if texts[i] != "" {
				config.ClusterSecretFile = writeFile(t, texts[i])
			}
		}
	}
	byCertificate := func(stranger int) func(*testing.T, int, *splav.Config) {
		authority := sync.OnceValue(certs.NewAuthority)
		return func(t *testing.T, i int, config *splav.Config) {
			signer := authority()
			if i == stranger {
				signer = certs.NewAuthority()
			}
			config.Settings = map[string]string{
				"splav.peer.ssl.keystore.location":   writeFile(t, signer.Issue("node", fmt.Sprint("node", i)).Keystore()),
				"splav.peer.ssl.truststore.location": writeFile(t, authority().PEM()),
			}
		}
	}
	for name, c := range map[string]struct {
		configure func(*testing.T, int, *splav.Config)
		forms     bool
	}{
		"one secret":              {bySecret(old, old+"\r\n", "\n"+old+"\n"), true},
		"a secret being replaced": {bySecret(old+"\n"+next, next+"\n"+old, next+"\n"+old), true},
		"another secret":          {bySecret(old, old, next), false},
		"no secret":               {bySecret(old, old, ""), false},
		"certificates":            {byCertificate(-1), true},
		"another authority":       {byCertificate(2), false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := simulate(t)
				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
				defer cancel()
				var starting sync.WaitGroup
				for i := range s.nodes {
					config := s.config(i)
					c.configure(t, i, &config)
					starting.Go(func() {
						node, err := splav.Start(ctx, config)
						if err == nil {
							t.Cleanup(func() { stop(t, node) })
						}
						if c.forms && err != nil || !c.forms && !errors.Is(err, context.DeadlineExceeded) {
							t.Errorf("node %d: got %v", i, err)
						}
					})
				}
				if starting.Wait(); c.forms && !t.Failed() {
					client := s.client(kgo.AllowAutoTopicCreation(), kgo.ProducerBatchCompression(kgo.NoCompression()))
					must(0, client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: make([]byte, 900_000)}).FirstErr())(t)
				}
			})
		})
	}
}

package splav_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"splav"
	"splav/disk/crashfs"
	"splav/internal/certs"
	"splav/internal/dial"
	"splav/replication/memnet"
)

const adminPassword = "correct horse, battery=staple"

var asAdmin = plain.Auth{User: "admin", Pass: adminPassword}.AsMechanism()

// secured is one node with SASL_SSL, on an in-memory network.
type secured struct {
	t         *testing.T
	network   *memnet.Network
	authority certs.Certificate
	issuer    certs.Issuer
	keystore  string
	logging   sync.Mutex
	log       bytes.Buffer
}

func (s *secured) Write(line []byte) (int, error) {
	s.logging.Lock()
	defer s.logging.Unlock()
	return s.log.Write(line)
}

func writeFile(t *testing.T, text string) string {
	name := filepath.Join(t.TempDir(), "file")
	must(0, os.WriteFile(name, []byte(text), 0o600))(t)
	return name
}

func withSecured(t *testing.T, settings map[string]string, test func(*testing.T, *secured)) {
	synctest.Test(t, func(t *testing.T) {
		s := &secured{t: t, network: memnet.New(), authority: certs.NewAuthority(), issuer: certs.NewIssuer()}
		s.keystore = writeFile(t, s.authority.Issue("node").Keystore())
		all := map[string]string{
			"ssl.keystore.location": s.keystore, "sasl.oauthbearer.jwks.endpoint.url": "file:" + writeFile(t, s.issuer.KeySet()),
			"sasl.oauthbearer.expected.issuer": certs.IssuerName, "sasl.oauthbearer.expected.audience": certs.Audience,
		}
		maps.Copy(all, settings)
		start(t, splav.Config{
			DataDir: "/data", FS: crashfs.New(crashfs.Plan{}), Settings: all, AdminPassword: adminPassword,
			Listen: "SASL_SSL://node:9092", Listener: must(s.network.Listen("node", "node:9092"))(t),
			Logger: slog.New(slog.NewTextHandler(s, &slog.HandlerOptions{Level: slog.LevelDebug})),
		})
		test(t, s)
	})
}

func (s *secured) open(ctx context.Context, from string) (*tls.Conn, error) {
	socket, err := s.network.Dialer(from)(ctx, "node:9092")
	config := s.authority.Client()
	config.ServerName = "localhost"
	return tls.Client(socket, config), err
}

func (s *secured) dial(from string) *tls.Conn {
	conn := must(s.open(s.t.Context(), from))(s.t)
	s.t.Cleanup(func() { conn.Close() })
	return conn
}

func (s *secured) logIn(from string, mechanism sasl.Mechanism) (net.Conn, error) {
	conn := s.dial(from)
	return conn, dial.LogIn(s.t.Context(), conn, mechanism)
}

func (s *secured) client(options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers("node:9092"), kgo.SASL(asAdmin),
		kgo.Dialer(func(ctx context.Context, _, _ string) (net.Conn, error) { return s.open(ctx, "client") }))...))(s.t)
	s.t.Cleanup(client.Close)
	return client
}

func isServed(conn net.Conn) bool {
	return dial.Exchange(conn, &kmsg.MetadataRequest{Version: 1}, &kmsg.MetadataResponse{Version: 1}) == nil
}

func TestEachMechanismAdmitsOnlyTheRightCredentials(t *testing.T) {
	withSecured(t, nil, func(t *testing.T, s *secured) {
		token, forged := s.issuer.Token("admin", time.Hour), certs.NewIssuer().Token("admin", time.Hour)
		for _, c := range []struct {
			user, password, token string
			want                  error
		}{
			{"admin", adminPassword, token, nil},
			{"admin", adminPassword + "!", forged, kerr.SaslAuthenticationFailed},
			{"nobody", adminPassword, token[:len(token)-4], kerr.SaslAuthenticationFailed},
		} {
			for _, mechanism := range []sasl.Mechanism{
				plain.Auth{User: c.user, Pass: c.password}.AsMechanism(),
				scram.Auth{User: c.user, Pass: c.password}.AsSha256Mechanism(),
				scram.Auth{User: c.user, Pass: c.password}.AsSha512Mechanism(),
				oauth.Auth{Token: c.token, Extensions: map[string]string{"trace": "1"}}.AsMechanism(),
			} {
				time.Sleep(time.Second) // so that each refusal is logged
				conn, err := s.logIn("client", mechanism)
				if served := isServed(conn); !errors.Is(err, c.want) || served != (c.want == nil) {
					t.Errorf("%s as %s: got %v and served %t, want %v", mechanism.Name(), c.user, err, served, c.want)
				}
			}
		}
		synctest.Wait()
		if log := s.log.String(); !strings.Contains(log, "password is wrong") || strings.Contains(log, "horse") || strings.Contains(log, token[:40]) {
			t.Errorf("the log must have the refusals and no secret:\n%s", log)
		}
	})
}

func TestAMechanismThatIsOffIsRefused(t *testing.T) {
	withSecured(t, map[string]string{"listener.name.sasl_ssl.sasl.enabled.mechanisms": "SCRAM-SHA-512"}, func(t *testing.T, s *secured) {
		if conn, err := s.logIn("client", asAdmin); !errors.Is(err, kerr.UnsupportedSaslMechanism) || isServed(conn) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestHandshakeVersion0IsFollowedByBareFrames(t *testing.T) {
	withSecured(t, nil, func(t *testing.T, s *secured) {
		conn := s.dial("client")
		must(0, dial.Exchange(conn, &kmsg.SASLHandshakeRequest{Mechanism: "SCRAM-SHA-256"}, new(kmsg.SASLHandshakeResponse)))(t)
		session, message, err := scram.Auth{User: "admin", Pass: adminPassword}.AsSha256Mechanism().Authenticate(t.Context(), "")
		for done := false; !done && err == nil; {
			must(conn.Write(kbin.AppendBytes(nil, message)))(t)
			var size uint32
			must(0, binary.Read(conn, binary.BigEndian, &size))(t)
			done, message, err = session.Challenge(must(io.ReadAll(io.LimitReader(conn, int64(size))))(t))
		}
		if err != nil || !isServed(conn) {
			t.Fatalf("not served after the login: %v", err)
		}
	})
}

func TestAStrangerGetsLittleTimeAndRoom(t *testing.T) {
	withSecured(t, map[string]string{"max.connections.per.ip": "2"}, func(t *testing.T, s *secured) {
		if isServed(s.dial("a")) {
			t.Error("Metadata was served before a login")
		}
		for want, first := range map[time.Duration][]byte{10 * time.Second: nil, 0: kbin.AppendInt32(nil, 70_000)} {
			conn, began := s.dial("b"), time.Now()
			must(0, dial.Exchange(conn, new(kmsg.ApiVersionsRequest), new(kmsg.ApiVersionsResponse)))(t)
			must(conn.Write(first))(t)
			if _, err := conn.Read(make([]byte, 1)); err == nil || time.Since(began).Round(time.Second) != want {
				t.Errorf("after %v got %v, want it closed after %v", time.Since(began), err, want)
			}
		}
		must(s.logIn("c", asAdmin))(t)
		must(s.logIn("c", asAdmin))(t)
		if _, err := s.logIn("c", asAdmin); err == nil {
			t.Error("a third connection from one address was admitted")
		}
		must(s.logIn("d", asAdmin))(t)
	})
}

func TestASessionEndsUnlessItIsRenewed(t *testing.T) {
	withSecured(t, map[string]string{"connections.max.reauth.ms": "60000"}, func(t *testing.T, s *secured) {
		bearer := func(user string) sasl.Mechanism {
			return oauth.Auth{Token: s.issuer.Token(user, 30*time.Second)}.AsMechanism()
		}
		renewed, lapsed, shortToken := must(s.logIn("c", asAdmin))(t), must(s.logIn("c", asAdmin))(t), must(s.logIn("c", bearer("ann")))(t)
		if err := dial.LogIn(t.Context(), must(s.logIn("c", bearer("ann")))(t), bearer("admin")); !errors.Is(err, kerr.SaslAuthenticationFailed) {
			t.Errorf("changing the user of a connection: got %v", err)
		}
		time.Sleep(45 * time.Second)
		if isServed(shortToken) || !isServed(lapsed) {
			t.Error("after 45 s, only the token's session should have ended")
		}
		must(0, dial.LogIn(t.Context(), renewed, asAdmin))(t)
		time.Sleep(45 * time.Second)
		if !isServed(renewed) || isServed(lapsed) {
			t.Error("after 90 s, only the renewed session should be left")
		}
	})
}

type disconnects struct{ sync.Map }

func (d *disconnects) OnBrokerDisconnect(broker kgo.BrokerMetadata, _ net.Conn) {
	d.Store(broker.NodeID, true)
}

func TestAClientRenewsItsSessionBetweenLargeBatches(t *testing.T) {
	withSecured(t, map[string]string{"connections.max.reauth.ms": "5000"}, func(t *testing.T, s *secured) {
		var dropped disconnects
		client := s.client(kgo.AllowAutoTopicCreation(), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ConsumeTopics("t"), kgo.WithHooks(&dropped), kgo.FetchMaxWait(time.Second))
		for i := range 10 {
			value := bytes.Repeat([]byte{byte(i), 1, 2}, 200_000)
			must(0, client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: value}).FirstErr())(t)
			if got := client.PollFetches(t.Context()).Records(); len(got) != 1 || !bytes.Equal(got[0].Value, value) {
				t.Fatalf("record %d did not come back whole", i)
			}
			time.Sleep(2 * time.Second)
		}
		if _, was := dropped.Load(int32(0)); was {
			t.Error("a connection was dropped")
		}
	})
}

func TestGuessesAreSlowedAndTheRightfulUserIsNot(t *testing.T) {
	withSecured(t, nil, func(t *testing.T, s *secured) {
		must(s.logIn("shared", asAdmin))(t)
		var guessing sync.WaitGroup
		outcomes := make([]error, 100)
		for i := range outcomes {
			guessing.Go(func() {
				_, outcomes[i] = s.logIn("shared", scram.Auth{User: "root", Pass: "guess"}.AsSha256Mechanism())
			})
		}
		time.Sleep(time.Second / 2)
		began := time.Now()
		must(s.logIn("shared", asAdmin))(t)
		must(s.logIn("elsewhere", asAdmin))(t)
		if waited := time.Since(began); waited > time.Second/10 {
			t.Errorf("the rightful user waited %v", waited)
		}
		guessing.Wait()
		checked := 0
		for _, err := range outcomes {
			if errors.Is(err, kerr.SaslAuthenticationFailed) {
				checked++
			}
		}
		if checked < 4 || checked > 24 {
			t.Errorf("%d guesses were checked in 5 s, want 4 a second", checked)
		}
	})
}

func TestAChangedPasswordIsNotRemembered(t *testing.T) {
	withSecured(t, nil, func(t *testing.T, s *secured) {
		must(s.logIn("c", asAdmin))(t)
		altered := must(kadm.NewClient(s.client()).AlterUserSCRAMs(t.Context(), nil,
			[]kadm.UpsertSCRAM{{User: "admin", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "new"}}))(t)
		must(0, altered.Error())(t)
		if _, err := s.logIn("c", asAdmin); !errors.Is(err, kerr.SaslAuthenticationFailed) {
			t.Errorf("the old password: got %v", err)
		}
		must(s.logIn("c", plain.Auth{User: "admin", Pass: "new"}.AsMechanism()))(t)
	})
}

func TestCertificatesAreReloaded(t *testing.T) {
	withSecured(t, nil, func(t *testing.T, s *secured) {
		for _, text := range []string{s.authority.Issue("renewed").Keystore(), "-----BEGIN half written"} {
			must(0, os.WriteFile(s.keystore, []byte(text), 0o600))(t)
			time.Sleep(time.Second)
			conn := s.dial("client")
			must(0, conn.Handshake())(t)
			if got := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; got != "renewed" {
				t.Errorf("the node shows %q", got)
			}
		}
	})
}

type throttles struct{ sync.Map }

func (t *throttles) OnBrokerThrottle(kgo.BrokerMetadata, time.Duration, bool) { t.Store(0, true) }

func TestQuotasHoldClientsToTheirRates(t *testing.T) {
	withSecured(t, nil, func(t *testing.T, s *secured) {
		const rate, records = 10_000, 60
		results := must(kadm.NewClient(s.client()).AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
			Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new("admin")}, {Type: "client-id", Name: new("slow")}},
			Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: rate}, {Key: "consumer_byte_rate", Value: rate}},
		}}))(t)
		must(0, results[0].Err)(t)
		for id, want := range map[string]time.Duration{"slow": (records - 10) * time.Second, "other": 0} {
			var told throttles
			timed := func(what string, work func()) {
				told.Clear()
				began := time.Now()
				work()
				_, throttled := told.Load(0)
				if took := time.Since(began); (took-want).Abs() > 4*time.Second || throttled != (want > 0) {
					t.Errorf("%s took %v to %s, and was told to pause: %t; want about %v", id, took, what, throttled, want)
				}
			}
			client := s.client(kgo.ClientID(id), kgo.WithHooks(&told), kgo.AllowAutoTopicCreation(), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))
			timed("produce", func() {
				for range records {
					must(0, client.ProduceSync(t.Context(), &kgo.Record{Topic: id, Value: make([]byte, rate)}).FirstErr())(t)
				}
			})
			timed("fetch", func() {
				client := s.client(kgo.ClientID(id), kgo.WithHooks(&told), kgo.ConsumeTopics(id))
				for read := 0; read < records; {
					read += client.PollFetches(t.Context()).NumRecords()
				}
			})
		}
	})
}

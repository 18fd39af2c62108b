package security

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"splav/bench/launch"
	"splav/internal/dial"
)

func output(t *testing.T, cmd *exec.Cmd, input string) string {
	t.Helper()
	var problems strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &problems
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%.6000s\n%.6000s", cmd.Args[0], err, out, &problems)
	}
	return string(out)
}

func TestJava(t *testing.T) {
	n := startNode(t)
	args, want := []string{n.tokenURL}, ""
	for _, w := range append(ways(everyMechanism...), way{"BRIEF", "SCRAM-SHA-512"}) {
		args, want = append(args, n.javaProperties(t, w)), want+fmt.Sprintln("read back", w)
	}
	cmd, err := launch.KafkaTool(bounded(t), "testdata/Login.java", args...)
	check(t, err)
	if got := output(t, cmd, ""); got != want+"logged in again\n" {
		t.Errorf("got:\n%s", got)
	}
}

// TestKcat leaves out OAUTHBEARER, for which Debian's kcat can make only unsigned tokens.
func TestKcat(t *testing.T) {
	n := startNode(t)
	for _, w := range ways("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512") {
		t.Run(w.String(), func(t *testing.T) {
			kcat := func(password string, args ...string) *exec.Cmd {
				config := fmt.Sprintf("security.protocol=%s\nssl.ca.location=%s\n", w.listener, n.ca)
				if w.mechanism == "" {
					config += fmt.Sprintf("ssl.certificate.location=%[1]s\nssl.key.location=%[1]s\n", n.clientKeystore)
				} else {
					config += fmt.Sprintf("sasl.mechanism=%s\nsasl.username=%s\nsasl.password=%s\n", w.mechanism, user, password)
				}
				return exec.CommandContext(bounded(t), "kcat", append([]string{"-F", writeFile(t, config), "-b", n.Addresses()[w.listener], "-t", w.String()}, args...)...)
			}
			record := strings.Repeat("large ", 100_000) + "\n"
			output(t, kcat(password, "-P"), record)
			if got := output(t, kcat(password, "-C", "-c1"), ""); got != record {
				t.Errorf("read back %d bytes of %d", len(got), len(record))
			}
			if w == (way{"SASL_SSL", "SCRAM-SHA-256"}) {
				if said, err := kcat("wrong", "-L").CombinedOutput(); err == nil || !strings.Contains(string(said), "password is wrong") {
					t.Errorf("with a wrong password: %v\n%s", err, said)
				}
			}
		})
	}
}

func TestFranzGo(t *testing.T) {
	n := startNode(t)
	mechanisms := map[string]sasl.Mechanism{
		"PLAIN":         plain.Auth{User: user, Pass: password}.AsMechanism(),
		"SCRAM-SHA-256": scram.Auth{User: user, Pass: password}.AsSha256Mechanism(),
		"SCRAM-SHA-512": scram.Auth{User: user, Pass: password}.AsSha512Mechanism(),
		"OAUTHBEARER":   oauth.Auth{Token: n.issuer.Token(user, time.Hour)}.AsMechanism(),
	}
	for _, w := range ways(everyMechanism...) {
		t.Run(w.String(), func(t *testing.T) {
			access := dial.Access{SASL: mechanisms[w.mechanism]}
			if w.listener != "SASL_PLAINTEXT" {
				access.TLS = n.authority.Client(n.authority.Issue(user))
			}
			client, err := kgo.NewClient(append(access.Options(), kgo.SeedBrokers(n.Addresses()[w.listener]), kgo.MetadataMinAge(100*time.Millisecond),
				kgo.AllowAutoTopicCreation(), kgo.ConsumerGroup(w.String()), kgo.ConsumeTopics(w.String()))...)
			check(t, err)
			defer client.Close()
			check(t, client.ProduceSync(bounded(t), &kgo.Record{Topic: w.String(), Value: []byte("hello")}).FirstErr())
			if fetches := client.PollFetches(bounded(t)); fetches.NumRecords() != 1 || string(fetches.Records()[0].Value) != "hello" {
				t.Errorf("read back %v: %v", fetches.Records(), fetches.Err())
			}
		})
	}
}

// TestFranzGosOwnTests leaves out its TestOAuthAuth, which wants an unsigned token accepted.
func TestFranzGosOwnTests(t *testing.T) {
	n := startNode(t)
	for bits, names := range map[int][]string{
		256: {"TestSCRAMAuth", "TestSCRAMAuthBadCredentials", "TestGroupETL", "TestTxnEtl"},
		512: {"TestSCRAMAuth"},
	} {
		suite := exec.CommandContext(bounded(t), "go", "test", "-v", "-count=1", "-vet=off", "-parallel=8",
			"-run=^("+strings.Join(names, "|")+")$", "github.com/twmb/franz-go/pkg/kgo")
		suite.Env = append(os.Environ(), "KGO_TEST_RF=1", "KGO_TEST_RECORDS=5000", "KGO_LOG_LEVEL=none",
			"KGO_SEEDS="+n.Addresses()["SSL"], fmt.Sprintf("KGO_TEST_TLS=ca:%s,cert:%[2]s,key:%[2]s", n.ca, n.clientKeystore),
			"KGO_TEST_SCRAM_SEEDS="+n.Addresses()["SASL_PLAINTEXT"], fmt.Sprintf("KGO_TEST_SCRAM=%s:%s:%d", user, password, bits))
		report := output(t, suite, "")
		for _, name := range names {
			if !strings.Contains(report, "--- PASS: "+name+" ") {
				t.Errorf("%s did not run", name)
			}
		}
	}
}

func TestTheCommandsTakeTheJavaClientsProperties(t *testing.T) {
	n := startNode(t)
	binary, err := launch.BuildSplav(bounded(t), t.TempDir())
	check(t, err)
	splav := func(args ...string) *exec.Cmd { return exec.CommandContext(bounded(t), binary, args...) }
	for _, w := range ways(everyMechanism...) {
		// The address is given so that no fault could send the command to the default one.
		config := []string{"--client-config", n.javaProperties(t, w), "--brokers", n.Addresses()[w.listener]}
		output(t, splav(append(config, "topic", "create", w.String())...), "")
		output(t, splav(append(config, "produce", w.String())...), "hello\n")
		if got := output(t, splav(append(config, "consume", w.String(), "--to-end")...), ""); got != "hello\n" {
			t.Errorf("%s: read back %q", w, got)
		}
		if w.listener == "SASL_SSL" { // which HTTP follows
			output(t, splav(append(config, "schema", "list")...), "")
		}
	}
	address := n.Addresses()["SASL_SSL"]
	login := []string{"--brokers", address, "--tls-ca", n.ca, "--sasl-user", user, "--sasl-password-file", writeFile(t, password+"\r\n")}
	if got := output(t, splav(append(login, "bench", "replay", "--log-mb", "2")...), ""); !strings.Contains(got, "MB/s") {
		t.Errorf("the benchmark printed:\n%s", got)
	}
	for advice, flags := range map[string][]string{
		"differ on TLS or SASL": {"--tls-ca", n.ca},
		"see --tls":             nil,
		"with --tls-ca":         {"--tls"},
		"Check --sasl-user":     {"--tls-ca", n.ca, "--sasl-token-file", writeFile(t, "stale")},
	} {
		if said, err := splav(append([]string{"topic", "list", "--brokers", address}, flags...)...).CombinedOutput(); err == nil || !strings.Contains(string(said), advice) {
			t.Errorf("%v: want %q, got %v and:\n%s", flags, advice, err, said)
		}
	}
}

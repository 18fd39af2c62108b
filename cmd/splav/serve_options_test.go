package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"splav"
)

// configured is what serve makes of a file and flags, and what it logs meanwhile.
func configured(t *testing.T, text string, flags ...string) (splav.Config, string, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "server.properties")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd, logged := new(cobra.Command), new(strings.Builder)
	cmd.SetErr(logged)
	given := addNodeFlags(cmd)
	addNodeOptions(cmd)
	if err := cmp.Or(cmd.ParseFlags(append(flags, "--config", file)), applyEnvironment(cmd.Flags())); err != nil {
		t.Fatal(err)
	}
	config, err := configure(cmd, given)
	return config, logged.String(), err
}

func TestOptionsComeFromFlagsThenVariablesThenTheFile(t *testing.T) {
	t.Setenv("SPLAV_NODE_ID", "2")
	t.Setenv("SPLAV_HTTP_HOSTS", "variable")
	t.Setenv("SPLAV_NUM_PARTITIONS", "5")
	t.Setenv("SPLAV_CHECKPOINT_MS", "6")
	c, _, err := configured(t, "broker.id=1\nsplav.http.hosts=file\nlog.dirs = /data \nnum.partitions=4\nsplav.allow.anonymous=TRUE", "--node-id=3")
	got := fmt.Sprintln(c.NodeID, c.HTTPHosts, c.DataDir, c.AllowAnonymous, c.Settings, err)
	if want := "3 [variable] /data true map[num.partitions:5 splav.checkpoint.ms:6] <nil>\n"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestHTTPDefaultsNeverCollide(t *testing.T) {
	for flag, want := range map[string]string{
		"--node-id=1":                            "127.0.0.1:8081",
		"--listen=127.0.0.1:9093":                "127.0.0.1:0",
		"--listen=PLAINTEXT://[::1]:9092":        "[::1]:0",
		"--set=listeners=PLAINTEXT://10.0.0.1:1": "10.0.0.1:0",
		"--http-listen=off":                      "",
	} {
		if c, _, err := configured(t, "", flag); err != nil || c.HTTPListen != want {
			t.Errorf("%s: got %q, %v", flag, c.HTTPListen, err)
		}
	}
}

const kafkaFile = `process.roles=broker,controller
node.id=7
controller.quorum.bootstrap.servers=localhost:9093
listeners=PLAINTEXT://localhost:9092,CONTROLLER://:9093
advertised.listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093
inter.broker.listener.name=PLAINTEXT
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL
num.network.threads=3
share.coordinator.state.topic.min.isr=1
transaction.state.log.min.isr=1
log.retention.hours=24
`

func TestAKafkaFileLoadsWithOneLineOnWhatDoesNotApply(t *testing.T) {
	c, logged, err := configured(t, kafkaFile, "--log-format=json")
	if err != nil || c.NodeID != 7 || c.Settings["listeners"] != "PLAINTEXT://localhost:9092" || c.Settings["log.retention.hours"] != "24" {
		t.Fatalf("got %+v, %v", c, err)
	}
	const dropped = `"settings":"controller.listener.names,controller.quorum.bootstrap.servers,inter.broker.listener.name,process.roles,share.coordinator.state.topic.min.isr"`
	if strings.Count(logged, "\n") != 1 || !strings.Contains(logged, dropped) {
		t.Errorf("logged %s", logged)
	}
}

func TestAKafkaFileIsRefusedIfTheNodeWouldBeLessThanItAsks(t *testing.T) {
	kafkaData := t.TempDir()
	if err := os.WriteFile(filepath.Join(kafkaData, "meta.properties"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for lines, want := range map[string]string{
		"log.dris=/data":                                    "nearest known name is log.dirs",
		"ssl.keystore.locaton=/key":                         "nearest known name is ssl.keystore.location",
		"ssl.cipher.suites=TLS_AES_256":                     "about security",
		"principal.builder.class=a.B":                       "about security",
		"create.topic.policy.class.name=a.B":                "about security",
		"ssl.keystore.password=hunter2":                     "PEM",
		"authorizer.class.name=a.B":                         "runs no Java",
		"process.roles=controller":                          "a controller's",
		"process.roles=broker":                              "--peers",
		"controller.quorum.voters=1@a:1,2@b:1":              "--peers",
		"log.dirs=/a,/b":                                    "several directories",
		"log.dirs=" + kafkaData:                             "Apache Kafka's data",
		"log.dirs=/d\xe4ta":                                 "not UTF-8",
		"node.id=seven":                                     `"seven" for node.id`,
		"broker.id=8":                                       "node.id and broker.id",
		"log.dirs=/data # the big disk":                     "comment",
		`log.dirs="/data"`:                                  "quotes",
		"inter.broker.listener.name=SSL\nsplav.peers=7=a:1": "--cluster-secret-file",
		"authorizer.class.name=kafka.security.authorizer.AclAuthorizer": "once a listener authenticates",
	} {
		if _, _, err := configured(t, kafkaFile+lines); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", lines, err, want)
		}
	}
}

func TestConfigurationPageListsTheOptions(t *testing.T) {
	const page, begin, end = "../../docs/configuration.md", "<!-- Generated: go test ./cmd/splav -update -->\n", "\n<!-- The rest is generated"
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	before, _, _ := strings.Cut(string(text), begin)
	_, after, _ := strings.Cut(string(text), end)
	want, flags := before+begin+"\n| Flag | Variable | In the file | Default | Meaning |\n|---|---|---|---|---|\n", newServeCommand().Flags()
	for _, o := range nodeOptions {
		keys := ""
		if len(o.keys) > 0 {
			keys = "`" + strings.Join(o.keys, "`, `") + "`"
		}
		want += fmt.Sprintf("| `--%s` | `%s` | %s | %s | %s |\n", o.flag, variableFor(flags.Lookup(o.flag)), keys, o.initial, strings.ReplaceAll(o.help, "`", ""))
	}
	if want += end + after; *update {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(text) != want {
		t.Fatalf("%s is out of date; run go test ./cmd/splav -update", page)
	}
}

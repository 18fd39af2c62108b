// Package access tries every API and HTTP route as users who may and may not.
// With -kafka, the same requests and the same expected codes go to Apache Kafka:
//
//	go test ./access
//	go test ./access -kafka
package access

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/magiconair/properties"

	"splav"
	"splav/bench/launch"
	"splav/test/target"
)

const (
	patience = 3 * time.Minute
	password = "the password of every user here"

	admin = "admin"
	// allowed gets the ACLs that a test is about, and stranger has some on other names.
	allowed  = "allowed"
	stranger = "stranger"
	// anonymous connects to the listener that has no authentication.
	anonymous = ""
)

func TestMain(m *testing.M) { os.Exit(target.Run(m)) }

// server is one node with two listeners.
type server struct {
	secured, open string
	node          *splav.Node // nil for Kafka
}

func startServer(t *testing.T) *server {
	s := &server{secured: freeAddress(t), open: freeAddress(t)}
	settings := map[string]string{
		"listeners":                            "SECURED://" + s.secured + ",OPEN://" + s.open,
		"listener.security.protocol.map":       "SECURED:SASL_PLAINTEXT,OPEN:PLAINTEXT",
		"sasl.enabled.mechanisms":              "PLAIN,SCRAM-SHA-256",
		"auto.create.topics.enable":            "true",
		"group.initial.rebalance.delay.ms":     "0",
		"offsets.topic.num.partitions":         "1",
		"transaction.state.log.num.partitions": "1",
	}
	if target.IsKafka() {
		s.startKafka(t, settings)
	} else {
		var err error
		s.node, err = splav.Start(t.Context(), splav.Config{
			NodeID: 1, DataDir: t.TempDir(), HTTPListen: "127.0.0.1:0", AdminPassword: password,
			Settings: settings, Logger: slog.New(slog.DiscardHandler),
		})
		check(t, err)
		t.Cleanup(func() { check(t, s.node.Close()) })
	}
	s.populate(t)
	return s
}

// startKafka has Kafka log in to itself as the admin, so that the anonymous user has no rights.
func (s *server) startKafka(t *testing.T, settings map[string]string) {
	dir, controller := t.TempDir(), freeAddress(t)
	login := fmt.Sprintf(`org.apache.kafka.common.security.plain.PlainLoginModule required username=%q password=%[2]q user_%[1]s=%[2]q;`, admin, password)
	maps.Copy(settings, map[string]string{
		"process.roles": "broker,controller", "node.id": "1", "log.dirs": filepath.Join(dir, "data"),
		"advertised.listeners":           settings["listeners"],
		"listeners":                      settings["listeners"] + ",CONTROLLER://" + controller,
		"listener.security.protocol.map": settings["listener.security.protocol.map"] + ",CONTROLLER:SASL_PLAINTEXT",
		"controller.listener.names":      "CONTROLLER", "controller.quorum.voters": "1@" + controller,
		"inter.broker.listener.name": "SECURED", "sasl.mechanism.inter.broker.protocol": "PLAIN", "sasl.mechanism.controller.protocol": "PLAIN",

		"listener.name.secured.plain.sasl.jaas.config":         login,
		"listener.name.secured.scram-sha-256.sasl.jaas.config": "org.apache.kafka.common.security.scram.ScramLoginModule required;",
		"listener.name.controller.plain.sasl.jaas.config":      login,
		"listener.name.controller.sasl.enabled.mechanisms":     "PLAIN",

		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:" + admin,

		"offsets.topic.replication.factor": "1", "transaction.state.log.replication.factor": "1", "transaction.state.log.min.isr": "1",
		"share.coordinator.state.topic.replication.factor": "1", "share.coordinator.state.topic.min.isr": "1",
		"share.coordinator.state.topic.num.partitions": "1",
	})
	file := filepath.Join(dir, "server.properties")
	check(t, os.WriteFile(file, []byte(properties.LoadMap(settings).String()), 0o600))
	format, err := launch.KafkaTool(t.Context(), "kafka.tools.StorageTool", "format", "--cluster-id=c3BsYXYtYWNjZXNzLXRlcw", "--config", file)
	check(t, err)
	if output, err := format.CombinedOutput(); err != nil {
		t.Fatalf("formatting Kafka's storage: %v\n%s", err, output)
	}
	kafka, err := launch.KafkaTool(t.Context(), "kafka.Kafka", file)
	check(t, err)
	check(t, kafka.Start())
	t.Cleanup(func() { _ = kafka.Wait() }) // the test's context has killed it
	eventually(t, "Kafka listens", func() bool {
		socket, err := net.Dial("tcp", s.secured)
		return err == nil && socket.Close() == nil
	})
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for !holds() {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			t.Fatalf("never happened: %s", what)
		}
	}
}

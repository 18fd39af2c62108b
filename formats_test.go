package splav_test

import (
	"archive/zip"
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"splav"
)

var writeFixture = flag.String("write-fixture", "", "write testdata/formats/`NAME`.zip; never replace one that a release has made")

// A fixture is the data directory of a node that was killed. Part of what it
// holds is in a checkpoint, and part only in the write-ahead log.
type fixture struct {
	*testing.T
	node  *splav.Node
	admin *kadm.Client
}

const (
	fixturePassword = "password of the fixture"
	// These fill more than one segment.
	rolledRecords, rolledBytes = 12, 100_000
)

func openFixture(t *testing.T, dir, adminPassword string) *fixture {
	config := single(t)
	config.DataDir, config.HTTPListen, config.AdminPassword = dir, "127.0.0.1:0", adminPassword
	config.Settings = map[string]string{
		"listeners": "SASL_PLAINTEXT://127.0.0.1:0", "super.users": "User:admin", "splav.checkpoint.ms": "3600000",
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1",
		// The fixture grows old.
		"log.retention.ms": "-1", "offsets.retention.minutes": "100000000",
	}
	f := &fixture{T: t, node: start(t, config)}
	f.admin = kadm.NewClient(f.client("admin"))
	return f
}

func (f *fixture) client(user string, options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(f.node.Address()), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.SASL(scram.Auth{User: user, Pass: fixturePassword}.AsSha256Mechanism()), kgo.DefaultProduceTopic("orders"))...))(f.T)
	f.Cleanup(client.Close)
	return client
}

func (f *fixture) produce(client *kgo.Client, value string) {
	must(client.ProduceSync(f.Context(), &kgo.Record{
		Key: []byte("key"), Value: []byte(value), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}}, Timestamp: time.UnixMilli(1_700_000_000_000),
	}).First())(f.T)
}

func (f *fixture) transact(id, value string, timeout time.Duration) *kgo.Client {
	client := f.client("admin", kgo.TransactionalID(id), kgo.TransactionTimeout(timeout))
	must(0, client.BeginTransaction())(f.T)
	f.produce(client, value)
	return client
}

func (f *fixture) commit(group string, at int64) {
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: "orders", At: at, LeaderEpoch: -1, Metadata: "note"})
	must(0, f.admin.CommitAllOffsets(f.Context(), group, offsets))(f.T)
}

func makeFixture(t *testing.T, name string) {
	ctx, dir := t.Context(), t.TempDir()
	f := openFixture(t, dir, fixturePassword)
	must(f.admin.CreateTopic(ctx, 1, 1, map[string]*string{"max.message.bytes": new("123456")}, "orders"))(t)
	must(f.admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: "reader", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: fixturePassword}}))(t)
	must(f.admin.CreateACLs(ctx, kadm.NewACLs().Allow("User:reader").Topics("orders").Operations(kadm.OpRead).ResourcePatternType(kadm.ACLPatternLiteral)))(t)
	f.produce(f.client("admin"), "checkpointed")
	must(0, f.transact("aborts", "aborted", time.Minute).EndTransaction(ctx, kgo.TryAbort))(t)
	must(0, f.transact("commits", "committed", time.Minute).EndTransaction(ctx, kgo.TryCommit))(t)
	f.commit("early", 1)
	must(f.admin.CreateTopic(ctx, 1, 1, map[string]*string{"segment.bytes": new("1048576")}, "rolled"))(t)
	bulk := f.client("admin", kgo.ProducerBatchCompression(kgo.NoCompression()))
	for i := range int64(rolledRecords) {
		must(bulk.ProduceSync(ctx, &kgo.Record{Topic: "rolled", Value: make([]byte, rolledBytes), Timestamp: time.UnixMilli(1000 + i)}).First())(t)
	}
	f.registerSchema()
	f.fillQueue("early-jobs")
	stop(t, f.node)

	f = openFixture(t, dir, "")
	f.commit("late", 4)
	f.fillQueue("late-jobs")
	f.transact("hangs", "left open", 3*time.Second)
	f.produce(f.client("admin"), "logged")

	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	must(0, writer.AddFS(os.DirFS(dir)))(t)
	must(0, writer.Close())(t)
	must(0, os.WriteFile(filepath.Join("testdata", "formats", name+".zip"), archive.Bytes(), 0o644))(t)
}

func TestDataOfEveryFormatStillOpens(t *testing.T) {
	if *writeFixture != "" {
		t.Run("write", func(t *testing.T) { makeFixture(t, *writeFixture) })
	}
	names := must(filepath.Glob("testdata/formats/*.zip"))(t)
	if len(names) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			archive, dir := must(zip.OpenReader(name))(t), t.TempDir()
			defer archive.Close()
			must(0, os.CopyFS(dir, archive))(t)
			f := openFixture(t, dir, "")
			f.checkRecords()
			f.checkSegments()
			f.checkSchema()
			f.checkQueue("early-jobs")
			f.checkQueue("late-jobs")
			f.checkOffsetsAndConfigs()
		})
	}
}

// checkRecords reads as the stored user, under the stored ACL, and past the open
// transaction, which the node has to remember and abort.
func (f *fixture) checkRecords() {
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	f.produce(f.client("admin"), "new")
	reader := f.client("reader", kgo.ConsumeTopics("orders"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	var got []string
	for len(got) < 4 {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			f.Fatalf("after %q: %v", got, err)
		}
		for _, r := range fetches.Records() {
			got = append(got, string(r.Value))
			if rest := fmt.Sprintf("%s %s %d", r.Key, r.Headers, r.Timestamp.Unix()); rest != "key [{h v}] 1700000000" {
				f.Errorf("%s has %s", r.Value, rest)
			}
		}
	}
	if diff := cmp.Diff([]string{"checkpointed", "committed", "logged", "new"}, got); diff != "" {
		f.Error(diff)
	}
	if err := reader.ProduceSync(ctx, kgo.StringRecord("forbidden")).FirstErr(); err == nil || !strings.Contains(err.Error(), "AUTHORIZATION_FAILED") {
		f.Errorf("the reader's write gave %v", err)
	}
}

func (f *fixture) checkSegments() {
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	reader := f.client("admin", kgo.ConsumeTopics("rolled"), kgo.ConsumeStartOffset(kgo.NewOffset().AfterMilli(1005)))
	for next := int64(5); next < rolledRecords; {
		fetches := reader.PollFetches(ctx)
		must(0, fetches.Err())(f.T)
		for _, r := range fetches.Records() {
			if r.Offset != next || len(r.Value) != rolledBytes {
				f.Fatalf("read %d bytes at %d, want offset %d", len(r.Value), r.Offset, next)
			}
			next++
		}
	}
}

func (f *fixture) checkOffsetsAndConfigs() {
	for group, want := range map[string]int64{"early": 1, "late": 4} {
		if got, _ := must(f.admin.FetchOffsets(f.Context(), group))(f.T).Lookup("orders", 0); got.At != want || got.Metadata != "note" {
			f.Errorf("group %s is at %+v", group, got)
		}
	}
	configs := map[string]string{}
	for _, config := range must(f.admin.DescribeTopicConfigs(f.Context(), "orders"))(f.T)[0].Configs {
		configs[config.Key] = config.MaybeValue()
	}
	if got := configs["max.message.bytes"]; got != "123456" {
		f.Errorf("max.message.bytes is %q", got)
	}
}

package ecosystem

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"splav/bench/launch"
	"splav/test/target"
)

// fromManual returns the first block of code under a heading of the page on migrating.
func (s *scene) fromManual(heading string) string {
	s.Helper()
	page := must(os.ReadFile("../../docs/migrating.md"))(s.T)
	block := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```\\w+\n(.*?)```").FindSubmatch(page)
	if block == nil {
		s.Fatalf("the page has no code under %q", heading)
	}
	return string(block[1])
}

func (s *scene) bash(script string) *exec.Cmd {
	cmd := exec.CommandContext(s.ctx, "bash", "-c", script)
	cmd.Dir = s.TempDir()
	cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(target.Binary(s.T))+string(os.PathListSeparator)+os.Getenv("PATH"))
	return cmd
}

func TestMirrorMakerMovesConsumersWithoutAGap(t *testing.T) {
	s := newScene(t)
	old := must(launch.Kafka(s.ctx, launch.Options{Dir: t.TempDir(), LightJVM: true, Settings: map[string]string{
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1", "group.initial.rebalance.delay.ms": "0",
	}}))(t)
	t.Cleanup(old.Close)
	kafka := s.connect(old.Brokers())
	t.Setenv("KAFKA", kafka.bootstrap())
	t.Setenv("SPLAV", s.bootstrap())
	kafka.createTopics(partitions, map[string]*string{"retention.ms": new("86400000")}, "orders")
	kafka.createTopics(1, nil, "_schemas")

	// The aborted records and the markers make every offset differ between the clusters.
	orders := numbered("order-%03d", 0, 400)
	kafka.transact(numbered("aborted-%d", 0, 50), kgo.TryAbort)
	kafka.transact(orders[:200], kgo.TryCommit)
	kafka.consume("audit", 200)
	s.kafkaDaemon("org.apache.kafka.connect.mirror.MirrorMaker", s.fromManual("Mirror topics and offsets"))
	kafka.produce(keyed(orders[200:300])...)
	original := kafka.consume("billing", 300)

	cutOver := s.fromManual("Cut over")
	s.eventually("the page's check allows the cut-over", func() error { return attempt(s.bash(cutOver)) })
	s.same("the mirrored records", described(original), described(s.read("orders").atLeast(300)))
	s.produce(keyed(orders[300:])...)
	s.same("what the group with no lag read in splav", orders[300:], slices.Sorted(slices.Values(values(s.consume("billing", 100)))))

	// MirrorMaker may leave out some of a lagging group's partitions. Those start at the earliest offset.
	s.eventually("the lagging group has an offset", func() error {
		carried, err := s.admin.FetchOffsets(s.ctx, "audit")
		if err == nil && len(carried["orders"]) == 0 {
			return errors.New("it has none")
		}
		return err
	})
	audited := values(s.read("orders", kgo.ConsumerGroup("audit")).until("the orders since the cut-over", func(records []*kgo.Record) bool {
		read := values(records)
		return !slices.ContainsFunc(orders[300:], func(order string) bool { return !slices.Contains(read, order) })
	}))
	for _, order := range orders[200:] {
		if !slices.Contains(audited, order) {
			t.Errorf("the lagging group skipped %s", order)
		}
	}
	if len(audited) >= len(orders) {
		t.Error("the lagging group started over")
	}

	config := must(must(s.admin.DescribeTopicConfigs(s.ctx, "orders"))(t).On("orders", nil))(t)
	if !slices.ContainsFunc(config.Configs, func(c kadm.Config) bool { return c.Key == "retention.ms" && c.MaybeValue() == "86400000" }) {
		t.Error("the topic's retention.ms was not copied")
	}
	s.same("Kafka's topics", []string{"_schemas", "orders"}, must(kafka.admin.ListTopics(s.ctx))(t).Names())
}

func keyed(orders []string) (records []*kgo.Record) {
	for _, order := range orders {
		r := record("orders", order, order)
		r.Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte(order)}}
		records = append(records, r)
	}
	return records
}

// described gives all that a mirror must keep, by partition and then in the order read.
func described(records []*kgo.Record) (all []string) {
	for _, r := range slices.SortedStableFunc(slices.Values(records), func(a, b *kgo.Record) int { return int(a.Partition - b.Partition) }) {
		all = append(all, fmt.Sprintf("%d %d %s %s %s", r.Partition, r.Timestamp.UnixMilli(), r.Key, r.Value, r.Headers))
	}
	return all
}

func (d side) transact(orders []string, end kgo.TransactionEndTry) {
	s := d.scene
	s.Helper()
	client := s.client(d.brokers, kgo.TransactionalID(orders[0]), kgo.TransactionTimeout(patience), kgo.RetryTimeout(patience))
	check(s.T, client.BeginTransaction())
	check(s.T, client.ProduceSync(s.ctx, keyed(orders)...).FirstErr())
	check(s.T, client.EndTransaction(s.ctx, end))
}

// consume joins group, reads at least count orders, commits and leaves.
func (d side) consume(group string, count int) []*kgo.Record {
	s := d.scene
	s.Helper()
	member := d.read("orders", kgo.ConsumerGroup(group), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(time.Second))
	records := member.atLeast(count)
	check(s.T, member.client.CommitUncommittedOffsets(s.ctx))
	member.client.Close()
	return records
}

func TestTheManualCopiesSchemasWithTheirIDs(t *testing.T) {
	s := newScene(t)
	oldURL, newURL := target.Start(t, 1, nil).Node(1).HTTPURL(), s.cluster.Node(2).HTTPURL()
	t.Setenv("OLD_REGISTRY", oldURL)
	t.Setenv("NEW_REGISTRY", newURL)
	old, imported := must(sr.NewClient(sr.URLs(oldURL)))(t), must(sr.NewClient(sr.URLs(newURL)))(t)
	register := func(subject string, schema sr.Schema) { must(old.CreateSchema(s.ctx, subject, schema))(t) }
	usingMoney := func(fields string) sr.Schema {
		return sr.Schema{
			Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; import "money.proto"; message Order { Money price = 1; ` + fields + `}`,
			References: []sr.SchemaReference{{Name: "money.proto", Subject: "types/money.proto", Version: 1}},
		}
	}
	register("gone-value", sr.Schema{Schema: `"long"`}) // leaves a hole in the ids
	register("types/money.proto", sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message Money { int64 cents = 1; }`})
	register("orders-value", usingMoney(""))
	register("orders-value", usingMoney("string item = 2;"))
	register("orders-key", sr.Schema{Schema: `"string"`})
	register("retired-key", sr.Schema{Schema: `"string"`})
	register("visits-value", sr.Schema{Type: sr.TypeJSON, Schema: `{"type":"string","pattern":"^\\d+ é$"}`})
	must(old.DeleteSubject(s.ctx, "gone-value", sr.SoftDelete))(t)
	must(old.DeleteSubject(s.ctx, "gone-value", sr.HardDelete))(t)
	must(old.DeleteSubject(s.ctx, "retired-key", sr.SoftDelete))(t)
	check(t, old.DeleteSchema(s.ctx, "orders-value", 1, sr.SoftDelete))

	s.run(s.bash(s.fromManual("Copy the schemas")))

	list := func(registry *sr.Client, count int, params ...sr.Param) (all []string) {
		for _, v := range must(registry.AllSchemas(sr.WithParams(s.ctx, params...)))(t) {
			all = append(all, fmt.Sprintln(v.Subject, v.Version, v.ID, v.Type, v.References, v.Schema.Schema))
		}
		if len(all) != count {
			t.Errorf("a registry lists %d versions, want %d", len(all), count)
		}
		return slices.Sorted(slices.Values(all))
	}
	s.same("the live versions", list(old, 4), list(imported, 4))
	s.same("all versions", list(old, 6, sr.ShowDeleted), list(imported, 6, sr.ShowDeleted))
	if added := must(imported.CreateSchema(s.ctx, "new-value", sr.Schema{Schema: `"int"`}))(t); added.ID <= 6 {
		t.Errorf("a new schema got the old id %d", added.ID)
	}
}

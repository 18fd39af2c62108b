package settings

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type values = map[string]string

func newBroker(t *testing.T, given values) *Broker {
	t.Helper()
	b, err := NewBroker(given)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestTopicDefaultsAreKafkas(t *testing.T) {
	const week = 7 * 24 * time.Hour
	want := Topic{
		Delete: true, Retention: week, RetentionBytes: -1, SegmentBytes: 1 << 30, SegmentAge: week,
		MaxMessageBytes: 1048588, TimestampBeforeMax: Forever, TimestampAfterMax: time.Hour,
		Compression: "producer", GzipLevel: -1, LZ4Level: 9, ZstdLevel: 3,
		DeleteRetention: 24 * time.Hour, MaxCompactionLag: Forever, MinCleanableDirtyRatio: 0.5, IDWindow: 10 * time.Minute,
	}
	if got, err := newBroker(t, nil).Topic(nil); err != nil || got != want {
		t.Fatal(err, cmp.Diff(want, got))
	}
}

func TestRetentionComesFromTheStrongestSource(t *testing.T) {
	for _, c := range []struct {
		broker, topic values
		want          time.Duration
	}{
		{values{"log.retention.hours": "2"}, nil, 2 * time.Hour},
		{values{"log.retention.hours": "2", "log.retention.minutes": "3"}, nil, 3 * time.Minute},
		{values{"log.retention.minutes": "3", "log.retention.ms": " 4 "}, nil, 4 * time.Millisecond},
		{values{"log.retention.ms": "4"}, values{"retention.ms": "5"}, 5 * time.Millisecond},
		{values{"log.retention.hours": "-1"}, nil, -time.Millisecond},
		{values{"log.retention.hours": "2147483647"}, nil, Forever},
		{nil, values{"retention.ms": "9223372036854775807"}, Forever},
	} {
		if got, err := newBroker(t, c.broker).Topic(c.topic); err != nil || got.Retention != c.want {
			t.Errorf("%v under %v: got %v, %v; want %v", c.topic, c.broker, got.Retention, err, c.want)
		}
	}
}

func TestOverridesLeaveTheDefaultsAlone(t *testing.T) {
	b := newBroker(t, nil)
	got, err := b.Topic(values{"cleanup.policy": "compact", "segment.bytes": "2000000", "internal.segment.bytes": "2048"})
	if err != nil || !got.Compact || got.Delete || got.SegmentBytes != 2048 {
		t.Errorf("got %+v, %v", got, err)
	}
	if plain, _ := b.Topic(nil); plain.Compact || plain.SegmentBytes != 1<<30 {
		t.Errorf("the defaults became %+v", plain)
	}
}

func TestRequiredReplicasAreNeverLessThanAMajority(t *testing.T) {
	for _, c := range [][3]int{{0, 1, 1}, {0, 3, 2}, {1, 3, 2}, {3, 3, 3}, {2, 5, 3}} {
		if got := (Topic{MinInSyncReplicas: c[0]}).RequiredReplicas(c[1]); got != c[2] {
			t.Errorf("min.insync.replicas %d of %d: got %d, want %d", c[0], c[1], got, c[2])
		}
	}
}

func TestBadTopicConfigsNameTheCause(t *testing.T) {
	for want, overrides := range map[string]values{
		"nearest known name is retention.ms":   {"retension.ms": "1"},
		"nearest known name is cleanup.policy": {"CLEANUP_POLICY": "compact"},
		`"7d" for retention.ms: want a whole`:  {"retention.ms": "7d"},
		"1048576 to 2147483647":                {"segment.bytes": "2147483648"},
		"a list of compact, delete":            {"cleanup.policy": "compact,remove"},
		"from 0 to 1":                          {"min.cleanable.dirty.ratio": "NaN"},
		"every acknowledged record":            {"unclean.leader.election.enable": "true"},
		"no remote storage":                    {"remote.storage.enable": "TRUE"},
		"one of producer":                      {"compression.type": "brotli"},
		"greater than max.compaction.lag.ms":   {"min.compaction.lag.ms": "2", "max.compaction.lag.ms": "1"},
		"longer than 32767 bytes":              {"cleanup.policy": strings.Repeat("delete,", 5000) + "delete"},
	} {
		_, err := newBroker(t, nil).Topic(overrides)
		if !errors.Is(err, kerr.InvalidConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want INVALID_CONFIG with %q", err, want)
		}
	}
}

func TestBadBrokerSettingsNameTheCause(t *testing.T) {
	for want, given := range map[string]values{
		"nearest known name is num.partitions":      {"num.partition": "1"},
		"use --data-dir":                            {"log.dirs": "/data"},
		"for its default is log.retention.ms":       {"retention.ms": "1"},
		"want true or false":                        {"delete.topic.enable": "yes"},
		`"5" for log.segment.bytes`:                 {"log.segment.bytes": "5"},
		"log.roll.hours=0":                          {"log.roll.hours": "0"},
		"at least socket.request.max.bytes":         {"queued.max.request.bytes": "1000"},
		"greater than group.max.session.timeout.ms": {"group.max.session.timeout.ms": "5"},
	} {
		if _, err := NewBroker(given); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRequestMemoryHoldsTheLargestRequest(t *testing.T) {
	if got := newBroker(t, values{"socket.request.max.bytes": "1000000000"}).QueuedMaxRequestBytes; got != 1e9 {
		t.Errorf("got %d", got)
	}
}

func entry(t *testing.T, entries []Entry, name string) Entry {
	t.Helper()
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name })
	if i < 0 {
		t.Fatalf("%s is not described", name)
	}
	return entries[i]
}

func TestDescribeGivesValueAndSource(t *testing.T) {
	const (
		ofTopic   = kmsg.ConfigSourceDynamicTopicConfig
		ofBroker  = kmsg.ConfigSourceStaticBrokerConfig
		byDefault = kmsg.ConfigSourceDefaultConfig
	)
	b := newBroker(t, values{"log.retention.minutes": "2", "delete.topic.enable": "False"})
	topic := b.DescribeTopic(values{"cleanup.policy": "compact, delete", "segment.ms": "604800000"}, 5)
	for _, c := range []struct {
		entries     []Entry
		name, value string
		source      kmsg.ConfigSource
	}{
		{topic, "cleanup.policy", "compact,delete", ofTopic},
		{topic, "segment.ms", "604800000", ofTopic},
		{topic, "retention.ms", "120000", ofBroker},
		{topic, "retention.bytes", "-1", byDefault},
		{topic, "min.insync.replicas", "3", byDefault},
		{b.Describe(5), "delete.topic.enable", "false", ofBroker},
		{b.Describe(5), "default.replication.factor", "3", byDefault},
		{b.Describe(1), "default.replication.factor", "1", byDefault},
	} {
		if e := entry(t, c.entries, c.name); *e.Value != c.value || e.Source != c.source {
			t.Errorf("%s is %q from %v, want %q from %v", c.name, *e.Value, e.Source, c.value, c.source)
		}
	}
	want := []Synonym{{"log.retention.minutes", new("2"), ofBroker}, {"log.retention.hours", new("168"), byDefault}}
	if diff := cmp.Diff(want, entry(t, topic, "retention.ms").Synonyms); diff != "" {
		t.Error(diff)
	}
}

// Tools copy a topic by creating one with the configs that describe another.
func TestDescribedConfigsCanBeSet(t *testing.T) {
	b := newBroker(t, nil)
	copied := values{}
	for _, e := range b.DescribeTopic(nil, 3) {
		copied[e.Name] = *e.Value
	}
	want, _ := b.Topic(values{"min.insync.replicas": "2"})
	if got, err := b.Topic(copied); err != nil || got != want {
		t.Fatal(err, cmp.Diff(want, got))
	}
}

func TestTablesAreConsistent(t *testing.T) {
	seen := map[string]bool{}
	for _, r := range brokerTable {
		if seen[r.name] {
			t.Errorf("%s is declared twice", r.name)
		}
		seen[r.name] = true
	}
	for name := range synonyms {
		if _, known := find(topicTable, name); !known {
			t.Errorf("%s has synonyms, but is no topic config", name)
		}
	}
}

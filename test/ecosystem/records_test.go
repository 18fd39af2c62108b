package ecosystem

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const partitions = 3

// side is the test's own access to a cluster.
type side struct {
	scene    *scene
	brokers  []string
	producer *kgo.Client
	admin    *kadm.Client
}

func (d side) bootstrap() string { return strings.Join(d.brokers, ",") }

func (d side) createTopics(partitions int32, configs map[string]*string, topics ...string) {
	s := d.scene
	s.Helper()
	check(s.T, must(d.admin.CreateTopics(s.ctx, partitions, -1, configs, topics...))(s.T).Error())
}

func (d side) produce(records ...*kgo.Record) {
	d.scene.Helper()
	check(d.scene.T, d.producer.ProduceSync(d.scene.ctx, records...).FirstErr())
}

func record(topic, key, value string) *kgo.Record {
	return &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value)}
}

// drained waits until group has committed the end of each of topics' partitions that has records.
func (d side) drained(group string, topics ...string) {
	s := d.scene
	s.Helper()
	s.eventually(fmt.Sprint(group, " has no lag on ", topics), func() error {
		committed, err := d.admin.FetchOffsets(s.ctx, group)
		if err != nil {
			return err
		}
		ends, err := d.admin.ListEndOffsets(s.ctx, topics...)
		if err != nil {
			return err
		}
		ends.Each(func(end kadm.ListedOffset) {
			if at, _ := committed.Lookup(end.Topic, end.Partition); end.Err != nil || max(at.At, 0) != end.Offset {
				err = fmt.Errorf("at %d of %+v", at.At, end)
			}
		})
		return err
	})
}

// reader keeps the committed records that it has read.
type reader struct {
	side
	topic   string
	client  *kgo.Client
	records []*kgo.Record
}

func (d side) read(topic string, options ...kgo.Opt) *reader {
	return &reader{side: d, topic: topic, client: d.scene.client(d.brokers, append([]kgo.Opt{
		kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(time.Second),
	}, options...)...)}
}

// until reads until enough is content with all the records so far, and returns them.
func (r *reader) until(what string, enough func([]*kgo.Record) bool) []*kgo.Record {
	r.scene.Helper()
	r.scene.eventually(r.topic+" has "+what, func() error {
		ctx, cancel := context.WithTimeout(r.scene.ctx, time.Second)
		defer cancel()
		fetches := r.client.PollFetches(ctx)
		if r.records = append(r.records, fetches.Records()...); !enough(r.records) {
			return fmt.Errorf("read %d records; the last poll's errors: %v", len(r.records), fetches.Errors())
		}
		return nil
	})
	return r.records
}

func (r *reader) atLeast(count int) []*kgo.Record {
	r.scene.Helper()
	return r.until(fmt.Sprint(count, " records"), func(records []*kgo.Record) bool { return len(records) >= count })
}

// all returns everything that has been written so far. To know the end, which may
// hide behind transaction markers, it appends a record of its own to each partition.
func (r *reader) all() []*kgo.Record {
	s := r.scene
	s.Helper()
	fence := rand.Text()
	producer := s.client(r.brokers, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	topic := must(r.admin.ListTopics(s.ctx, r.topic))(s.T)[r.topic]
	check(s.T, topic.Err)
	for partition := range topic.Partitions {
		check(s.T, producer.ProduceSync(s.ctx, &kgo.Record{Topic: r.topic, Partition: partition, Key: []byte(fence)}).FirstErr())
	}
	var others []*kgo.Record
	r.until("been read to its end", func(records []*kgo.Record) bool {
		others = slices.DeleteFunc(slices.Clone(records), func(r *kgo.Record) bool { return string(r.Key) == fence })
		return len(records)-len(others) == len(topic.Partitions)
	})
	return others
}

func values(records []*kgo.Record) (all []string) {
	for _, r := range records {
		all = append(all, string(r.Value))
	}
	return all
}

// numbered returns the strings that format gives for from, ..., to-1.
func numbered(format string, from, to int) (all []string) {
	for i := from; i < to; i++ {
		all = append(all, fmt.Sprintf(format, i))
	}
	return all
}

// withoutRepeats keeps the first of equal items, for a tool that delivers at least once.
func withoutRepeats(items []string) (firsts []string) {
	seen := map[string]bool{}
	for _, item := range items {
		if !seen[item] {
			seen[item], firsts = true, append(firsts, item)
		}
	}
	return firsts
}

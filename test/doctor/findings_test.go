package doctor_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/console"
	"splav/doctor"
)

func textOf(f doctor.Finding) string {
	return fmt.Sprintf("%s: %s %s Fix: %s", f.Severity, f.What, strings.Join(f.Evidence, " "), f.Fix)
}

// finds repeats a step of the incident, which may be nil, until a finding's text matches.
func (c *cluster) finds(t *testing.T, kind doctor.Kind, pattern string, step func()) {
	t.Helper()
	eventually(t, func() error {
		if step != nil {
			step()
		}
		report, seen := get[doctor.Report](t, c, "findings"), []string{}
		for _, f := range report.Findings {
			if f.Kind != kind {
				continue
			}
			if regexp.MustCompile(pattern).MatchString(textOf(f)) && len(f.Evidence) > 0 && f.Fix != "" {
				t.Log(textOf(f))
				return nil
			}
			seen = append(seen, textOf(f))
		}
		return fmt.Errorf("no %s matches %s; there are %q, and unchecked is %q", kind, pattern, seen, report.Unchecked)
	})
}

// clears waits for the end of all findings that name this.
func (c *cluster) clears(t *testing.T, kind doctor.Kind, name string) {
	t.Helper()
	eventually(t, func() error {
		for _, f := range get[doctor.Report](t, c, "findings").Findings {
			if f.Kind == kind && strings.Contains(textOf(f), name) {
				return errors.New(textOf(f))
			}
		}
		return nil
	})
}

func TestAHealthyClusterHasNoFindings(t *testing.T) {
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			c := start(t, size, nil)
			topic := c.topic(t, console.NewTopic{Name: "orders", Partitions: 3})
			producer, consumer := c.producer(t, kgo.TransactionalID("shop")), c.member(t, topic)
			work := func() {
				check(t, producer.BeginTransaction())
				var records []*kgo.Record
				for i := range int32(300) {
					records = append(records, &kgo.Record{Topic: topic, Partition: i % 3})
				}
				check(t, producer.ProduceSync(t.Context(), records...).FirstErr())
				check(t, producer.EndTransaction(t.Context(), kgo.TryCommit))
				for read := 0; read < len(records); {
					read += len(poll(t, consumer))
				}
				check(t, consumer.CommitUncommittedOffsets(t.Context()))
			}
			work()
			c.clears(t, doctor.UnderReplicated, "") // new replicas take a moment to be in sync
			// Busy, and then idle with the consumer before a transaction's marker.
			for began := time.Now(); time.Since(began) < 4*window; <-time.After(100 * time.Millisecond) {
				if time.Since(began) < 2*window {
					work()
				}
				if report := get[doctor.Report](t, c, "findings"); len(report.Findings) > 0 || len(report.Unchecked) > 0 {
					t.Fatalf("%+v", report)
				}
			}
		})
	}
}

func TestIncidentsOfClients(t *testing.T) {
	c := start(t, 3, nil)
	for name, stage := range map[string]func(*testing.T, *cluster, string){
		"slow": missesItsPolls, "silent": missesItsSessions, "crashing": crashesBeforeItCommits, "stuck": hangsOnARecord,
		"crowded": hasTooManyMembers, "modern": hangsUnderTheConsumerProtocol, "late": fallsBehindInTime, "lagging": readsTooSlowly, "heavy": fallsBehindInBytes, "trimmed": losesRecords,
		"skewed": writesOneKey, "open": leavesATransactionOpen, "fragile": hasTooFewReplicas, "jobs": failsItsJobs,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stage(t, c, name)
		})
	}
}

func missesItsPolls(t *testing.T, c *cluster, name string) {
	c.fill(t, c.topic(t, console.NewTopic{Name: name, Partitions: 1}), 1, 0)
	c.finds(t, doctor.RebalanceLoop, `"slow" keeps rebalancing.*"slow-app" on \S+ missed max.poll.interval.ms \d+ times.*max.poll.records`, func() {
		// It takes a record and never polls again, so the next one to join has it evicted.
		poll(t, c.member(t, name, kgo.BlockRebalanceOnPoll(), kgo.RebalanceTimeout(200*time.Millisecond), kgo.Balancers(kgo.RangeBalancer())))
	})
}

// killable is a member whose connections can be cut, as by kill -9.
func (c *cluster) killable(t *testing.T, name string) (client *kgo.Client, kill func()) {
	alive, kill := context.WithCancel(context.Background())
	dial := func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(alive, network, address)
		if err == nil {
			context.AfterFunc(alive, func() { conn.Close() })
		}
		return conn, err
	}
	return c.member(t, name, kgo.Dialer(dial), kgo.WithContext(alive), kgo.SessionTimeout(time.Second)), kill
}

func missesItsSessions(t *testing.T, c *cluster, name string) {
	c.fill(t, c.topic(t, console.NewTopic{Name: name, Partitions: 1}), 1, 0)
	c.finds(t, doctor.RebalanceLoop, `"silent" keeps rebalancing.*"silent-app" on \S+ missed its session time-out \d+ times.*heartbeats`, func() {
		client, kill := c.killable(t, name)
		poll(t, client)
		kill()
	})
	c.clears(t, doctor.RebalanceLoop, `"silent"`)
}

func crashesBeforeItCommits(t *testing.T, c *cluster, name string) {
	c.fill(t, c.topic(t, console.NewTopic{Name: name, Partitions: 1}), 10, 0)
	c.commit(t, name, name, 4)
	c.finds(t, doctor.Reprocessing, `"crashing-app" has gone back to offset 4 of crashing partition 0, \d+ times.*reset crashing --topic crashing --partition 0 --to 5`, func() {
		client := c.member(t, name)
		poll(t, client)
		client.Close()
	})
	c.commit(t, name, name, 5)
	c.clears(t, doctor.Reprocessing, `"crashing"`)
}

func hangsOnARecord(t *testing.T, c *cluster, name string) {
	c.fill(t, c.topic(t, console.NewTopic{Name: name, Partitions: 2}), 10, 0)
	client := c.member(t, name)
	records := poll(t, client)
	check(t, client.CommitRecords(t.Context(), records[2]))
	c.finds(t, doctor.StuckPartition, `"stuck" is alive.*partition 0 has been at offset 3 .* 7 records waiting. Client "stuck-app"`, nil)
	check(t, client.CommitRecords(t.Context(), records...))
	c.clears(t, doctor.StuckPartition, `"stuck"`)
}

func hasTooManyMembers(t *testing.T, c *cluster, name string) {
	c.topic(t, console.NewTopic{Name: name, Partitions: 2})
	for range 3 {
		c.member(t, name)
	}
	c.finds(t, doctor.IdleMembers, `"crowded" has 3 members for 2 partitions`, nil)
}

func hangsUnderTheConsumerProtocol(t *testing.T, c *cluster, name string) {
	c.fill(t, c.topic(t, console.NewTopic{Name: name, Partitions: 1}), 10, 0)
	client := c.member(t, name, kgo.ServerSideBalancer())
	check(t, client.CommitRecords(t.Context(), poll(t, client)[0]))
	c.member(t, name, kgo.ServerSideBalancer())
	c.finds(t, doctor.StuckPartition, `"modern" is alive.*offset 1 `, nil)
	c.finds(t, doctor.IdleMembers, `"modern" has 2 members for 1 partition`, nil)
	if g := get[console.GroupDetail](t, c, "groups/"+name); g.Type != "consumer" {
		t.Errorf("%+v", g)
	}
}

func fallsBehindInTime(t *testing.T, c *cluster, name string) {
	c.fill(t, c.topic(t, console.NewTopic{Name: name, Partitions: 1, Configs: map[string]string{"retention.ms": "36000000"}}), 10, 7*time.Hour)
	c.commit(t, name, name, 2)
	c.finds(t, doctor.LagToRetention, `"late" will start to lose .* in about 3 hours.*8 unread records is 7 hours old.*has no members`, nil)
}

// The group gets through a tenth of a second of the log at each step, which takes longer.
func readsTooSlowly(t *testing.T, c *cluster, name string) {
	c.topic(t, console.NewTopic{Name: name, Partitions: 1, Configs: map[string]string{"retention.ms": "3600000"}})
	producer, oldest := c.producer(t), time.Now().Add(-58*time.Minute)
	var records []*kgo.Record
	for i := range time.Duration(200) {
		record := &kgo.Record{Topic: name, Timestamp: oldest.Add(i * 100 * time.Millisecond)}
		check(t, producer.ProduceSync(t.Context(), record).FirstErr())
		records = append(records, record)
	}
	client := c.member(t, name)
	poll(t, client)
	c.finds(t, doctor.LagToRetention, `critical: Group "lagging" will start to lose .* falls behind by [1-5]\d seconds a minute`, func() {
		check(t, client.CommitRecords(t.Context(), records[0]))
		records = records[min(1, len(records)-1):]
	})
}

func fallsBehindInBytes(t *testing.T, c *cluster, name string) {
	c.topic(t, console.NewTopic{Name: name, Partitions: 1, Configs: map[string]string{"retention.bytes": "1000000"}})
	c.commit(t, name, name, 0)
	producer, size := c.producer(t, kgo.ProducerBatchCompression(kgo.NoCompression())), 500_000
	c.finds(t, doctor.LagToRetention, `"heavy" will start to lose .* retention.bytes is 976.6 KiB, and the lag grows`, func() {
		check(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: name, Value: make([]byte, size)}).FirstErr())
		size = 1000
	})
}

func losesRecords(t *testing.T, c *cluster, name string) {
	c.fill(t, c.topic(t, console.NewTopic{Name: name, Partitions: 1}), 10, 0)
	c.commit(t, name, name, 2)
	var before kadm.Offsets
	before.AddOffset(name, 0, 7, -1)
	check(t, must(c.admin(t).DeleteRecords(t.Context(), before))(t).Error())
	c.finds(t, doctor.LagToRetention, `5 records were deleted before group "trimmed" read them`, nil)
}

func writesOneKey(t *testing.T, c *cluster, name string) {
	c.topic(t, console.NewTopic{Name: name, Partitions: 4})
	producer := c.client(t)
	c.finds(t, doctor.HotPartition, `Partition \d of skewed takes 9\d% of the topic's records`, func() {
		records := make([]*kgo.Record, 1000)
		for i := range records {
			records[i] = &kgo.Record{Topic: name, Key: fmt.Append(nil, max(i, 950))}
		}
		check(t, producer.ProduceSync(t.Context(), records...).FirstErr())
	})
	c.clears(t, doctor.HotPartition, name)
}

func leavesATransactionOpen(t *testing.T, c *cluster, name string) {
	c.topic(t, console.NewTopic{Name: name, Partitions: 1})
	producer := c.producer(t, kgo.TransactionalID("pay; rm"), kgo.TransactionTimeout(10*time.Minute))
	check(t, producer.BeginTransaction())
	check(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: name}).FirstErr())
	c.finds(t, doctor.LongTransaction, `"pay; rm" has been open for .* time-out of 10 minutes.* holds up open.*transaction abort ID`, nil)
	check(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	c.clears(t, doctor.LongTransaction, "pay")
}

func hasTooFewReplicas(t *testing.T, c *cluster, name string) {
	c.topic(t, console.NewTopic{Name: name, Partitions: 2, Replicas: 1})
	c.topic(t, console.NewTopic{Name: "strict", Partitions: 1, Configs: map[string]string{"min.insync.replicas": "3"}})
	c.finds(t, doctor.NoRedundancy, `3 partitions of 2 topics.*fragile: 2 of 2 .* has 1 replica.*strict: .* needs all its 3`, nil)
}

func failsItsJobs(t *testing.T, c *cluster, name string) {
	c.killJobs(t, name, "bad address", "SMTP timeout", "SMTP timeout")
	c.finds(t, doctor.DeadLetters, `jobs has 3 dead letters. 2 jobs: "[^"]*SMTP timeout[^"]*" 1 job: "[^"]*bad address`, nil)
}

func TestIncidentsOfNodes(t *testing.T) {
	t.Parallel()
	c := start(t, 3, nil)
	topic := c.topic(t, console.NewTopic{Name: "orders", Partitions: 1})
	c.topic(t, console.NewTopic{Name: "lone", Partitions: 3, Replicas: 1})
	producer := c.producer(t)

	c.disks[1].slow.Store(true)
	c.finds(t, doctor.SlowDisk, `disk of node 2 is slow.* took \d{3,} ms`, func() {
		check(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic}).FirstErr())
	})
	c.disks[1].slow.Store(false)
	c.clears(t, doctor.SlowDisk, "")

	c.finds(t, doctor.DiskFilling, `critical: The disk of node 3 will be full in about \d+ minutes.*of 100 GiB is free`, func() { c.disks[2].used.Add(30 << 20) })

	check(t, c.nodes[2].Close())
	c.finds(t, doctor.NodeDown, `Node 3 is down`, nil)
	c.finds(t, doctor.UnderReplicated, `orders: 1 of 1 partition. Partition 0 lacks nodes \[3\]`, nil)
	c.finds(t, doctor.Offline, `critical: .*lone: 1 of 3 partitions`, nil)
	report := get[doctor.Report](t, c, "findings")
	if !slices.ContainsFunc(report.Unchecked, func(line string) bool { return strings.Contains(line, "node 3") }) {
		t.Errorf("unchecked: %q", report.Unchecked)
	}
	if page := search(t, c, "lone", console.RecordQuery{}); len(page.Unavailable) != 1 {
		t.Errorf("a topic with a partition offline: %+v", page)
	}
	if status := get[console.ClusterStatus](t, c, "cluster"); status.Nodes[2].Up || status.Offline != 1 || status.UnderReplicated == 0 {
		t.Errorf("%+v", status)
	}
}

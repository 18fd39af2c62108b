package fault

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A job's id begins with its kind.
const (
	plainJob    = "plain"
	urgentJob   = "urgent"
	delayedJob  = "delayed"
	expiringJob = "expiring"
	poisonJob   = "poison"
	invalidJob  = "invalid"
	// A pinned job waits in each partition for the whole trial, so that the disk is freed behind it.
	pinnedJob = "pinned"

	jobDelay = 400 * time.Millisecond
	jobBytes = 300
)

// The types of acknowledgement in Kafka's protocol.
const (
	acceptJob  int8 = 1
	releaseJob int8 = 2
	rejectJob  int8 = 3
)

// jobQueue is a queue, and all that its clients asked and were told.
type jobQueue struct {
	*Trial
	topic, dead *Topic
	history     JobHistory
}

// jobs has workers take jobs from any node, fail some, and drop some.
func jobs(ctx context.Context, t *Trial) error {
	q := &jobQueue{Trial: t, topic: &Topic{Name: t.Name("jobs"), Partitions: 2}, dead: &Topic{Name: "dlq." + t.Name("jobs"), Partitions: 1}}
	if err := q.create(ctx); err != nil {
		return err
	}
	t.Expect("jobs accepted", "dead letters")
	sender := t.newProducer(kgo.StopProducerOnDataLossDetected())
	if err := Retry(ctx, func() error { _, _, err := sender.ProducerID(ctx); return err }); err != nil { // as in ProduceInOrder
		sender.Close()
		return err
	}
	t.GoWrite("sender", func(ctx context.Context, random *rand.Rand) error { return q.sendAll(ctx, sender, random) })
	working, finish := context.WithCancel(t.tasks)
	for _, name := range []string{"worker 1", "worker 2", "worker 3"} {
		t.GoRead(name, func(_ context.Context, random *rand.Rand) error {
			client := t.NewClient()
			defer client.Close()
			for sleep(working, time.Duration(random.Float64()*float64(t.Pace))) {
				q.work(working, client.Node(t.anyInReach(random)), random)
			}
			return nil
		})
	}
	t.GoRead("the queue's end", func(ctx context.Context, random *rand.Rand) error {
		defer finish()
		<-t.Written.Done()
		return q.conclude(ctx, random)
	})
	return nil
}

func (q *jobQueue) create(ctx context.Context) error {
	for _, topic := range []*Topic{q.topic, q.dead} {
		if err := q.CreateTopic(ctx, q.admin, topic); err != nil {
			return err
		}
		q.mu.Lock()
		delete(q.topics, topic.ID) // the checks of records do not know what settling removes
		q.mu.Unlock()
	}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	set := func(kind kmsg.ConfigResourceType, name string, configs ...string) {
		resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
		for _, config := range configs {
			name, value, _ := strings.Cut(config, "=")
			resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: &value})
		}
		request.Resources = append(request.Resources, resource)
	}
	set(kmsg.ConfigResourceTypeTopic, q.topic.Name, "splav.queue=true")
	set(kmsg.ConfigResourceTypeTopic, q.dead.Name, "errors.deadletterqueue.group.enable=true")
	set(kmsg.ConfigResourceTypeGroupConfig, q.topic.Name, "errors.deadletterqueue.topic.name="+q.dead.Name, "share.auto.offset.reset=earliest",
		"share.record.lock.duration.ms=1500", "splav.retry.backoff=100ms,200ms", "splav.ordering="+oneOf(q.random("ordering"), "none", "key"))
	random := q.random("configs")
	return Retry(ctx, func() error {
		response, err := request.RequestWith(ctx, q.admin.Node(q.anyInReach(random)))
		if err != nil {
			return err
		}
		for _, resource := range response.Resources {
			err = errors.Join(err, kerr.ErrorForCode(resource.ErrorCode))
		}
		return err
	})
}

func (q *jobQueue) sendAll(ctx context.Context, client *Client, random *rand.Rand) error {
	defer client.Close()
	sent := 0
	next := func(kind string, index int32) *kgo.Record {
		sent++
		record := &kgo.Record{
			Topic: q.topic.Name, Partition: index, Value: make([]byte, jobBytes),
			Headers: []kgo.RecordHeader{{Key: idHeader, Value: fmt.Appendf(nil, "%s-%d", kind, sent)}},
		}
		header, has := map[string]kgo.RecordHeader{
			urgentJob:   {Key: "splav-priority", Value: []byte("9")},
			delayedJob:  {Key: "splav-delay", Value: []byte(jobDelay.String())},
			expiringJob: {Key: "splav-ttl", Value: []byte("150ms")},
			pinnedJob:   {Key: "splav-delay", Value: []byte("1d")},
		}[kind]
		if has {
			record.Headers = append(record.Headers, header)
		}
		if kind != pinnedJob {
			record.Key = fmt.Append(nil, random.IntN(50))
		}
		return record
	}
	for records := []*kgo.Record{next(pinnedJob, 0), next(pinnedJob, 1), next(plainJob, 0), next(invalidJob, 1)}; ; records = nil {
		for range 1 + random.IntN(8) {
			kind := oneOf(random, plainJob, plainJob, plainJob, plainJob, urgentJob, delayedJob, expiringJob, poisonJob, invalidJob)
			records = append(records, next(kind, random.Int32N(q.topic.Partitions)))
		}
		began := q.Now()
		for _, result := range client.ProduceSync(ctx, records...) {
			if result.Err != nil {
				return result.Err
			}
			q.history.Sent(ContentOf(result.Record).ID, began)
		}
		if !q.Rest(random, 1) {
			return nil
		}
	}
}

func kindOfJob(name string) string {
	kind, _, _ := strings.Cut(name, "-")
	return kind
}

// work is one share session, of a fetch and its acknowledgement.
func (q *jobQueue) work(ctx context.Context, node kmsg.Requestor, random *rand.Rand) {
	id := uuid.New()
	member := base64.RawURLEncoding.EncodeToString(id[:])
	fetch := kmsg.NewPtrShareFetchRequest()
	fetch.GroupID, fetch.MemberID, fetch.MaxWaitMillis, fetch.MinBytes, fetch.MaxBytes = &q.topic.Name, &member, 50, 1, 1<<20
	fetch.MaxRecords, fetch.BatchSize = 1+random.Int32N(30), 30
	fetch.Topics = []kmsg.ShareFetchRequestTopic{{TopicID: q.topic.ID, Partitions: []kmsg.ShareFetchRequestTopicPartition{{Partition: 0}, {Partition: 1}}}}
	asked := Span{Begin: q.Now()}
	fetched, err := fetch.RequestWith(ctx, node)
	if asked.End = q.Now(); err != nil || fetched.ErrorCode != 0 {
		return
	}
	var deliveries []JobDelivery
	acks := kmsg.ShareAcknowledgeRequestTopic{TopicID: q.topic.ID}
	for _, topic := range fetched.Topics {
		for _, p := range topic.Partitions {
			answers := kmsg.ShareAcknowledgeRequestTopicPartition{Partition: p.Partition}
			content, _ := decode(&kmsg.FetchResponseTopicPartition{RecordBatches: p.Records}, 0)
			for _, record := range content.Records {
				for _, acquired := range p.AcquiredRecords {
					if record.Offset < acquired.FirstOffset || record.Offset > acquired.LastOffset {
						continue
					}
					d := JobDelivery{Job: ContentOf(record).ID, Partition: p.Partition, Offset: record.Offset, Attempt: acquired.DeliveryCount, Asked: asked}
					d.Answer = answerTo(d.Job, random)
					deliveries = append(deliveries, d)
					answers.AcknowledgementBatches = append(answers.AcknowledgementBatches, kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{
						FirstOffset: record.Offset, LastOffset: record.Offset, AcknowledgeTypes: []int8{d.Answer},
					})
				}
			}
			if len(answers.AcknowledgementBatches) > 0 {
				acks.Partitions = append(acks.Partitions, answers)
			}
		}
	}
	if len(deliveries) > 0 && random.IntN(15) == 0 { // the worker hangs
		for _, d := range deliveries {
			d.Answer = 0
			q.history.Delivered(d)
		}
		return
	}
	for _, d := range deliveries { // before the answers can take effect
		q.history.Delivered(d)
	}
	answer := kmsg.NewPtrShareAcknowledgeRequest()
	answer.GroupID, answer.MemberID, answer.ShareSessionEpoch, answer.Topics = &q.topic.Name, &member, -1, []kmsg.ShareAcknowledgeRequestTopic{acks}
	answered, err := answer.RequestWith(ctx, node)
	if err != nil || answered.ErrorCode != 0 {
		return
	}
	for _, topic := range answered.Topics {
		for _, p := range topic.Partitions {
			for _, d := range deliveries {
				if d.Partition == p.Partition && p.ErrorCode == 0 {
					q.history.Confirmed(d, q.Now())
					if d.Answer == acceptJob {
						q.Count("jobs accepted", 1)
					}
				}
			}
		}
	}
}

func answerTo(job string, random *rand.Rand) int8 {
	switch kind := kindOfJob(job); {
	case kind == invalidJob:
		return rejectJob
	case kind == poisonJob, random.IntN(8) == 0:
		return releaseJob
	}
	return acceptJob
}

// conclude waits until only the pinned jobs are left, and checks what became of the others.
func (q *jobQueue) conclude(ctx context.Context, random *rand.Rand) error {
	client := q.NewClient()
	defer client.Close()
	request := kmsg.NewPtrDescribeShareGroupOffsetsRequest()
	request.Groups = []kmsg.DescribeShareGroupOffsetsRequestGroup{{
		GroupID: q.topic.Name, Topics: []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{{Topic: q.topic.Name, Partitions: []int32{0, 1}}},
	}}
	err := Retry(ctx, func() error {
		response, err := request.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		if group := response.Groups[0]; group.ErrorCode != 0 || len(group.Topics) == 0 {
			return fmt.Errorf("the group has no offsets, and error code %d", group.ErrorCode)
		}
		for _, p := range response.Groups[0].Topics[0].Partitions {
			if p.Lag != 1 {
				return fmt.Errorf("partition %d has %d unsettled jobs, and error code %d", p.Partition, p.Lag, p.ErrorCode)
			}
		}
		return nil
	})
	var letters []Record
	if err == nil {
		err = Retry(ctx, func() (err error) {
			letters, err = q.readPartition(ctx, client.Node(q.anyInReach(random)), Partition{q.dead, 0})
			return err
		})
	}
	if err != nil {
		return err
	}
	var dead []string
	for _, letter := range letters {
		dead = append(dead, letter.ID)
	}
	q.Count("dead letters", len(dead))
	return q.history.Check(dead)
}

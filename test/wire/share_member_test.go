package wire

import (
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/raw"
	"splav/test/target"
)

func (b batch) records(t *testing.T) []kmsg.Record {
	t.Helper()
	records, err := raw.DecodeRecords(b.Records)
	check(t, err)
	return records
}

// The types of acknowledgement.
const (
	accept  int8 = 1
	release int8 = 2
	reject  int8 = 3
	renew   int8 = 4
)

// jobs is a share group that reads a topic of one partition from its start.
type jobs struct {
	group
	topic topic
}

func (c cluster) newJobs(configs ...string) jobs {
	c.t.Helper()
	j := jobs{c.newGroup(), c.newTopic(1)}
	j.alter(ofGroup, j.name, append(configs, "share.auto.offset.reset=earliest")...)
	for _, node := range c.dialEach() {
		atOnce(c.t, func() error {
			return differs("the group's reset", node.settings(ofGroup, j.name, "share.auto.offset.reset")["share.auto.offset.reset"].Value, "earliest")
		})
	}
	return j
}

func (j jobs) add(values ...string) {
	j.t.Helper()
	wantCode(j.t, "Produce", j.topic.leader(0).produce(j.topic, 0, batchOf(values...)).ErrorCode, nil)
}

func (j jobs) describeShare() kmsg.ShareGroupDescribeResponseGroup {
	j.t.Helper()
	return only(j.t, call(j.conn, &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{j.name}}).Groups)
}

func (j jobs) describeOffsets(topics ...kmsg.DescribeShareGroupOffsetsRequestGroupTopic) kmsg.DescribeShareGroupOffsetsResponseGroup {
	j.t.Helper()
	request := &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: j.name, Topics: topics}}}
	return only(j.t, call(j.conn, request).Groups)
}

// awaitOffset ignores the lag before version 1.
func (j jobs) awaitOffset(start, lag int64) {
	j.t.Helper()
	eventually(j.t, func() error {
		described := j.describeOffsets()
		if len(described.Topics) != 1 {
			return fmt.Errorf("got offsets %+v", described)
		}
		got := only(j.t, described.Topics[0].Partitions)
		if j.version(kmsg.DescribeShareGroupOffsets) == 0 {
			got.Lag = lag
		}
		if target.IsKafka() && got.StartOffset < start { // it stores a new start only with a later write
			got.StartOffset = start
		}
		return differs("start offset and lag", []int64{got.StartOffset, got.Lag}, []int64{start, lag})
	})
}

func (j jobs) alterOffset(name string, partition int32, offset int64) *kmsg.AlterShareGroupOffsetsResponse {
	j.t.Helper()
	return call(j.conn, &kmsg.AlterShareGroupOffsetsRequest{GroupID: j.name, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{
		{Topic: name, Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{Partition: partition, StartOffset: offset}}},
	}})
}

func (j jobs) deleteOffsets(name string) *kmsg.DeleteShareGroupOffsetsResponse {
	j.t.Helper()
	return call(j.conn, &kmsg.DeleteShareGroupOffsetsRequest{GroupID: j.name, Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: name}}})
}

// worker is a member of a share group, with a session at the partition's leader.
type worker struct {
	jobs
	leader *conn
	id     string
	// epoch is the member's, and sessionEpoch that of its next request to the leader.
	epoch, sessionEpoch int32
}

func (j jobs) newWorker() *worker {
	id := uuid.New()
	return &worker{jobs: j, leader: j.topic.leader(0), id: base64.RawURLEncoding.EncodeToString(id[:])}
}

func (w *worker) beat(epoch int32, topics ...string) *kmsg.ShareGroupHeartbeatResponse {
	w.t.Helper()
	return call(w.conn, &kmsg.ShareGroupHeartbeatRequest{GroupID: w.name, MemberID: w.id, MemberEpoch: epoch, SubscribedTopicNames: topics})
}

// join returns once the member has been assigned the partition.
func (w *worker) join() *worker {
	w.t.Helper()
	eventually(w.t, func() error {
		reply := w.beat(w.epoch, w.topic.name)
		wantCode(w.t, "ShareGroupHeartbeat", reply.ErrorCode, nil)
		if w.epoch = reply.MemberEpoch; reply.Assignment == nil {
			return fmt.Errorf("no assignment at epoch %d", w.epoch)
		}
		return differs("assigned topics", len(reply.Assignment.TopicPartitions), 1)
	})
	return w
}

func (w *worker) leave() {
	w.t.Helper()
	wantCode(w.t, "leaving", w.beat(-1).ErrorCode, nil)
	w.leader.socket.Close() // until then Kafka's leader keeps the group's state in memory
}

type acknowledgement = kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch

func ack(first, last int64, types ...int8) acknowledgement {
	return acknowledgement{FirstOffset: first, LastOffset: last, AcknowledgeTypes: types}
}

// fetchRequest takes the session's next epoch.
func (w *worker) fetchRequest(wait time.Duration, acknowledgements ...acknowledgement) *kmsg.ShareFetchRequest {
	w.sessionEpoch++
	return &kmsg.ShareFetchRequest{
		GroupID: &w.name, MemberID: &w.id, ShareSessionEpoch: w.sessionEpoch - 1,
		MaxWaitMillis: int32(wait.Milliseconds()), MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: 100, BatchSize: 100,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: w.topic.id, Partitions: []kmsg.ShareFetchRequestTopicPartition{{AcknowledgementBatches: acknowledgements}}}},
	}
}

// deliveries lists what a reply hands out, as value#delivery count.
func (w *worker) deliveries(reply *kmsg.ShareFetchResponse) (got []string) {
	w.t.Helper()
	wantCode(w.t, "ShareFetch", reply.ErrorCode, nil)
	for _, topic := range reply.Topics {
		p := only(w.t, topic.Partitions)
		wantCode(w.t, "the fetched partition", p.ErrorCode, nil)
		wantCode(w.t, "the acknowledgements", p.AcknowledgeErrorCode, nil)
		byOffset := map[int64]string{}
		for _, b := range decodeBatches(w.t, p.Records) {
			for _, record := range b.records(w.t) {
				byOffset[b.FirstOffset+int64(record.OffsetDelta)] = string(record.Value)
			}
		}
		for _, acquired := range p.AcquiredRecords {
			for offset := acquired.FirstOffset; offset <= acquired.LastOffset; offset++ {
				got = append(got, fmt.Sprintf("%s#%d", byOffset[offset], acquired.DeliveryCount))
			}
		}
	}
	return got
}

// wantJobs fetches until it has as many jobs as it wants. With none, it fetches once.
func (w *worker) wantJobs(want ...string) {
	w.t.Helper()
	var got []string
	eventually(w.t, func() error {
		if got = append(got, w.deliveries(call(w.leader, w.fetchRequest(200*time.Millisecond)))...); len(got) < len(want) {
			return differs("jobs", got, want)
		}
		return nil
	})
	wantEqual(w.t, "jobs", got, want)
}

func (w *worker) acknowledgeRequest(acknowledgements ...acknowledgement) *kmsg.ShareAcknowledgeRequest {
	var partition kmsg.ShareAcknowledgeRequestTopicPartition
	for _, a := range acknowledgements {
		partition.AcknowledgementBatches = append(partition.AcknowledgementBatches, kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch(a))
	}
	w.sessionEpoch++
	return &kmsg.ShareAcknowledgeRequest{
		GroupID: &w.name, MemberID: &w.id, ShareSessionEpoch: w.sessionEpoch - 1,
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{TopicID: w.topic.id, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{partition}}},
	}
}

// send returns the request's error code, or else the partition's.
func (w *worker) send(request *kmsg.ShareAcknowledgeRequest) int16 {
	w.t.Helper()
	reply := call(w.leader, request)
	if reply.ErrorCode != 0 {
		return reply.ErrorCode
	}
	return only(w.t, only(w.t, reply.Topics).Partitions).ErrorCode
}

func (w *worker) acknowledge(acknowledgements ...acknowledgement) {
	w.t.Helper()
	wantCode(w.t, "ShareAcknowledge", w.send(w.acknowledgeRequest(acknowledgements...)), nil)
}

func (w *worker) closeSession(acknowledgements ...acknowledgement) {
	w.t.Helper()
	request := w.acknowledgeRequest(acknowledgements...)
	request.ShareSessionEpoch, w.sessionEpoch = -1, 0
	if len(acknowledgements) == 0 {
		request.Topics = nil
	}
	wantCode(w.t, "closing the session", call(w.leader, request).ErrorCode, nil)
}

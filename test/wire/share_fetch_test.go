package wire

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

func exerciseShareFetch(t *testing.T, c cluster, version int16) {
	j := c.newJobs()
	j.add("a", "b", "c", "d")
	w := j.newWorker().join()
	w.leader.pin(kmsg.ShareFetch, version)
	w.wantJobs("a#1", "b#1", "c#1", "d#1")
	reply := call(w.leader, w.fetchRequest(0, ack(0, 2, accept, release, reject), ack(3, 3, accept)))
	if got := w.deliveries(reply); len(got) == 0 { // the release need not have taken effect yet
		w.wantJobs("b#2")
	} else {
		wantEqual(t, "the released job", got, []string{"b#2"})
	}
	wantEqual(t, "lock time-out", reply.AcquisitionLockTimeoutMillis, 30000)
	j.awaitOffset(1, 1)
}

func exerciseShareAcknowledge(t *testing.T, c cluster, version int16) {
	j := c.newJobs()
	j.add("a", "b", "c")
	w := j.newWorker().join()
	w.leader.pin(kmsg.ShareAcknowledge, version)
	w.wantJobs("a#1", "b#1", "c#1")
	w.acknowledge(ack(0, 2, reject, release, accept))
	w.wantJobs("b#2")
	w.acknowledge(ack(1, 1, accept))
	j.awaitOffset(3, 0)
}

func TestWorkersShareOnePartition(t *testing.T) {
	j := parallel(t).newJobs()
	j.add("a", "b", "c")
	a, b := j.newWorker().join(), j.newWorker().join()
	var got []string
	eventually(t, func() error {
		request := a.fetchRequest(time.Second)
		request.MaxRecords, request.BatchSize, request.ShareAcquireMode = 2, 2, 1
		got = a.deliveries(call(a.leader, request))
		return differs("whether there are jobs", len(got) > 0, true)
	})
	wantEqual(t, "jobs under a record limit", got, []string{"a#1", "b#1"})
	b.wantJobs("c#1")
	b.wantJobs()
	wantCode(t, "accepting another's job", b.send(b.acknowledgeRequest(ack(0, 0, accept))), kerr.InvalidRecordState)
}

func TestWaitingShareFetchIsWoken(t *testing.T) {
	j := parallel(t).newJobs()
	a, b := j.newWorker().join(), j.newWorker().join()
	a.wantJobs()
	b.wantJobs()
	waiting := send(a.leader, a.fetchRequest(2*patience))
	j.add("a")
	wantEqual(t, "after a produce", a.deliveries(waiting()), []string{"a#1"})
	if target.IsKafka() {
		return // A release may leave its waiting fetches asleep.
	}
	waiting = send(b.leader, b.fetchRequest(2*patience))
	a.acknowledge(ack(0, 0, release))
	wantEqual(t, "after a release", b.deliveries(waiting()), []string{"a#2"})
}

func TestEndOfAShareSessionReleasesItsJobs(t *testing.T) {
	j := parallel(t).newJobs("share.record.lock.duration.ms=60000")
	j.add("a", "b")
	closing, vanishing, last := j.newWorker().join(), j.newWorker().join(), j.newWorker().join()
	closing.wantJobs("a#1", "b#1")
	closing.closeSession(ack(0, 0, accept))
	vanishing.wantJobs("b#2")
	vanishing.leader.socket.Close()
	last.wantJobs("b#3")
}

func TestRenewing(t *testing.T) {
	j := parallel(t).newJobs()
	j.add("a", "b")
	w := j.newWorker().join()
	w.wantJobs("a#1", "b#1")
	j.add("c")

	request := w.acknowledgeRequest(ack(0, 0, renew))
	request.IsRenewAck = true
	wantCode(t, "a renewal", w.send(request), nil)
	wantCode(t, "a renewal that does not say so", w.send(w.acknowledgeRequest(ack(0, 0, renew))), kerr.InvalidRequest)

	fetch := w.fetchRequest(0, ack(0, 1, renew, accept))
	fetch.IsRenewAck, fetch.MinBytes, fetch.MaxBytes, fetch.MaxRecords = true, 0, 0, 0
	wantEqual(t, "jobs from a renewing fetch", w.deliveries(call(w.leader, fetch)), nil)
	w.acknowledge(ack(0, 0, accept))
	w.wantJobs("c#1")

	fetch = w.fetchRequest(time.Second, ack(2, 2, renew))
	fetch.IsRenewAck = true
	wantCode(t, "a renewing fetch that asks for records", call(w.leader, fetch).ErrorCode, kerr.InvalidRequest)
}

func TestShareSessionEpochs(t *testing.T) {
	j := parallel(t).newJobs()
	w := j.newWorker().join()
	fetchAt := func(epoch int32, acknowledgements ...acknowledgement) int16 {
		w.sessionEpoch = epoch
		return call(w.leader, w.fetchRequest(0, acknowledgements...)).ErrorCode
	}
	acknowledgeAt := func(epoch int32) int16 {
		w.sessionEpoch = epoch
		request := w.acknowledgeRequest()
		request.Topics = nil
		return call(w.leader, request).ErrorCode
	}
	wantCode(t, "fetching in no session", fetchAt(1), kerr.ShareSessionNotFound)
	wantCode(t, "acknowledging in no session", acknowledgeAt(1), kerr.ShareSessionNotFound)
	wantCode(t, "closing no session", acknowledgeAt(-1), kerr.ShareSessionNotFound)
	wantCode(t, "opening by an acknowledgement", acknowledgeAt(0), kerr.InvalidShareSessionEpoch)
	wantCode(t, "opening with acknowledgements", fetchAt(0, ack(0, 0, accept)), kerr.InvalidRequest)
	wantCode(t, "opening", fetchAt(0), nil)
	wantCode(t, "skipping an epoch", fetchAt(2), kerr.InvalidShareSessionEpoch)
	wantCode(t, "the next epoch", acknowledgeAt(1), nil)
	wantCode(t, "repeating an epoch", acknowledgeAt(1), kerr.InvalidShareSessionEpoch)
	wantCode(t, "opening again", fetchAt(0), nil)
	wantCode(t, "the next epoch", fetchAt(1), nil)
	wantCode(t, "closing by a fetch", fetchAt(-1), nil)
	wantCode(t, "fetching after that", fetchAt(2), kerr.ShareSessionNotFound)
	w.id = ""
	wantCode(t, "no member id", fetchAt(0), kerr.InvalidRequest)
}

func TestShareSessionRemembersItsPartitions(t *testing.T) {
	j := parallel(t).newJobs()
	w := j.newWorker().join()
	w.wantJobs()
	j.add("a")
	request := w.fetchRequest(patience)
	request.Topics = nil
	wantEqual(t, "jobs of a partition named earlier", w.deliveries(call(w.leader, request)), []string{"a#1"})

	j.add("b")
	request = w.fetchRequest(100 * time.Millisecond)
	request.Topics, request.ForgottenTopicsData = nil, []kmsg.ShareFetchRequestForgottenTopicsData{{TopicID: j.topic.id, Partitions: []int32{0}}}
	wantEqual(t, "jobs of a forgotten partition", w.deliveries(call(w.leader, request)), nil)
}

func TestMalformedAcknowledgements(t *testing.T) {
	j := parallel(t).newJobs()
	j.add("a", "b", "c")
	w := j.newWorker().join()
	w.wantJobs("a#1", "b#1", "c#1")
	for what, acknowledgements := range map[string][]acknowledgement{
		"backwards":       {ack(1, 0, accept)},
		"out of order":    {ack(1, 2, accept), ack(0, 0, accept)},
		"without a type":  {ack(0, 0)},
		"too few types":   {ack(0, 2, accept, accept)},
		"an unknown type": {ack(0, 0, 9)},
	} {
		wantCode(t, what, w.send(w.acknowledgeRequest(acknowledgements...)), kerr.InvalidRequest)
	}
	w.acknowledge(ack(0, 2, accept))
	j.awaitOffset(3, 0)
}

func TestShareFetchFromTheWrongPlace(t *testing.T) {
	c := parallel(t)
	w := c.newJobs().newWorker().join()
	fetchFrom := func(node *conn, edit func(*kmsg.ShareFetchRequestTopic)) (kmsg.ShareFetchResponseTopicPartition, *kmsg.ShareFetchResponse) {
		w.sessionEpoch = 0
		request := w.fetchRequest(time.Second)
		edit(&request.Topics[0])
		reply := call(node, request)
		return only(t, only(t, reply.Topics).Partitions), reply
	}
	got, _ := fetchFrom(w.leader, func(topic *kmsg.ShareFetchRequestTopic) { topic.TopicID[15]++ })
	wantCode(t, "an unknown topic", got.ErrorCode, kerr.UnknownTopicID)
	got, _ = fetchFrom(w.leader, func(topic *kmsg.ShareFetchRequestTopic) { topic.Partitions[0].Partition = 7 })
	wantCode(t, "an unknown partition", got.ErrorCode, kerr.UnknownTopicOrPartition)
	for _, node := range c.dialEach() {
		if got, reply := fetchFrom(node, func(*kmsg.ShareFetchRequestTopic) {}); node.socket.RemoteAddr().String() != w.leader.socket.RemoteAddr().String() {
			wantCode(t, "a follower", got.ErrorCode, kerr.NotLeaderForPartition)
			if !target.IsKafka() {
				wantEqual(t, "the leader it names", only(t, reply.NodeEndpoints).NodeID, w.topic.partition(0).Leader)
			}
		}
	}
}

func TestRejectedJobIsDeadLettered(t *testing.T) {
	c := parallel(t)
	dead := topic{cluster: c, name: "dlq." + target.UniqueName(t)}
	dead.id = c.dial().createTopic(topicSpec(dead.name, 1, -1, "errors.deadletterqueue.group.enable=true")).TopicID
	dead.wantUsable(1)
	j := c.newJobs("errors.deadletterqueue.topic.name="+dead.name, "errors.deadletterqueue.copy.record.enable=true")
	j.add("good", "bad")
	w := j.newWorker().join()
	w.wantJobs("good#1", "bad#1")
	w.acknowledge(ack(0, 1, accept, reject))
	j.awaitOffset(2, 0)

	letter := only(t, only(t, decodeBatches(t, dead.leader(0).fetch(dead, 0, 0).RecordBatches)).records(t))
	headers := map[string]string{}
	for _, header := range letter.Headers {
		headers[header.Key] = string(header.Value)
	}
	t.Log(headers)
	wantEqual(t, "the letter", string(letter.Value), "bad")
	for name, want := range map[string]string{"topic": j.topic.name, "partition": "0", "offset": "1", "group": j.name, "delivery.count": "1"} {
		wantEqual(t, name, headers["__dlq.errors."+name], want)
	}
}

func TestAWorkerThatHoldsEveryLockIsNotKeptWaiting(t *testing.T) {
	if target.IsKafka() {
		t.Skip("this is splav's own")
	}
	j := parallel(t).newJobs("share.partition.max.record.locks=2", "share.record.lock.duration.ms=600000")
	j.add("a", "b")
	w := j.newWorker().join()
	w.wantJobs("a#1", "b#1")
	j.add("c")
	wantEqual(t, "jobs past the limit", len(w.deliveries(call(w.leader, w.fetchRequest(2*patience)))), 0)
	w.acknowledge(ack(0, 1, accept))
	w.wantJobs("c#1")
}

package wire

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetchSession is the client's side of a session on one topic.
type fetchSession struct {
	*conn
	tp        topic
	id, epoch int32
}

// openSession asks for every partition from offset 0.
func openSession(node *conn, tp topic, partitions int32) *fetchSession {
	node.t.Helper()
	req := fetchRequest(tp)
	for partition := range partitions {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, fetchPartition(partition, 0))
	}
	req.SessionEpoch = 0
	reply := call(node, req)
	wantEqual(node.t, "partitions in the first reply", len(node.allFetched(reply)), int(partitions))
	if reply.SessionID == 0 {
		node.t.Fatal("no session was opened")
	}
	return &fetchSession{node, tp, reply.SessionID, 0}
}

func (s *fetchSession) next(changed ...kmsg.FetchRequestTopicPartition) *kmsg.FetchRequest {
	req := fetchRequest(s.tp, changed...)
	s.epoch++
	req.SessionID, req.SessionEpoch = s.id, s.epoch
	return req
}

func (s *fetchSession) forgetting(partitions ...int32) *kmsg.FetchRequest {
	req := s.next()
	req.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: s.tp.name, TopicID: s.tp.id, Partitions: partitions}}
	return req
}

// wantListed checks each partition of a reply, written "partition [values] high watermark".
func (s *fetchSession) wantListed(reply *kmsg.FetchResponse, want ...string) {
	s.t.Helper()
	wantCode(s.t, "Fetch", reply.ErrorCode, nil)
	wantEqual(s.t, "session id", reply.SessionID, s.id)
	var got []string
	for _, topic := range reply.Topics {
		for _, p := range topic.Partitions {
			wantCode(s.t, "partition", p.ErrorCode, nil)
			got = append(got, fmt.Sprint(p.Partition, values(s.t, p.RecordBatches), p.HighWatermark))
		}
	}
	wantEqual(s.t, "listed partitions", got, want)
}

func TestASessionListsOnlyWhatChanged(t *testing.T) {
	c := parallel(t)
	for _, version := range []int16{7, 12, 13, 18} {
		c.run(fmt.Sprint("v", version), func(t *testing.T, c cluster) {
			tp := c.newTopic(3)
			writer, s := tp.leader(0), openSession(tp.leader(0).pin(kmsg.Fetch, version), tp, 2)
			s.wantListed(call(s.conn, s.next()))
			receive := send(s.conn, longPoll(s.next(), 1))
			writer.wantStored(tp, 1, batchOf("a"), 0)
			s.wantListed(receive(), "1 [a] 1")
			// The node sends them again until the client moves on.
			s.wantListed(call(s.conn, s.next()), "1 [a] 1")
			s.wantListed(call(s.conn, s.next(fetchPartition(1, 1))))
			s.wantListed(call(s.conn, s.next(fetchPartition(2, 0))), "2 [] 0")
			writer.wantStored(tp, 0, batchOf("b"), 0)
			s.wantListed(call(s.conn, s.forgetting(0)))
			s.wantListed(call(s.conn, s.next(fetchPartition(0, 0))), "0 [b] 1")
		})
	}
}

func TestASessionServesItsPartitionsInTurn(t *testing.T) {
	tp := parallel(t).newTopic(3)
	s := openSession(tp.leader(0), tp, 3)
	for partition := range int32(3) {
		s.wantStored(tp, partition, batchOf("a"), 0)
	}
	for _, want := range [][]string{{"0 [a] 1", "1 [] 1", "2 [] 1"}, {"1 [a] 1"}, {"2 [a] 1"}, {"0 [a] 1"}} {
		req := s.next()
		req.MaxBytes = 1
		s.wantListed(call(s.conn, req), want...)
	}
}

func TestSessionErrors(t *testing.T) {
	tp := parallel(t).newTopic(1)
	s := openSession(tp.leader(0), tp, 1)
	wantRefused := func(what string, id, epoch int32, want *kerr.Error) {
		t.Helper()
		req := fetchRequest(tp)
		req.SessionID, req.SessionEpoch = id, epoch
		reply := call(s.conn, req)
		wantCode(t, what, reply.ErrorCode, want)
		wantEqual(t, what+": session id", reply.SessionID, 0)
	}
	wantRefused("an unknown session", s.id^0x5555, 1, kerr.FetchSessionIDNotFound)
	wantRefused("a skipped epoch", s.id, 2, kerr.InvalidFetchSessionEpoch)
	s.pin(kmsg.Fetch, 12)
	wantRefused("names in a session of ids", s.id, 1, kerr.FetchSessionTopicIDError)
	s.pin(kmsg.Fetch, 13)
	s.wantListed(call(s.conn, s.next()))
	wantRefused("a repeated epoch", s.id, 1, kerr.InvalidFetchSessionEpoch)
}

func TestWaysToEndASession(t *testing.T) {
	tp := parallel(t).newTopic(1)
	atEpoch := func(epoch int32) func(*fetchSession) *kmsg.FetchRequest {
		return func(s *fetchSession) *kmsg.FetchRequest {
			req := s.next(fetchPartition(0, 0))
			req.SessionEpoch = epoch
			return req
		}
	}
	for way, last := range map[string]func(*fetchSession) *kmsg.FetchRequest{
		"closing":        atEpoch(-1),
		"reopening":      atEpoch(0),
		"forgetting all": func(s *fetchSession) *kmsg.FetchRequest { return s.forgetting(0) },
	} {
		s := openSession(tp.leader(0), tp, 1)
		reply := call(s.conn, last(s))
		wantCode(t, way, reply.ErrorCode, nil)
		wantEqual(t, way+": has a session", reply.SessionID != 0, way == "reopening")
		wantCode(t, "after "+way, call(s.conn, s.next()).ErrorCode, kerr.FetchSessionIDNotFound)
	}
}

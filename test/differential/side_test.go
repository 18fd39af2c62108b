package differential

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/raw"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 50 * time.Second

type versions struct{ min, max int16 }

// server is one of the two nodes.
type server struct {
	address  string
	isKafka  bool
	versions map[kmsg.Key]versions
}

// prepare waits until a node's coordinators are ready.
func prepare(t *testing.T, address string, isKafka bool) server {
	node := server{address, isKafka, map[kmsg.Key]versions{}}
	s := node.newSide(plan{})
	s.play(func(s *side) {
		for _, api := range peek(s, &kmsg.ApiVersionsRequest{}).ApiKeys {
			if known := kmsg.RequestForKey(api.ApiKey); known != nil {
				node.versions[kmsg.Key(api.ApiKey)] = versions{api.MinVersion, min(api.MaxVersion, known.MaxVersion())}
			}
		}
		for _, kind := range []int8{0, 1} {
			s.await("a coordinator", func() bool {
				return peek(s, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "k", CoordinatorType: kind}).ErrorCode == 0
			})
		}
		s.await("the coordinators to load", func() bool {
			return peek(s, &kmsg.ListGroupsRequest{}).ErrorCode == 0 && peek(s, &kmsg.ListTransactionsRequest{}).ErrorCode == 0 &&
				peek(s, &kmsg.InitProducerIDRequest{}).ErrorCode == 0
		})
	})
	if s.failure != nil {
		t.Fatal(s.failure)
	}
	return node
}

func shared(ours, theirs map[kmsg.Key]versions) map[kmsg.Key]versions {
	both := map[kmsg.Key]versions{}
	for key, our := range ours {
		both[key] = versions{max(our.min, theirs[key].min), min(our.max, theirs[key].max)}
	}
	both[kmsg.Produce] = versions{3, both[kmsg.Produce].max} // the older ones are only listed
	return both
}

// plan is what the two sides of a sequence have in common.
type plan struct {
	seed   uint64
	prefix string // of every name
	began  int64  // in Unix milliseconds
}

// side plays a script against one server.
type side struct {
	server
	plan
	*rand.Rand
	normaliser

	main       *conn
	sockets    []net.Conn
	created    []string
	settled    int
	transcript []exchange
	failure    error
}

// exchange is a request and its reply.
type exchange struct {
	label          string
	request, reply fields
}

func (node server) newSide(p plan) *side {
	return &side{server: node, plan: p, Rand: rand.New(rand.NewPCG(p.seed, 0)), normaliser: newNormaliser(p), main: &conn{}}
}

func (s *side) play(script func(*side)) {
	var running sync.WaitGroup
	running.Go(func() {
		script(s)
		peek(s, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: s.created, TimeoutMillis: timeoutMillis})
	})
	running.Wait()
	for _, socket := range s.sockets {
		socket.Close()
	}
}

// check ends the script on an error. It counts only if no difference came before.
func (s *side) check(err error) {
	if err != nil {
		s.failure = err
		runtime.Goexit()
	}
}

func (s *side) await(what string, holds func() bool) {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.check(fmt.Errorf("waited in vain for %s", what))
		}
	}
}

func (s *side) name(suffix string) string { return s.prefix + "-" + suffix }

func pick[T any](s *side, choices ...T) T { return choices[s.IntN(len(choices))] }

// oneIn is true once in n times.
func (s *side) oneIn(n int) bool { return s.IntN(n) == 0 }

// version draws one from a range, the newest more often than the others.
func (s *side) version(key kmsg.Key, within versions) int16 {
	oldest, newest := max(within.min, s.versions[key].min), min(within.max, s.versions[key].max)
	if newest < oldest {
		s.check(fmt.Errorf("%s is not served at versions %v", key.Name(), within))
	}
	return pick(s, newest, oldest+int16(s.IntN(int(newest-oldest)+1)))
}

func from(oldest int16) versions { return versions{oldest, 99} }

// request lets the compiler infer a request's response type.
type request[R kmsg.Response] interface {
	kmsg.Request
	RequestWith(context.Context, kmsg.Requestor) (R, error)
}

// conn connects on first use, and again after the server has hung up.
type conn struct{ socket net.Conn }

// transmit writes a request. What it returns gives nil if the server hangs up instead of replying.
func (s *side) transmit(c *conn, req kmsg.Request) (receive func() kmsg.Response) {
	if c.socket == nil {
		socket, err := net.DialTimeout("tcp", s.address, patience)
		s.check(err)
		c.socket, s.sockets = socket, append(s.sockets, socket)
	}
	s.check(c.socket.SetDeadline(time.Now().Add(patience)))
	_, err := c.socket.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("differential")).AppendRequest(nil, req, 0))
	s.check(err)
	return func() kmsg.Response {
		body, err := raw.ReadReply(c.socket, 0)
		if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
			c.socket = nil
			return nil
		}
		s.check(err)
		response, err := raw.DecodeReply(req, body)
		s.check(err)
		return response
	}
}

// peek is for a script's own needs. Its reply is not compared, and it draws nothing from the seed.
func peek[R kmsg.Response](s *side, req request[R]) R {
	response := s.transmit(s.main, req)()
	if response == nil {
		s.check(fmt.Errorf("the server hung up on %T", req))
	}
	return response.(R)
}

// start sends a request at its own version. The reply enters the transcript when it is received.
func start[R kmsg.Response](s *side, c *conn, note string, req request[R]) (receive func() R) {
	awaited := s.transmit(c, req)
	return func() R {
		e := exchange{label: fmt.Sprintf("%s v%d %s", kmsg.NameForKey(req.Key()), req.GetVersion(), note), reply: fields{"connection": "closed"}}
		response := awaited()
		if response == nil {
			response = req.ResponseKind()
		} else {
			e.reply = s.flatten(response)
		}
		e.request = s.describe(req)
		s.transcript = append(s.transcript, e)
		return response.(R)
	}
}

// askAt sends a request at a version from a range.
func askAt[R kmsg.Response](s *side, within versions, note string, req request[R]) R {
	req.SetVersion(s.version(kmsg.Key(req.Key()), within))
	return start(s, s.main, note, req)()
}

func ask[R kmsg.Response](s *side, note string, req request[R]) R {
	return askAt(s, from(0), note, req)
}

// amend replaces the last reply with one that a script has edited.
func (s *side) amend(reply kmsg.Response) fields {
	last := &s.transcript[len(s.transcript)-1]
	if last.reply["connection"] != "closed" {
		last.reply = s.flatten(reply)
	}
	return last.reply
}

// steps takes a number of steps, each drawn from those given.
func (s *side) steps(count int, choices ...func()) {
	for range count {
		pick(s, choices...)()
	}
}

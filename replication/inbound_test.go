package replication

import (
	"cmp"
	"encoding/binary"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	pb "splav/replication/replicationpb"
	"splav/replication/wal"
)

// These tests play the other nodes to one real replica.
type script struct {
	t    *testing.T
	c    *testCluster
	node *testNode
	peer string
	// start is the last entry before the script's.
	start wal.Position
}

const scriptTerm = 10

func withScript(t *testing.T, test func(t *testing.T, s *script)) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.leader()
		synctest.Wait()
		s := &script{t: t, c: c, node: c.nodes[2], peer: c.nodes[0].instance().id}
		c.powerOff(c.nodes[0])
		c.powerOff(c.nodes[1])
		time.Sleep(time.Second)
		s.start = s.node.instance().log.Last()
		test(t, s)
	})
}

func (s *script) send(request *pb.Request, payload []byte) *pb.Response {
	s.t.Helper()
	request.Sender = cmp.Or(request.Sender, s.peer)
	response, err := s.node.instance().handle(request, payload)
	if err != nil {
		s.t.Fatal(err)
	}
	synctest.Wait()
	return response
}

func (s *script) append(term uint64, previous wal.Position, commitIndex uint64, lines ...string) bool {
	s.t.Helper()
	var payload []byte
	for _, line := range lines {
		payload = append(binary.LittleEndian.AppendUint64(payload, term), byte(raft.LogCommand))
		payload = binary.LittleEndian.AppendUint32(payload, uint32(commandLengthBytes+len(line)))
		payload = append(binary.LittleEndian.AppendUint32(payload, uint32(len(line))), line...)
	}
	message := &pb.Append{Previous: encodePosition(previous), CommitIndex: commitIndex}
	return s.send(&pb.Request{Term: term, Kind: &pb.Request_Append{Append: message}}, payload).Accepted
}

func (s *script) install(term uint64, position wal.Position, manifest string) bool {
	s.t.Helper()
	checkpoint := &pb.Checkpoint{
		Position: encodePosition(position), Manifest: []byte(manifest), Servers: s.node.instance().checkpoints.latest.Load().Servers,
	}
	return s.send(&pb.Request{Term: term, Kind: &pb.Request_Install{Install: checkpoint}}, nil).Accepted
}

func (s *script) at(after, term uint64) wal.Position {
	return wal.Position{Index: s.start.Index + after, Term: term}
}

func (s *script) expect(lines ...string) {
	s.t.Helper()
	if got := s.node.ledger.read(); !slices.Equal(got, lines) {
		s.t.Fatalf("applied %q, want %q", got, lines)
	}
}

func TestFollowerCommitsOnlyWhatTheRequestProves(t *testing.T) {
	withScript(t, func(t *testing.T, s *script) {
		s.append(scriptTerm, s.start, 0, "kept", "deposed")
		s.append(scriptTerm+1, s.at(1, scriptTerm), s.start.Index+2)
		s.expect("kept")
	})
}

func TestCheckpointNeverTakesTheStateBack(t *testing.T) {
	withScript(t, func(t *testing.T, s *script) {
		s.append(scriptTerm, s.start, s.start.Index+2, "a", "b")
		if !s.install(scriptTerm, s.at(1, scriptTerm), "a") || s.install(scriptTerm-1, s.at(9, scriptTerm-1), "stale") {
			t.Fatal("an older checkpoint must be accepted, and an older term refused")
		}
		s.expect("a", "b")
	})
}

func TestAppendsFollowACheckpointThatReplacedALongerLog(t *testing.T) {
	withScript(t, func(t *testing.T, s *script) {
		s.append(scriptTerm, s.start, 0, "x", "y", "z")
		const term = scriptTerm + 1
		if !s.install(term, s.at(1, term), "a") || !s.append(term, s.at(1, term), s.start.Index+2, "b") {
			t.Fatal("refused")
		}
		s.expect("a", "b")
		// A leader that missed the answer sends from before the checkpoint.
		if !s.append(term, s.start, s.start.Index+3, "a", "b", "c") {
			t.Fatal("an append that starts before the log was refused")
		}
		s.expect("a", "b", "c")
	})
}

func TestCheckpointOfANewTermShutsOutTheOldLeader(t *testing.T) {
	withScript(t, func(t *testing.T, s *script) {
		s.append(scriptTerm, s.start, 0)
		if !s.install(scriptTerm+1, s.at(1, scriptTerm+1), "a") {
			t.Fatal("refused")
		}
		if s.append(scriptTerm, s.start, 0, "x", "y") {
			t.Fatalf("the deposed leader took the log to %v", s.node.instance().log.Last())
		}
	})
}

func TestHeartbeatOfANewTermCannotAdoptAProposal(t *testing.T) {
	for range 20 {
		withCluster(t, 3, func(t *testing.T, c *testCluster) {
			c.settle()
			s := &script{t: t, c: c, node: c.nodes[0], peer: c.nodes[1].instance().id}
			s.start = s.node.instance().log.Last()
			before := s.node.ledger.read()
			c.isolate(s.node)
			go s.node.group.Propose(t.Context(), s.start.Term, []byte("uncommitted"))
			s.append(scriptTerm, wal.Position{}, 0)
			s.append(scriptTerm, s.start, s.start.Index+1, "committed")
			s.expect(append(before, "committed")...)
		})
	}
}

func TestVoteIsWholeOrAbsentAfterACrash(t *testing.T) {
	for step := 1; step <= 5; step++ {
		withScript(t, func(t *testing.T, s *script) {
			vote := func(term uint64, last wal.Position) *pb.Request {
				return &pb.Request{Sender: s.peer, Term: term, Kind: &pb.Request_Vote{Vote: &pb.Vote{Last: encodePosition(last), Transfer: true}}}
			}
			if !s.send(vote(scriptTerm, s.start), nil).Accepted {
				t.Fatal("no vote for an equal log")
			}
			s.append(scriptTerm, s.start, 0, "a")
			rival := vote(scriptTerm+1, s.at(1, scriptTerm))
			rival.Sender = s.node.instance().voters()[1]
			s.node.fs.CrashAfter(step)
			_, _ = s.node.instance().handle(rival, nil)
			s.c.powerOff(s.node)
			s.c.start(s.node)
			if s.send(vote(scriptTerm+1, s.start), nil).Accepted {
				t.Fatalf("after a crash at step %d, a shorter log got the vote", step)
			}
		})
	}
}

func TestLateTakeOverIsRefused(t *testing.T) {
	withScript(t, func(t *testing.T, s *script) {
		s.append(scriptTerm, s.start, 0)
		request := signalRequest(testGroup, "", pb.Signal_SIGNAL_TAKE_OVER)
		request.Term = scriptTerm - 1
		if _, err := s.node.instance().handle(request, nil); err == nil {
			t.Fatal("it took over")
		}
	})
}

func TestBacklogDrainsWithoutWaitingForATimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t, 3, 0)
		c.checkpointBytes = defaultCheckpointBytes
		c.start(c.nodes...)
		c.settle()
		c.network.Block("node1", "node3")
		c.write(5*maxAppendEntries, 0)
		c.network.Heal()
		synctest.Wait()
		if got, want := c.nodes[2].instance().log.Last(), c.nodes[0].instance().log.Last(); got != want {
			t.Fatalf("the follower is at %v of %v", got, want)
		}
	})
}

func TestReplicaWithoutAVoteMakesNoBarrierPass(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		c.wipe(c.nodes[2])
		c.isolate(c.nodes[1])
		c.start(c.nodes[2])
		c.within(silenceLimit/2, "the newcomer follows", func() bool {
			in := c.nodes[2].instance()
			return in != nil && len(in.servers()) == 4
		})
		if _, err := c.nodes[0].group.Barrier(t.Context()); err == nil {
			t.Fatal("the barrier passed")
		}
	})
}

func FuzzNextCommand(f *testing.F) {
	f.Add([]byte{1, 0, 0, 0, 'a', 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		if command, rest, err := nextCommand(data); err == nil && commandLengthBytes+len(command)+len(rest) != len(data) {
			t.Fatalf("%d and %d bytes out of %d", len(command), len(rest), len(data))
		}
	})
}

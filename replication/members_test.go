package replication

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/raft"
	"pgregory.net/rapid"

	"splav/disk"
	"splav/replication/peer"
	pb "splav/replication/replicationpb"
)

// seatsOf reads a word for each node from 1: its rack, and then any of L(eads), V(otes), d(own), g(one) and x (leaving).
func seatsOf(text string) (seats []seat) {
	for i, word := range strings.Fields(text) {
		has := func(flags string) bool { return strings.ContainsAny(word[1:], flags) }
		seats = append(seats, seat{
			node: int32(i + 1), rack: word[:1], leads: has("L"), votes: has("LV"), live: !has("dg"), gone: has("g"), leaving: has("x"),
		})
	}
	return seats
}

func votersOf(seats []seat) (voters []int32, live int) {
	for _, s := range seats {
		if s.votes {
			if voters = append(voters, s.node); s.live {
				live++
			}
		}
	}
	return voters, live
}

// settleVotes takes every step, and checks that none loses the majority.
func settleVotes(seats []seat) ([]int32, error) {
	for range 2 * len(seats) {
		next, found := nextVoteChange(seats)
		if !found {
			voters, _ := votersOf(seats)
			return voters, nil
		}
		seats[next.node-1].votes = !next.votes
		if voters, live := votersOf(seats); live <= len(voters)/2 || next.leads {
			return nil, fmt.Errorf("the step for node %d leaves %d of %v live", next.node, live, voters)
		}
	}
	return nil, errors.New("the votes never settle")
}

func TestVotersAreChosen(t *testing.T) {
	for text, want := range map[string][]int32{
		"aL a":                {1},
		"aL a ad":             {1},
		"aL a a":              {1, 2, 3},
		"aL aV aV a":          {1, 2, 3},
		"aL aV aV a a a":      {1, 2, 3, 4, 5},
		"aL aV aVd a":         {1, 2, 3},
		"aL aV aVg a":         {1, 2, 4},
		"aL aV aVg":           {1, 2, 3},
		"aL aV aV aV aVg":     {1, 2, 3},
		"aL aV aV aV aVg a":   {1, 2, 3, 4, 6},
		"aL aV aV aVx aVx ax": {1, 2, 3},
		"aL aV bV c":          {1, 3, 4},
		"aL aV aV b b c":      {1, 2, 4, 5, 6},
		"aLx a":               {1, 2},
		"aL aVx aVd":          {1, 2, 3},
	} {
		if got, err := settleVotes(seatsOf(text)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v (%v), want %v", text, got, err, want)
		}
	}
}

func TestNoChangeOfVotersLosesTheMajority(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		others := rapid.SliceOfN(rapid.StringMatching(`[abc]V?[dg]?x?`), 0, 8).Draw(t, "others")
		seats := seatsOf(rapid.StringMatching(`aLx?`).Draw(t, "leader") + " " + strings.Join(others, " "))
		if voters, live := votersOf(seats); live <= len(voters)/2 {
			return // There would be no leader.
		}
		if _, err := settleVotes(seats); err != nil {
			t.Fatal(err)
		}
	})
}

func TestVoteGoesToACandidateWhosePromotionWasMissed(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		in := c.nodes[1].instance()
		request := &pb.Request{Sender: "9/promoted", Term: in.raft.CurrentTerm() + 1}
		last := &pb.Position{Index: in.log.Last().Index + 1, Term: in.log.Last().Term}
		if response, err := in.handleVote(request, &pb.Vote{Last: last, Transfer: true}); !response.GetAccepted() {
			t.Fatalf("got %v, %v", response, err)
		}
	})
}

func TestDroppedGroupIsGoneForGood(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.write(3, 0)
		n, stopped := c.nodes[0], false
		running := n.instance().raft
		if err := n.host.Drop(testGroup, func() { stopped = running.State() == raft.Shutdown }); err != nil || !stopped {
			t.Fatalf("got %v, stopped: %v", err, stopped)
		}
		if leadership := n.host.Leadership(testGroup); leadership.Term != 0 {
			t.Errorf("it still knows of %+v", leadership)
		}
		c.powerOff(n)
		if err := c.tryStart(n); !errors.Is(err, ErrDropped) {
			t.Fatalf("opening it again: %v", err)
		}
		if names, _ := n.fs.List(dataDir + "/" + groupsDir); len(names) > 0 || len(n.host.Held()) > 0 {
			t.Fatalf("%v and %v are left", names, n.host.Held())
		}
	})
}

func TestFilesOfALaterFormatAreRefusedAndKept(t *testing.T) {
	for _, name := range []string{filepath.Join(dataDir, identityFile), filepath.Join(replicaDir(dataDir, testGroup), checkpointFile)} {
		withCluster(t, 3, func(t *testing.T, c *testCluster) {
			n := c.nodes[0]
			c.powerOff(n)
			if err := disk.WriteRecord(n.fs, name, formatVersion+1, nil); err != nil {
				t.Fatal(err)
			}
			wantError(t, c.tryStart(n), name+": unsupported format version")
			if _, err := disk.ReadRecord(n.fs, name, formatVersion+1); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestPeersOfAnotherProtocolAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t, 3, 0)
		c.start(c.nodes...)
		later := c.nodes[1].host.hello()
		later.ProtocolVersion++
		if _, admitted := c.nodes[0].host.greet(later); !admitted {
			t.Error("a later release that still speaks our protocol is refused")
		}
		later.OldestProtocolVersion = later.ProtocolVersion
		if _, admitted := c.nodes[0].host.greet(later); admitted {
			t.Error("a release that does not speak our protocol is admitted")
		}

		for _, n := range c.nodes {
			c.powerOff(n)
		}
		for _, n := range c.nodes[1:] {
			server := peer.Server{Greet: func(*pb.Hello) (*pb.Hello, bool) { return later, false }}
			go server.Serve(t.Context(), c.options(n).Listener)
		}
		wantError(t, c.tryStart(c.nodes[0]), "speaks versions 2 to 2 of the peer protocol, and this release of splav 1 to 1: upgrade this node")
	})
}

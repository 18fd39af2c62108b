package launch

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestReservedPortStaysOursWhileNothingListensOnIt(t *testing.T) {
	reserved, err := reservePorts(1)
	if err != nil {
		t.Fatal(err)
	}
	defer reserved.release()
	if claim, err := reservePort(reserved.address(0)); err == nil {
		claim.Close()
		t.Fatalf("%s was reserved twice", reserved.address(0))
	}
	listener, err := net.Listen("tcp", reserved.address(0))
	if err != nil {
		t.Fatalf("a node could not listen on its port: %v", err)
	}
	listener.Close()
}

func TestStartFailsWithTheLogOfANodeThatEnds(t *testing.T) {
	dir := t.TempDir()
	c, err := newCluster(Options{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	c.Node(1).command = func() *exec.Cmd { return exec.Command("sh", "-c", "echo no such setting >&2; exit 3") }
	_, err = c.boot(t.Context())
	if err == nil || !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), "no such setting") {
		t.Fatalf("got %v; want the exit status and the log", err)
	}
}

func TestNodeIsWipedOnlyWhileStopped(t *testing.T) {
	c, err := newCluster(Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	node := c.Node(1)
	node.command = func() *exec.Cmd { return exec.Command("sleep", "600") }
	var formats int
	node.format = func(context.Context) error {
		formats++
		return os.MkdirAll(filepath.Join(node.DataDir(), "data"), 0o700)
	}
	for _, wipe := range []bool{false, true, false} {
		if err := node.Start(t.Context()); err != nil {
			t.Fatal(err)
		}
		if node.Wipe() == nil || node.Start(t.Context()) == nil {
			t.Fatal("a running node was wiped or started again")
		}
		node.Kill()
		if _, err := node.Usage(); err == nil || node.Running() {
			t.Fatal("a killed node still seems to run")
		}
		if wipe {
			if err := node.Wipe(); err != nil {
				t.Fatal(err)
			}
		}
	}
	if formats != 2 {
		t.Fatalf("formatted %d times; want once at first and once after the wipe", formats)
	}
}

func TestUsageOfThisProcess(t *testing.T) {
	usage, err := processUsage(os.Getpid())
	if err != nil || usage.ResidentBytes < 1<<20 {
		t.Fatalf("got %+v, %v; want at least a megabyte resident", usage, err)
	}
}

func TestSingleSplavNodeHasNoPeers(t *testing.T) {
	for nodes, wantPeers := range map[int]bool{1: false, 3: true} {
		c, err := newCluster(Options{Dir: t.TempDir(), Nodes: nodes})
		if err != nil {
			t.Fatal(err)
		}
		if args := c.serveArguments(c.Node(1), Options{}); slices.Contains(args, "--peers") != wantPeers {
			t.Errorf("%d nodes: got %v", nodes, args)
		}
		c.Close()
	}
}

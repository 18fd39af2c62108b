package main

import (
	"regexp"
	"syscall"
	"testing"
)

func TestGrowAndShrinkFromTheCommandLine(t *testing.T) {
	t.Parallel()
	port := freePorts(t, 4)
	serveArguments := func(id int, dir string) []string {
		args := []string{"serve", "--node-id", number(id), "--data-dir", dir, "--listen", "127.0.0.1:0", "--peer-listen", loopback(port + id - 1)}
		if id > 1 {
			args = append(args, "--join", loopback(port))
		}
		return args
	}
	var nodes []*process
	var dirs, brokers []string
	add := func() {
		dirs = append(dirs, t.TempDir())
		nodes = append(nodes, spawn(t, command(t, serveArguments(len(dirs), dirs[len(dirs)-1])...)))
		brokers = append(brokers, "--brokers="+nodes[len(nodes)-1].await(`serving clients.* address=(\S+)`)[1])
	}
	want := func(pattern string, args ...string) {
		t.Helper()
		if got := output(t, "", args...); !regexp.MustCompile(pattern).MatchString(got) {
			t.Fatalf("%v printed\n%s\nwant %s", args, got, pattern)
		}
	}
	add()
	output(t, "kept\n", "produce", "t", brokers[0])
	spawn(t, command(t, "cluster", "progress", brokers[0])).await(`has had no rebalance or decommission`)
	add()
	add()
	want(`(?s)FROM.*\n1 +1,2,3 +1 +t\n.*1 partition to move.*Add --execute`, "cluster", "rebalance", brokers[2])
	want(`The rebalance is done`, "cluster", "rebalance", "--execute", "--throttle=10MB", brokers[2])
	want(`Nothing more needs to move`, "cluster", "rebalance", brokers[1])
	spawn(t, command(t, "cluster", "decommission", "1", brokers[1])).await(`only 2 nodes would be left`)
	spawn(t, command(t, "cluster", "cancel", brokers[1])).await(`no rebalance or decommission is running`)

	add()
	// The command outlives the node that it was pointed at.
	want(`The decommission of 1 is done`, "cluster", "decommission", "1", "--execute", brokers[0])
	nodes[0].await(`node 1 has been removed from the cluster`)
	nodes[0].awaitSilence()
	spawn(t, command(t, serveArguments(1, dirs[0])...)).await(`node 1 has been removed from the cluster`)
	want(`"kind":"decommission","state":"done"`, "cluster", "progress", "--detach", "--json", brokers[3])
	want(`(?s)3 voters.*\n2 .*voter.*\n3 .*voter.*\n4 .*voter`, "cluster", "status", brokers[3])
	want(`^kept\n$`, "consume", "t", "--to-end", brokers[3])
	for _, node := range nodes[1:] {
		node.stop(syscall.SIGTERM)
	}
}

package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"splav"
)

const (
	patience     = time.Minute
	pollInterval = 20 * time.Millisecond
	// Under the race detector, every process would otherwise take a second to exit.
	quickExit = "atexit_sleep_ms=0"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"splav": main}) }

// TestScripts runs each file of testdata against a node of its own.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup:               startScriptNode,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"eventually": eventually, "write": write, "sequence": sequence, "port": port, "transact": transact, "heartbeat": heartbeat, "cluster": newCluster,
		},
	})
}

func startScriptNode(env *testscript.Env) error {
	node, err := splav.Start(context.Background(), splav.Config{
		NodeID: 1, DataDir: filepath.Join(env.WorkDir, "node"), Listen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler),
		Settings: map[string]string{
			"group.initial.rebalance.delay.ms": "0", "offsets.topic.num.partitions": "2",
			"log.cleaner.backoff.ms": "50", "splav.checkpoint.ms": "200",
		},
	})
	if err != nil {
		return err
	}
	env.Defer(func() {
		if err := node.Close(); err != nil {
			env.T().Fatal(err)
		}
	})
	env.Setenv("SPLAV_BROKERS", node.Address())
	env.Setenv("GORACE", quickExit)
	return nil
}

// eventually PATTERN COMMAND... repeats a command until its output matches.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(pollInterval) {
		if ts.Exec(args[1], args[2:]...) == nil && pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
	}
	ts.Fatalf("the output never matched %s", args[0])
}

// write FILE TEXT [TIMES] writes text with Go's escapes.
func write(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(args[1], `"`, `\"`) + `"`)
	ts.Check(err)
	if len(args) > 2 {
		times, err := strconv.Atoi(args[2])
		ts.Check(err)
		text = strings.Repeat(text, times)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

// sequence FILE FIRST LAST writes a number on each line.
func sequence(ts *testscript.TestScript, _ bool, args []string) {
	var first, last int
	_, err := fmt.Sscan(args[1]+" "+args[2], &first, &last)
	ts.Check(err)
	var lines []byte
	for n := first; n <= last; n++ {
		lines = fmt.Appendln(lines, n)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), lines, 0o600))
}

// port VARIABLE names an address of ours that accepts connections and says nothing.
func port(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { listener.Close() })
	ts.Setenv(args[0], listener.Addr().String())
}

package main

import (
	"context"
	"log/slog"

	"github.com/rogpeppe/go-internal/testscript"

	"splav"
)

// newCluster VARIABLE names the address of another node, which is a cluster of its own.
func newCluster(ts *testscript.TestScript, _ bool, args []string) {
	node, err := splav.Start(context.Background(), splav.Config{
		NodeID: 1, DataDir: ts.MkAbs(args[0]), Listen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler),
	})
	ts.Check(err)
	ts.Defer(func() { ts.Check(node.Close()) })
	ts.Setenv(args[0], node.Address())
}

package main

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"splav"
)

func TestUsersAndACLs(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/secured",
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"write": write},
		Setup: func(env *testscript.Env) error {
			node, err := splav.Start(context.Background(), splav.Config{
				NodeID: 1, DataDir: filepath.Join(env.WorkDir, "node"), AdminPassword: "root", Logger: slog.New(slog.DiscardHandler),
				Settings: map[string]string{"listeners": "SASL_PLAINTEXT://127.0.0.1:0", "group.initial.rebalance.delay.ms": "0", "offsets.topic.num.partitions": "1"},
			})
			if err != nil {
				return err
			}
			env.Defer(func() { node.Close() })
			env.Vars = append(env.Vars, "SPLAV_BROKERS="+node.Address(), "SPLAV_SASL_USER=admin", passwordVariable+"=root", "GORACE="+quickExit)
			return nil
		},
	})
}

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
)

func TestFlagsWinOverVariablesOverTheFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "server.properties")
	text := "\ufeffnum.partitions = 1\r\n\r\n# note\r\ngroup.max.size: 1\r\nlog.cleanup.policy=compact,\\\r\n  delete\r\n"
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SPLAV_CONFIG", file)
	t.Setenv("SPLAV_SET", "num.partitions=2 group.max.size=2")
	cmd := new(cobra.Command)
	flags := addNodeFlags(cmd)
	if err := cmd.ParseFlags([]string{"--set", "num.partitions=3"}); err != nil {
		t.Fatal(err)
	}
	if err := applyEnvironment(cmd.Flags()); err != nil {
		t.Fatal(err)
	}
	got, err := flags.settings()
	want := map[string]string{"num.partitions": "3", "group.max.size": "2", "log.cleanup.policy": "compact,delete"}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

// Package scenario puts three real splav processes through failures, with a
// topic of four partitions and three replicas, and checks what clients see.
package scenario

import (
	"context"
	"fmt"
	"os"
	"testing"

	"splav/bench/launch"
)

var splavBinary string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "splav-scenario-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if splavBinary, err = launch.BuildSplav(context.Background(), dir); err != nil {
		return err
	}
	m.Run() // its result becomes the exit status
	return nil
}

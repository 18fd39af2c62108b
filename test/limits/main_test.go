// Package limits holds real splav processes to their promises at the edges:
// hostile clients, full disks, rotten files and a lost majority.
package limits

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
	dir, err := os.MkdirTemp("", "splav-limits-")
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

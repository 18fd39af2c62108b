package main

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, allCommands(child)...)
	}
	return all
}

func TestCommandsKeepTheConventions(t *testing.T) {
	destructive := []string{"delete", "trim", "reset", "abort", "cancel", "retry", "alter", "rebalance", "decommission", "restore", "recover", "repair"}
	for _, cmd := range allCommands(newRootCommand()) {
		path, has := cmd.CommandPath(), func(flag string) bool { return cmd.Flags().Lookup(flag) != nil }
		if !strings.Contains(cmd.Example, path) {
			t.Errorf("%s has no example of itself", path)
		}
		if has("brokers") && !has("json") {
			t.Errorf("%s has no --json", path)
		}
		// Stopping a rebalance destroys nothing, and must be quick.
		if slices.Contains(destructive, cmd.Name()) && !has("execute") && path != "splav cluster cancel" {
			t.Errorf("%s acts without --execute", path)
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if _, ours := flag.Value.(waitFlag); flag.Value.Type() == "duration" && !ours {
				t.Errorf("%s --%s reads durations in its own way", path, flag.Name)
			}
		})
	}
}

func TestAnInterruptIsNotBlamedOnTheCluster(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"topic list", "queue list", "schema list", "produce t", "bench latency"} {
		silent, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			t.Fatal(err)
		}
		defer silent.Close()
		client := spawn(t, command(t, append(strings.Fields(line), "--brokers", silent.Addr().String())...))
		if err := silent.SetDeadline(time.Now().Add(patience)); err != nil {
			t.Fatal(err)
		}
		connection, err := silent.Accept()
		if err != nil {
			t.Fatal(err)
		}
		defer connection.Close()
		client.wantInterrupted()
	}
}

func TestAnInterruptEndsTheWaitForAPassword(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	never, writer := io.Pipe()
	defer writer.Close()
	if _, err := newPassword(ctx, "", never); !errors.Is(err, errInterrupted) {
		t.Errorf("got %v", err)
	}
}

func (p *process) wantInterrupted() {
	p.t.Helper()
	if err := p.Process.Signal(syscall.SIGINT); err != nil {
		p.t.Fatal(err)
	}
	p.await(`^splav: interrupted$`)
	if err := p.Wait(); p.ProcessState.ExitCode() != interruptedStatus {
		p.t.Errorf("%v: %v", p.Args, err)
	}
}

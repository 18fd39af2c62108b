package launch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"

	"splav/internal/dial"
)

const logTailLines = 30

// Node is one server of a Cluster.
type Node struct {
	id          int32
	address     string
	peerAddress string
	httpAddress string
	dataDir     string
	logFile     string
	access      dial.Access // an admin's

	command func() *exec.Cmd
	// format makes a new data directory. It is nil if the server does that itself.
	format func(context.Context) error

	process atomic.Pointer[process] // the latest, which may have ended
}

// ID is the node's broker id.
func (n *Node) ID() int32 { return n.id }

// Address is where clients connect.
func (n *Node) Address() string { return n.address }

// HTTPURL is where a splav node serves HTTP, if it is not set up for TLS.
func (n *Node) HTTPURL() string { return "http://" + n.httpAddress }

// DataDir is the node's data directory.
func (n *Node) DataDir() string { return n.dataDir }

// LogFile collects the node's output over all its runs.
func (n *Node) LogFile() string { return n.logFile }

// LogTail returns the last lines of LogFile, for an error message.
func (n *Node) LogTail() string {
	text, err := os.ReadFile(n.logFile)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}

// Running reports whether the node's process exists, paused or not.
func (n *Node) Running() bool { return n.PID() != 0 }

// PID is the node's process id, or zero if it is not running.
func (n *Node) PID() int {
	if p := n.process.Load(); p != nil && !p.hasEnded() {
		return p.Pid
	}
	return 0
}

// Start runs the node. It does not wait, since a node may need others to be
// started before it can serve; see WaitReady.
func (n *Node) Start(ctx context.Context) error {
	if n.Running() {
		return fmt.Errorf("node %d is already running", n.id)
	}
	if err := n.prepare(ctx); err != nil {
		return err
	}
	output, err := os.OpenFile(n.logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := n.command()
	cmd.Stdout, cmd.Stderr = output, output
	p, err := startProcess(cmd)
	if err != nil {
		return fmt.Errorf("start node %d: %w", n.id, err)
	}
	n.process.Store(p)
	return nil
}

func (n *Node) prepare(ctx context.Context) error {
	if _, err := os.Stat(n.dataDir); n.format != nil && errors.Is(err, fs.ErrNotExist) {
		return n.format(ctx)
	}
	return nil
}

// Kill sends SIGKILL, if the node is running, and waits for it to end.
func (n *Node) Kill() {
	if p := n.process.Load(); p != nil {
		_ = p.Kill() // fails only if it has ended
		<-p.ended
	}
}

// Terminate sends SIGTERM and waits for the node to end. Any exit status but
// zero is an *exec.ExitError; a JVM's is always 143.
func (n *Node) Terminate(ctx context.Context) error {
	if err := n.signal(syscall.SIGTERM); err != nil {
		return err
	}
	p := n.process.Load()
	select {
	case <-p.ended:
		return p.err
	case <-ctx.Done():
		return fmt.Errorf("node %d still runs after SIGTERM: %w", n.id, ctx.Err())
	}
}

// Pause freezes the node, as if it hung.
func (n *Node) Pause() error { return n.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (n *Node) Resume() error { return n.signal(syscall.SIGCONT) }

// Wipe deletes a stopped node's data, as if its disk had been replaced.
func (n *Node) Wipe() error {
	if n.Running() {
		return fmt.Errorf("node %d is running; stop it before wiping it", n.id)
	}
	return os.RemoveAll(n.dataDir)
}

func (n *Node) signal(signal os.Signal) error {
	if !n.Running() {
		return fmt.Errorf("node %d is not running", n.id)
	}
	return n.process.Load().Signal(signal)
}

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

const devStopTimeout = 20 * time.Second

// A devNode is one `splav serve` process. It stops when its standard input
// closes, which the kernel sees to even if this process is killed.
type devNode struct {
	id          int
	commandLine string
	process     *exec.Cmd
	lifeline    io.Closer
	done        chan struct{}
}

func startDevNode(id int, args []string, logLevel string, logs io.Writer, ended chan<- *devNode) (*devNode, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	n := &devNode{id: id, commandLine: shellWords(append([]string{self}, args...)), done: make(chan struct{})}
	n.process = exec.Command(self, append(args, "--log-level", logLevel, "--stop-with-stdin")...)
	n.process.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SPLAV_") })
	n.process.Stderr = logs
	// In a group of its own, a node does not hear the terminal's Ctrl-C before we do.
	n.process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if n.lifeline, err = n.process.StdinPipe(); err != nil {
		return nil, err
	}
	if err := n.process.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = n.process.Wait() // ProcessState says how it ended
		close(n.done)
		ended <- n
	}()
	return n, nil
}

// stop asks the node to stop, and reports whether it was running.
func (n *devNode) stop() bool {
	select {
	case <-n.done:
		return false
	default:
		n.lifeline.Close()
		_ = n.process.Process.Signal(syscall.SIGCONT) // it may have been paused, to try a hang
		return true
	}
}

func (n *devNode) wait() error {
	defer time.AfterFunc(devStopTimeout, func() { _ = n.process.Process.Kill() }).Stop()
	<-n.done
	if !n.process.ProcessState.Success() {
		return fmt.Errorf("node %d did not stop cleanly (%s)", n.id, n.process.ProcessState)
	}
	return nil
}

func shellWords(words []string) string {
	for i, word := range words {
		if needsQuotes(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

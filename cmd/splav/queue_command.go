package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"splav/console"
)

const (
	// killGrace is how long a command that has timed out has between SIGTERM and SIGKILL.
	killGrace = 3 * time.Second
	// keptErrorBytes is how much of a command's standard error is searched for its last line.
	keptErrorBytes = 500
)

// jobCommand is what a worker runs for each job.
type jobCommand struct {
	args           []string
	timeout        console.Wait
	stdout, stderr io.Writer
}

// isWorkersOwn keeps the worker's credentials from its jobs. Any of splav's
// variables may hold a secret or lead to one, so only those that find the cluster pass.
func isWorkersOwn(assignment string) bool {
	name, _, _ := strings.Cut(assignment, "=")
	return strings.HasPrefix(name, "SPLAV_") && !slices.Contains([]string{"SPLAV_BROKERS", "SPLAV_TLS", "SPLAV_TLS_CA"}, name)
}

// run returns why the job failed, or "" if it did not. An error means that the command cannot be started.
func (c *jobCommand) run(queue string, job console.Job) (reason string, err error) {
	ctx := context.Background()
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(c.timeout))
		defer cancel()
	}
	_, value := job.Bytes()
	var complaint lastLine
	cmd := exec.CommandContext(ctx, c.args[0], c.args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(value), c.stdout, io.MultiWriter(&complaint, c.stderr)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), isWorkersOwn), "SPLAV_JOB_QUEUE="+queue, "SPLAV_JOB_ID="+job.ID, "SPLAV_JOB_ATTEMPT="+number(job.Attempts))
	// In a process group of its own, the job is spared a terminal's interrupt, and can be ended with all that it started.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	timedOut := false
	cmd.Cancel = func() error {
		timedOut = true
		return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM)
	}
	cmd.WaitDelay = killGrace
	if err := cmd.Start(); err != nil && ctx.Err() == nil {
		return "", fmt.Errorf("cannot start the command: %w", err)
	} else if err != nil {
		return fmt.Sprintf("timed out after %v", c.timeout), nil
	}
	err = cmd.Wait()
	switch {
	case timedOut:
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails if nothing is left
		reason = fmt.Sprintf("timed out after %v", c.timeout)
	case cmd.ProcessState != nil && cmd.ProcessState.Success():
		return "", nil
	default:
		reason = err.Error()
	}
	if line := complaint.String(); line != "" {
		reason += ": " + line
	}
	return reason, nil
}

// lastLine keeps the end of what is written to it.
type lastLine struct{ tail []byte }

func (l *lastLine) Write(data []byte) (int, error) {
	l.tail = append(l.tail, data[max(0, len(data)-keptErrorBytes):]...)
	l.tail = l.tail[max(0, len(l.tail)-keptErrorBytes):]
	return len(data), nil
}

func (l *lastLine) String() string {
	text := strings.TrimSpace(string(l.tail))
	return strings.ToValidUTF8(text[strings.LastIndexByte(text, '\n')+1:], "")
}

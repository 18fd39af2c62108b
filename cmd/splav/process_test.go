package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A process is a running splav command, with its two outputs joined.
type process struct {
	*exec.Cmd
	t     *testing.T
	lines *bufio.Scanner
}

func command(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "splav", args...) // TestMain put it on the path
	cmd.Env = []string{"GORACE=" + quickExit}
	return cmd
}

func spawn(t *testing.T, cmd *exec.Cmd) *process {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	cmd.Stdout, cmd.Stderr = writer, writer
	if err := errors.Join(reader.SetReadDeadline(time.Now().Add(patience)), cmd.Start()); err != nil {
		t.Fatal(err)
	}
	p := &process{cmd, t, bufio.NewScanner(reader)}
	t.Cleanup(func() {
		_ = p.Wait()
		p.awaitSilence()
		reader.Close()
	})
	return p
}

// await reads up to a line that matches, and returns its groups.
func (p *process) await(pattern string) []string {
	p.t.Helper()
	for p.lines.Scan() {
		p.t.Log(p.lines.Text())
		if match := regexp.MustCompile(pattern).FindStringSubmatch(p.lines.Text()); match != nil {
			return match
		}
	}
	p.t.Fatalf("no line matched %s (%v)", pattern, p.lines.Err())
	return nil
}

// awaitSilence returns when the process and all its children have ended.
func (p *process) awaitSilence() {
	for p.lines.Scan() {
		p.t.Log(p.lines.Text())
	}
	if err := p.lines.Err(); err != nil {
		p.t.Error(err)
	}
}

func (p *process) stop(signal syscall.Signal) {
	p.t.Helper()
	if err := errors.Join(p.Process.Signal(signal), p.Wait()); err != nil {
		p.t.Errorf("after %v: %v", signal, err)
	}
	p.awaitSilence()
}

func output(t *testing.T, input string, args ...string) string {
	t.Helper()
	cmd := command(t, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v", args, err)
	}
	return string(out)
}

// freePorts finds a run of ports, below those that the kernel hands out.
func freePorts(t *testing.T, n int) (first int) {
	free := func(port int) bool {
		listener, err := net.Listen("tcp", loopback(port))
		return err == nil && listener.Close() == nil
	}
	for range 100 {
		first, found := 10_000+rand.IntN(9_000), 0
		for found < n && free(first+found) {
			found++
		}
		if found == n {
			return first
		}
	}
	t.Fatal("no free ports")
	return 0
}

func TestDevOutlivesANodeAndKeepsItsData(t *testing.T) {
	t.Parallel()
	port := freePorts(t, 6)
	args := []string{"dev", "--data-dir", t.TempDir(), "--port", number(port), "--peer-port", number(port + 3)}
	dev := spawn(t, command(t, args...))
	pid, _ := strconv.Atoi(dev.await(`^1 +\S+ +(\d+) `)[1])
	brokers := "--brokers=" + dev.await(`SPLAV_BROKERS=(\S+)`)[1]
	output(t, "", "topic", "create", "strict", "--set", "min.insync.replicas=3", brokers)
	output(t, "before\n", "produce", "t", brokers)

	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	dev.await(`^Node 1 ended`)
	output(t, "after\n", "produce", "t", brokers)
	for deadline := time.Now().Add(patience); ; time.Sleep(pollInterval) {
		status := output(t, "", "cluster", "status", brokers)
		if regexp.MustCompile(`(?s)degraded.*\n1 +\S+ +down`).MatchString(status) {
			break
		} else if time.Now().After(deadline) {
			t.Fatal(status)
		}
	}
	strict := command(t, "produce", "strict", "--timeout=2s", brokers)
	strict.Stdin = strings.NewReader("refused\n")
	spawn(t, strict).await(`2 replicas in sync, and min.insync.replicas is 3`)
	dev.stop(syscall.SIGINT)

	dev = spawn(t, command(t, args...))
	dev.await(`is ready`)
	if got := output(t, "", "consume", "t", "--to-end", brokers); got != "before\nafter\n" {
		t.Errorf("read %q", got)
	}
	if err := dev.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	dev.awaitSilence() // the nodes end too
}

func TestServeStopsCleanlyWhileWaitingForPeers(t *testing.T) {
	t.Parallel()
	port := freePorts(t, 2)
	node := spawn(t, command(t, "serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0",
		"--peers", "1="+loopback(port)+",2="+loopback(port+1)))
	node.await(`waiting for .*missing=\[2\]`)
	node.stop(syscall.SIGTERM)
}

func TestClientsFailOnceTheNodeHasStopped(t *testing.T) {
	t.Parallel()
	node := spawn(t, command(t, "serve", "--data-dir", t.TempDir(), "--listen", loopback(freePorts(t, 1)), "--set", "auto.create.topics.enable=false"))
	brokers := "--brokers=" + node.await(`address=(\S+)`)[1]
	spawn(t, command(t, "produce", "t", brokers)).await(`topic "t" does not exist`)
	output(t, "", "topic", "create", "t", brokers)
	consumer := spawn(t, command(t, "consume", "t", brokers))
	produce := func(text string, flags ...string) (*process, io.Writer) {
		cmd := command(t, append([]string{"produce", "t", brokers}, flags...)...)
		input, err := cmd.StdinPipe()
		if err != nil {
			t.Fatal(err)
		}
		producer := spawn(t, cmd)
		fmt.Fprint(input, text)
		consumer.await("^" + text[:1] + "$")
		return producer, input
	}

	interrupted, _ := produce("a\nhalf a line")
	if err := interrupted.Process.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	interrupted.await(`interrupted \(1 record stored before that`)

	producer, input := produce("b\n", "--timeout=3s")
	node.stop(syscall.SIGTERM)
	fmt.Fprintln(input, "c")
	producer.await(`nothing was acknowledged for 3s`)
	if producer.Wait() == nil {
		t.Error("produce exited 0")
	}
	consumer.await(`^Cannot reach`)
	consumer.stop(syscall.SIGINT)
	spawn(t, command(t, "topic", "list", brokers)).await(`cannot reach a cluster.*connection refused`)
}

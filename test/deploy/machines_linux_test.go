// Package deploy starts nodes with exactly what the files under deploy/ say, each
// in a network namespace and an empty root of its own, as an unprivileged user.
package deploy

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	patience = 2 * time.Minute
	user     = 65532
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func run(t *testing.T, words ...string) string {
	t.Helper()
	output, err := exec.Command(words[0], words[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", words, err, output)
	}
	return string(output)
}

func eventually(t *testing.T, attempt func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		if err := attempt(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// A namespace is a network, held open by the process with this id.
type namespace string

func newNamespace(t *testing.T) namespace {
	holder := exec.Command("sleep", "3600")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if err := holder.Start(); err != nil {
		t.Skipf("cannot make a network namespace: %v", err)
	}
	t.Cleanup(func() { _, _ = holder.Process.Kill(), holder.Wait() })
	n := namespace(fmt.Sprint(holder.Process.Pid))
	n.ip(t, "link set lo up")
	return n
}

func (n namespace) enter(words ...string) []string {
	return append([]string{"nsenter", "--net", "--target", string(n)}, words...)
}

func (n namespace) ip(t *testing.T, format string, args ...any) {
	t.Helper()
	run(t, n.enter(strings.Fields("ip "+fmt.Sprintf(format, args...))...)...)
}

// A machine is what a deployment gives one node.
type machine struct {
	// names resolve to it on every machine; clients use the first.
	names     []string
	args, env []string
	// files maps a path on the machine to the file that is put there.
	files    map[string]string
	writable string
	httpPort string

	network       namespace
	address, root string
	node          *exec.Cmd
}

// connect joins the machines by a bridge, which it returns the namespace of, and fills their roots.
func connect(t *testing.T, binary string, machines []*machine) namespace {
	hub, hosts := newNamespace(t), "127.0.0.1 localhost\n"
	hub.ip(t, "link add hub up type bridge")
	hub.ip(t, "address add 10.9.0.254/24 dev hub")
	for i, m := range machines {
		m.network, m.address, m.root = newNamespace(t), fmt.Sprintf("10.9.0.%d", i+1), t.TempDir()
		hub.ip(t, "link add port%d up master hub type veth peer name eth0 netns %s", i, m.network)
		m.network.ip(t, "address add %s/24 dev eth0", m.address)
		m.network.ip(t, "link set eth0 up")
		hosts += m.address + " " + strings.Join(m.names, " ") + "\n"
	}
	// A release is linked statically. The test's build may not be.
	libraries, _ := exec.Command("ldd", binary).Output()
	for _, m := range machines {
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
			m.files[library] = library
		}
		m.files[m.args[0]] = binary
		for path, source := range m.files {
			run(t, "install", "-D", source, filepath.Join(m.root, path))
		}
		run(t, "install", "-d", m.root, filepath.Join(m.root, "etc"))
		run(t, "install", "-d", "-o", fmt.Sprint(user), filepath.Join(m.root, m.writable))
		must(0, os.WriteFile(filepath.Join(m.root, "etc/hosts"), []byte(hosts), 0o644))(t)
	}
	return hub
}

// command runs a program of the machine's, with the node's variables.
func (m *machine) command(ctx context.Context, args ...string) *exec.Cmd {
	words := m.network.enter(append([]string{"chroot", fmt.Sprintf("--userspec=%d:%[1]d", user), m.root}, args...)...)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, m.env...)
	return cmd
}

func (m *machine) start(t *testing.T) {
	// The node stops when this pipe closes, also if the test is killed.
	node, logs := m.command(context.Background(), m.args...), new(strings.Builder)
	node.Env, node.Stderr = append(node.Env, "SPLAV_STOP_WITH_STDIN=true"), logs
	must(node.StdinPipe())(t)
	must(0, node.Start())(t)
	m.node = node
	t.Cleanup(func() {
		if _, _ = node.Process.Kill(), node.Wait(); t.Failed() {
			t.Logf("The log of %s:\n%s", m.names[0], logs)
		}
	})
}

func (m *machine) stop(t *testing.T) {
	must(0, m.node.Process.Signal(syscall.SIGTERM))(t)
	must(0, m.node.Wait())(t)
}

// get asks the machine's HTTP port from another namespace, and wants a status.
func (m *machine) get(from namespace, secrets, path, status string, options ...string) error {
	target := m.names[0] + ":" + m.httpPort
	words := from.enter(append([]string{"curl", "--silent", "--show-error", "--noproxy", "*", "--max-time", "20", "--write-out", " %{http_code}",
		"--cacert", filepath.Join(secrets, "ca.pem"), "--resolve", target + ":" + m.address, "https://" + target + path}, options...)...)
	output, err := exec.Command(words[0], words[1:]...).CombinedOutput()
	if err != nil || !strings.HasSuffix(string(output), " "+status) {
		return fmt.Errorf("%s%s gave %.500s (%w), want %s", target, path, output, err, status)
	}
	return nil
}

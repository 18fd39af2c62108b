package security

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"splav/bench/launch"
)

// TestTheManual runs the sh blocks of docs/security.md, on free ports in place of its own.
func TestTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/security.md")
	check(t, err)
	script := "set -euo pipefail\ntrap 'kill $(jobs -p); wait' EXIT\n"
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(page, -1) {
		script += string(block[1])
	}
	binary, err := launch.BuildSplav(bounded(t), t.TempDir())
	check(t, err)
	free := map[string]net.Listener{}
	script = regexp.MustCompile(`\b1[89]\d{3}\b`).ReplaceAllStringFunc(script, func(port string) string {
		if free[port] == nil {
			free[port], err = net.Listen("tcp", "127.0.0.1:0")
			check(t, err)
		}
		return fmt.Sprint(free[port].Addr().(*net.TCPAddr).Port)
	})
	for _, listener := range free {
		listener.Close()
	}

	shell := exec.CommandContext(bounded(t), "bash", "-c", script)
	shell.Dir, shell.Env = t.TempDir(), []string{"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH")}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	said := output(t, shell, "")
	if !strings.HasSuffix(said, "first order\nrefused, as it should be\n") {
		t.Errorf("the commands printed:\n%s", said)
	}

	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(shell.Dir, name))
		check(t, err)
		return strings.TrimSpace(string(text))
	}
	for name, want := range map[string]string{"metrics.txt": "splav_", "node-1.log": "serving clients", "node-2.log": "serving clients", "node-3.log": "serving clients"} {
		for _, secret := range []string{"admin.password", "shop.password", "cluster.secret"} {
			if text := read(name); !strings.Contains(text, want) || strings.Contains(text, read(secret)) {
				t.Errorf("%s lacks %q, or has %s", name, want, secret)
			}
		}
	}
}

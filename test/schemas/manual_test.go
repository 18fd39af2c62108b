package schemas

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"splav/bench/launch"
)

var (
	session = regexp.MustCompile("(?s)```console\n(.*?)```")
	// A command goes on after a backslash or a pipe; its output runs to the next prompt.
	command = regexp.MustCompile(`(?m)^\$ ((?:.*[\\|]\n)*.*)\n((?:[^$\n].*\n)*)`)
)

// TestTheManual runs the page's commands in order, and wants the output that it shows.
func TestTheManual(t *testing.T) {
	node, dir := ownCluster(t, 1, nil).Node(1), t.TempDir()
	binary := must(launch.BuildSplav(t.Context(), dir))(t)
	ran := 0
	for _, block := range session.FindAllStringSubmatch(string(must(os.ReadFile("../../docs/schemas.md"))(t)), -1) {
		for _, step := range command.FindAllStringSubmatch(block[1], -1) {
			shell := exec.CommandContext(t.Context(), "sh", "-c", strings.ReplaceAll(step[1], "http://localhost:8081", node.HTTPURL()))
			shell.Dir = dir
			shell.Env = append(os.Environ(), "SPLAV_BROKERS="+node.Address(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
			printed, err := shell.CombinedOutput()
			if string(printed) != step[2] || (err != nil) != strings.Contains(step[2], "splav: ") {
				t.Errorf("%s\nprinted (%v)\n%swant\n%s", step[1], err, printed, step[2])
			}
			ran++
		}
	}
	if ran == 0 {
		t.Error("the page has no commands")
	}
}

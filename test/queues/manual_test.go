package queues

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"splav/test/target"
)

// TestManual types the console blocks of docs/queues.md into one shell. In what they print, ... stands for any text.
func TestManual(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/queues.md")
	check(t, err)
	const separator = "\x1e"
	var commands, outputs []string
	for _, block := range regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		for line := range strings.Lines(block[1]) {
			if command, typed := strings.CutPrefix(line, "$ "); typed {
				commands, outputs = append(commands, command), append(outputs, "")
			} else if last := len(commands) - 1; strings.HasSuffix(commands[last], "\\\n") {
				commands[last] += line
			} else {
				outputs[last] += line
			}
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-ec", strings.Join(commands, "printf '"+separator+"'\n"))
	shell.Env = append(os.Environ(), "SPLAV_BROKERS="+shared.Brokers(t)[0], "NODE="+shared.HTTPURLs(t)[1],
		"PATH="+filepath.Dir(target.Binary(t))+string(os.PathListSeparator)+os.Getenv("PATH"))
	all, err := shell.CombinedOutput()
	printed := strings.Split(string(all), separator)
	for i := range printed {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(outputs[i])), `\.\.\.`, ".*")
		if !regexp.MustCompile("^" + pattern + "$").MatchString(strings.TrimSpace(printed[i])) {
			t.Errorf("$ %sprinted:\n%s\nbut the page says:\n%s", commands[i], printed[i], outputs[i])
		}
	}
	if err != nil || len(printed) < 10 {
		t.Errorf("%v after %d of %d commands", err, len(printed), len(commands))
	}
}

package clients

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"splav/bench/launch"
)

// program is a client in testdata. All take the same arguments, and write
// fields with tabs between them:
//
//	produce BROKERS TOPIC              reads lines of codec, key, value
//	consume BROKERS TOPIC GROUP COUNT  prints partition, offset, key, value, headers
//	cooperate BROKERS TOPIC GROUP      prints "assigned 3" and the like until its input ends
//
// Those that know both group protocols take GROUP_PROTOCOL from the environment.
type program func(ctx context.Context, args ...string) (*exec.Cmd, error)

func notInstalled(err error) error {
	return fmt.Errorf("%w; run test/install-clients", err)
}

func installed(ctx context.Context, name string, args ...string) (*exec.Cmd, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return nil, notInstalled(err)
	}
	return exec.CommandContext(ctx, path, args...), nil
}

// clientsDir returns where install-clients has put one language's clients. The
// script records the versions last, so a broken install counts as missing.
func clientsDir(language string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "splav", "clients", language)
	if _, err := os.Stat(dir + ".pins"); err != nil {
		return "", notInstalled(err)
	}
	return dir, nil
}

func python(script string) program {
	return func(ctx context.Context, args ...string) (*exec.Cmd, error) {
		dir, err := clientsDir("python")
		if err != nil {
			return nil, err
		}
		return installed(ctx, filepath.Join(dir, "bin", "python"), append([]string{filepath.Join("testdata", script)}, args...)...)
	}
}

func node(script string) program {
	return func(ctx context.Context, args ...string) (*exec.Cmd, error) {
		dir, err := clientsDir("node")
		if err != nil {
			return nil, err
		}
		cmd, err := installed(ctx, "node", append([]string{filepath.Join("testdata", script)}, args...)...)
		if err != nil {
			return nil, err
		}
		cmd.Env = append(os.Environ(), "NODE_PATH="+filepath.Join(dir, "node_modules"))
		return cmd, nil
	}
}

func java(ctx context.Context, args ...string) (*exec.Cmd, error) {
	return kafkaClass(ctx, filepath.Join("testdata", "JavaClient.java"), args...)
}

func kafkaClass(ctx context.Context, class string, args ...string) (*exec.Cmd, error) {
	if _, err := exec.LookPath("javac"); err != nil {
		return nil, notInstalled(err)
	}
	cmd, err := launch.KafkaTool(ctx, class, args...)
	if errors.Is(err, exec.ErrNotFound) {
		return nil, notInstalled(err)
	}
	return cmd, err
}

// output runs a command to its end. A failure includes all that it said.
func output(cmd *exec.Cmd, input string) (string, error) {
	var stdout, stderr strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%.2000s\n%.4000s", filepath.Base(cmd.Path), err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

func (p program) produce(ctx context.Context, j job, messages []message) error {
	cmd, err := p(ctx, "produce", j.bootstrap(), j.topic)
	if err != nil {
		return err
	}
	var input strings.Builder
	for _, m := range messages {
		fmt.Fprintf(&input, "%s\t%s\t%s\n", m.Codec, m.Key, m.Value)
	}
	_, err = output(cmd, input.String())
	return err
}

func (p program) consume(ctx context.Context, j job, count int) ([]record, error) {
	cmd, err := p(ctx, "consume", j.bootstrap(), j.topic, j.group, fmt.Sprint(count))
	if err != nil {
		return nil, err
	}
	printed, err := output(cmd, "")
	if err != nil {
		return nil, err
	}
	return parseRecords(printed)
}

func parseRecords(printed string) ([]record, error) {
	var records []record
	for line := range strings.Lines(printed) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(fields) != 5 {
			return records, fmt.Errorf("not a record: %q", line)
		}
		partition, partitionErr := strconv.ParseInt(fields[0], 10, 32)
		offset, offsetErr := strconv.ParseInt(fields[1], 10, 64)
		if err := errors.Join(partitionErr, offsetErr); err != nil {
			return records, err
		}
		records = append(records, record{int32(partition), offset, fields[2], fields[3], fields[4]})
	}
	return records, nil
}

func (p program) cooperate(ctx context.Context, j job, leave <-chan struct{}, report func(string)) error {
	cmd, err := p(ctx, "cooperate", j.bootstrap(), j.topic, j.group)
	if err != nil {
		return err
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return err
	}
	go func() {
		select {
		case <-leave:
			stdin.Close()
		case <-ctx.Done():
		}
	}()
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		report(lines.Text())
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("%w\n%.4000s", err, &stderr)
	}
	return nil
}

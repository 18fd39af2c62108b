package security

import (
	"bufio"
	"errors"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"splav/bench/launch"
	"splav/internal/dial"
)

var servingAt = regexp.MustCompile(`serving clients.* address=(\S+)`)

func TestTheFirstAdminComesFromAFileOrAVariable(t *testing.T) {
	binary, err := launch.BuildSplav(bounded(t), t.TempDir())
	check(t, err)
	const other = "wrong-horse"
	file := writeFile(t, "\ufeff"+password+"\r\n")
	for name, c := range map[string]struct {
		flags, variables []string
		admin            string
	}{
		"a file":         {[]string{"--admin-password-file", file}, nil, "admin"},
		"a variable":     {[]string{"--admin-user", "root"}, []string{"SPLAV_ADMIN_PASSWORD=" + password}, "root"},
		"the file first": {nil, []string{"SPLAV_ADMIN_PASSWORD_FILE=" + file, "SPLAV_ADMIN_PASSWORD=" + other}, "admin"},
	} {
		t.Run(name, func(t *testing.T) {
			serve := exec.CommandContext(bounded(t), binary, append([]string{
				"serve", "--data-dir", t.TempDir(), "--listen", "SASL_PLAINTEXT://127.0.0.1:0", "--http-listen", "off", "--log-level", "debug",
			}, c.flags...)...)
			serve.Env = append([]string{}, c.variables...)
			stderr, err := serve.StderrPipe()
			check(t, err)
			check(t, serve.Start())
			var log strings.Builder
			lines := bufio.NewReader(io.TeeReader(stderr, &log))
			defer func() {
				_ = serve.Process.Signal(syscall.SIGTERM) // Wait reports one that has died
				_, _ = io.Copy(io.Discard, lines)
				if err := serve.Wait(); err != nil || strings.Contains(log.String(), "horse") {
					t.Errorf("the node must stop cleanly and log no password: %v\n%s", err, &log)
				}
			}()
			var match []string
			for match == nil {
				line, err := lines.ReadString('\n')
				check(t, err)
				match = servingAt.FindStringSubmatch(line)
			}

			wrong := dial.Access{SASL: scram.Auth{User: c.admin, Pass: other}.AsSha256Mechanism()}
			if _, err := wrong.Open(bounded(t), match[1]); !errors.Is(err, kerr.SaslAuthenticationFailed) {
				t.Errorf("another password: got %v", err)
			}
			client, err := kgo.NewClient(kgo.SeedBrokers(match[1]), kgo.SASL(scram.Auth{User: c.admin, Pass: password}.AsSha256Mechanism()))
			check(t, err)
			defer client.Close()
			users, err := kadm.NewClient(client).DescribeUserSCRAMs(bounded(t))
			if err != nil || len(users) != 1 || len(users[c.admin].CredInfos) != 2 {
				t.Errorf("the admin sees the users %v: %v", users, err)
			}
		})
	}
}

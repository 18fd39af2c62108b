package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"splav/bench/launch"
)

func TestEachDeploymentFormsASecuredClusterAndRestartsNodeByNode(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("namespaces and chroot need root")
	}
	binary := must(launch.BuildSplav(t.Context(), t.TempDir()))(t)
	for name, c := range map[string]struct {
		parse func(*testing.T, string) deployment
		names string // as docs/deploy.md gives them to make-secrets
	}{
		"compose":    {compose, "splav-1 splav-2 splav-3 localhost"},
		"kubernetes": {kubernetes, "*.splav-nodes.splav.svc splav.splav.svc"},
		"systemd":    {systemd, "splav-1.internal splav-2.internal splav-3.internal"},
	} {
		t.Run(name, func(t *testing.T) {
			d, secrets := prepare(t, c.parse, strings.Fields(c.names)...)
			exercise(t, d, connect(t, binary, d.machines), secrets)
		})
	}
}

func exercise(t *testing.T, d deployment, hub namespace, secrets string) {
	await := func(m *machine, path, status string) {
		t.Helper()
		eventually(t, func() error { return m.get(hub, secrets, path, status) })
	}
	first, last := d.machines[0], d.machines[len(d.machines)-1]
	client := func(input string, args ...string) (string, error) {
		cmd := first.command(t.Context(), append([]string{first.args[0], "--brokers", last.names[0] + ":9092", "--tls-ca", "/client/ca.pem"}, args...)...)
		cmd.Stdin = strings.NewReader(input)
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	admin := func(input string, args ...string) string {
		t.Helper()
		output, err := client(input, append(args, "--sasl-user", "admin", "--sasl-password-file", "/client/password")...)
		if err != nil {
			t.Fatalf("%v: %v\n%s", args, err, output)
		}
		return output
	}

	first.start(t)
	await(first, d.alive, "200")
	await(first, d.ready, "503")
	for _, m := range d.machines[1:] {
		m.start(t)
	}
	for _, m := range d.machines {
		await(m, d.ready, "200")
	}
	if d.healthCheck != nil {
		if output, err := last.command(t.Context(), d.healthCheck...).CombinedOutput(); err != nil {
			t.Errorf("the health check: %v\n%s", err, output)
		}
	}

	if output, err := client("", "topic", "list", "--sasl-user", "admin", "--sasl-password-file", "/etc/hosts"); err == nil {
		t.Errorf("a wrong password got in:\n%s", output)
	}
	must(0, last.get(hub, secrets, "/metrics", "401"))(t)
	password := strings.TrimSpace(string(must(os.ReadFile(filepath.Join(secrets, "admin-password")))(t)))
	must(0, last.get(hub, secrets, "/metrics", "200", "--user", "admin:"+password))(t)

	admin("", "topic", "create", "t", "--partitions", "1", "--replicas", "3")
	want := ""
	for _, m := range d.machines {
		admin(m.address+"\n", "produce", "t")
		want += m.address + "\n"
		m.stop(t)
		m.start(t)
		await(m, d.ready, "200")
	}
	if got := admin("", "consume", "t", "--to-end"); got != want {
		t.Errorf("read %q, want %q", got, want)
	}
}

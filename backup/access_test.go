package backup_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"splav"
	"splav/console"
	"splav/disk/crashfs"
)

func startSecured(t *testing.T, adminPassword string) (*splav.Node, *kadm.Client) {
	node, err := splav.Start(t.Context(), splav.Config{
		NodeID: 1, DataDir: "data", FS: crashfs.New(crashfs.Plan{}), Logger: slog.New(slog.DiscardHandler),
		Listen: "SASL_PLAINTEXT://127.0.0.1:0", HTTPListen: "127.0.0.1:0", AdminUser: "admin", AdminPassword: adminPassword,
	})
	check(t, err)
	t.Cleanup(func() { check(t, node.Close()) })
	client, err := kgo.NewClient(kgo.SeedBrokers(node.Address()), kgo.SASL(scram.Auth{User: "admin", Pass: adminPassword}.AsSha512Mechanism()))
	check(t, err)
	t.Cleanup(client.Close)
	return node, kadm.NewClient(client)
}

func TestUsersAndACLsAreKeptAndGuardTheBackup(t *testing.T) {
	const oldPassword, newPassword, annsPassword = "the old password", "the new password", "the password of ann"
	post := func(node *splav.Node, path, user, password string, body []byte) ([]byte, error) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, node.HTTPURL()+path, bytes.NewReader(body))
		check(t, err)
		request.SetBasicAuth(user, password)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		check(t, err)
		defer response.Body.Close()
		return readAll(response)
	}
	source, admin := startSecured(t, oldPassword)
	_, err := admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "ann", Mechanism: kadm.ScramSha512, Iterations: 4096, Password: annsPassword}})
	check(t, err)
	for _, path := range []string{console.BackupPath, console.RestorePath, console.RestoreCheckPath} {
		if _, err := post(source, path, "ann", annsPassword, nil); err == nil || !strings.HasPrefix(err.Error(), "403") {
			t.Fatalf("%s without an ACL: %v", path, err)
		}
	}
	_, err = admin.CreateACLs(t.Context(), kadm.NewACLs().Allow("User:ann").Clusters().Operations(kadm.OpAlter).ResourcePatternType(kadm.ACLPatternLiteral))
	check(t, err)
	taken, err := post(source, console.BackupPath, "ann", annsPassword, nil)
	check(t, err)

	restored, _ := startSecured(t, newPassword)
	_, err = post(restored, console.RestorePath, "admin", newPassword, taken)
	check(t, err)
	for user, password := range map[string]string{"admin": newPassword, "ann": annsPassword} {
		_, err = post(restored, console.BackupPath, user, password, nil)
		check(t, err)
	}
}

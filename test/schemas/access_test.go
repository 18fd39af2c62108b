package schemas

import (
	"log/slog"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"github.com/twmb/franz-go/pkg/sr"

	"splav"
)

func TestASubjectHasItsTopicsACLs(t *testing.T) {
	const password, forbidden = "the password of every user here", 40301
	ctx := t.Context()
	node := must(splav.Start(ctx, splav.Config{
		NodeID: 1, DataDir: t.TempDir(), HTTPListen: "127.0.0.1:0", AdminPassword: password, Logger: slog.New(slog.DiscardHandler),
		Settings: map[string]string{"listeners": "SASL_PLAINTEXT://127.0.0.1:0", "sasl.enabled.mechanisms": "SCRAM-SHA-256"},
	}))(t)
	defer node.Close()
	client := must(kgo.NewClient(kgo.SeedBrokers(node.Address()), kgo.SASL(scram.Auth{User: "admin", Pass: password}.AsSha256Mechanism())))(t)
	defer client.Close()
	user := func(name string, operations ...kadm.ACLOperation) *sr.Client {
		admin := kadm.NewClient(client)
		must(admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: name, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}}))(t)
		must(admin.CreateACLs(ctx, kadm.NewACLs().Allow("User:"+name).Topics("orders").ResourcePatternType(kadm.ACLPatternLiteral).Operations(operations...)))(t)
		return connect(t, node.HTTPURL(), sr.BasicAuth(name, password))
	}
	admin := connect(t, node.HTTPURL(), sr.BasicAuth("admin", password))
	writer, reader, owner := user("writer", kadm.OpWrite), user("reader", kadm.OpRead), user("owner", kadm.OpDelete, kadm.OpAlterConfigs)
	secret := must(admin.CreateSchema(ctx, "secret-value", distinct("secret")))(t)
	order := must(writer.CreateSchema(ctx, "orders-value", distinct("order")))(t)

	want := func(what string, code int, err error) {
		t.Helper()
		if codeOf(err) != code {
			t.Errorf("%s: got %v (%d), want code %d", what, err, codeOf(err), code)
		}
	}
	want("no login", 401, errorOf(connect(t, node.HTTPURL()).SchemaByID(ctx, order.ID)))
	want("a reader by id", 0, errorOf(reader.SchemaByID(ctx, order.ID)))
	want("a reader registers", forbidden, errorOf(reader.CreateSchema(ctx, "orders-value", distinct("more"))))
	want("the admin by id", 0, errorOf(admin.SchemaByID(ctx, secret.ID)))
	want("another topic's id, from memory", 40403, errorOf(writer.SchemaByID(ctx, secret.ID)))
	want("the subjects of that id", 40403, errorOf(writer.SubjectsByID(ctx, secret.ID)))
	want("another topic's version", forbidden, errorOf(writer.SchemaByVersion(ctx, "secret-value", 1)))
	want("another topic's config", forbidden, writer.Compatibility(ctx, "secret-value")[0].Err)
	referring := sr.Schema{Schema: `["null","R"]`, References: []sr.SchemaReference{{Name: "R", Subject: "secret-value", Version: 1}}}
	want("a reference to it", forbidden, errorOf(writer.CreateSchema(ctx, "orders-key", referring)))
	if subjects, all := must(reader.Subjects(ctx))(t), must(reader.AllSchemas(ctx))(t); !slices.Equal(subjects, []string{"orders-value"}) || len(all) != 1 {
		t.Errorf("the reader sees %q and %+v", subjects, all)
	}
	none := sr.SetCompatibility{Level: sr.CompatNone}
	want("a writer sets the level", forbidden, writer.SetCompatibility(ctx, none, "orders-value")[0].Err)
	want("the owner sets the level", 0, owner.SetCompatibility(ctx, none, "orders-value")[0].Err)
	want("the owner sets everyone's", forbidden, owner.SetCompatibility(ctx, none)[0].Err)
	want("the owner sets the mode", forbidden, owner.SetMode(ctx, sr.ModeImport, "orders-key")[0].Err)
	want("a writer deletes", forbidden, errorOf(writer.DeleteSubject(ctx, "orders-value", sr.SoftDelete)))
	want("the owner deletes", 0, errorOf(owner.DeleteSubject(ctx, "orders-value", sr.SoftDelete)))
}

func errorOf[T any](_ T, err error) error { return err }

package console

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"github.com/twmb/franz-go/pkg/sr"

	"splav"
)

func TestMarkupStaysText(t *testing.T) {
	const markup = `<script>window.ran=1</script><img src=x onerror="window.ran=1">?a=1&b#%2F`
	quoted, err := json.Marshal(markup)
	check(t, err)
	f := start(t)
	f.createTopic("t", 1)
	f.produce(&kgo.Record{Topic: "t", Key: []byte(markup), Value: []byte(markup), Headers: []kgo.RecordHeader{{Key: markup, Value: []byte(markup)}}})
	check(t, f.connect(kgo.ConsumerGroup(markup), kgo.ClientID(markup), kgo.ConsumeTopics("t")).PollFetches(t.Context()).Err())
	f.register(markup, sr.Schema{Schema: `{"type":"enum","name":"e","symbols":["a"],"doc":` + string(quoted) + `}`})
	f.createQueue("q")
	f.bury("q", markup, markup)

	b := f.open()
	wantText := func(times string) {
		t.Helper()
		b.until(script(front+`.textContent.split(%q).length - 1 >= `+times, markup))
		if evaluate[bool](b, `Boolean(window.ran || document.querySelector("body script, main img, dialog img"))`) {
			t.Fatalf("markup became elements at %s", evaluate[string](b, "location.hash"))
		}
	}
	b.see("<script>window.ran=1</script>") // the finding quotes the reason
	wantText("0")
	b.visit("topics/t")
	wantText("2")
	b.press("0")
	wantText("4")
	b.visit("queues/q")
	b.press("0-0")
	wantText("2")
	b.visit("groups")
	b.press(markup)
	b.press("Members")
	b.seeColumn("Client", markup)
	wantText("2")
	b.visit("schemas")
	b.press(markup)
	b.see("Versions 1")
	wantText("1")
}

func TestSignInAndACLs(t *testing.T) {
	const password = "a pässword: long enough"
	node, err := splav.Start(t.Context(), splav.Config{
		NodeID: 1, DataDir: t.TempDir(), Listen: "SASL_PLAINTEXT://127.0.0.1:0", HTTPListen: "127.0.0.1:0",
		AdminPassword: "the admin's own password", Logger: slog.New(slog.DiscardHandler),
	})
	check(t, err)
	t.Cleanup(func() { check(t, node.Close()) })
	f := attach(t, node, kgo.SASL(scram.Auth{User: splav.DefaultAdminUser, Pass: "the admin's own password"}.AsSha256Mechanism()))
	for _, topic := range []string{"granted", "hidden"} {
		f.createTopic(topic, 1)
		f.produce(&kgo.Record{Topic: topic, Value: []byte("in " + topic)})
	}
	_, err = f.admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "reader", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}})
	check(t, err)
	_, err = f.admin.CreateACLs(t.Context(), kadm.NewACLs().Allow("User:reader").Topics("granted").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead))
	check(t, err)

	b := f.open(http.StatusUnauthorized, http.StatusForbidden)
	b.do(chromedp.KeyEvent("reader" + kb.Tab + "wrong" + kb.Enter))
	b.until(`document.querySelector("[role=alert]:not([hidden])")`)
	b.shoot("sign-in")
	b.set("password", password)
	b.press("Sign in")
	b.see("User:reader")
	if stored := evaluate[string](b, `JSON.stringify([document.cookie, sessionStorage, Object.keys(localStorage)])`); stored != `["",{},["theme"]]` {
		t.Errorf("the browser keeps %s", stored)
	}

	b.visit("topics")
	b.seeColumn("Name", "granted")
	b.press("granted")
	b.seeColumn("Value", "in granted")
	b.press("Produce a record")
	b.press("Produce")
	b.until(`/reader.*write/i.test(document.querySelector("dialog [role=alert]").innerText)`)
	b.visit("topics/hidden")
	b.see("You may not see this")
	b.shoot("refused")

	b.press("Sign out")
	b.see("Use the same user as your Kafka clients")
}

func TestANodeThatStopsIsNoticed(t *testing.T) {
	f := start(t)
	b := f.open(noAnswer, http.StatusServiceUnavailable)
	b.see("Nothing found")
	b.shoot("health-well")
	b.visit("no-such-page")
	b.see("The console has no such page")
	b.do(chromedp.KeyEvent("2"))
	b.see("Nodes up 1 of 1")
	check(t, f.node.Close())
	b.see("This is out of date. The node does not answer")
	b.shoot("out-of-date")
}

package splav_test

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/internal/dial"
	"splav/queue"
)

func TestAChallengeDoesNotTellWhoExists(t *testing.T) {
	config, challenges := securedOnLoopback(t), map[string]string{}
	for range 2 {
		node := start(t, config)
		for _, user := range []string{"admin", "nobody"} {
			conn := must(dial.Access{}.Open(t.Context(), node.Address()))(t)
			must(0, dial.Exchange(conn, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"}, &kmsg.SASLHandshakeResponse{Version: 1}))(t)
			var reply kmsg.SASLAuthenticateResponse
			must(0, dial.Exchange(conn, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,,n=" + user + ",r=nonce")}, &reply))(t)
			conn.Close()
			_, salt, _ := strings.Cut(string(reply.SASLAuthBytes), ",s=")
			if before, asked := challenges[user]; salt == "" || asked && salt != before {
				t.Errorf("%s has the salt %q, and had %q before the restart", user, salt, before)
			}
			challenges[user] = salt
		}
		stop(t, node)
	}
	if user, decoy := challenges["admin"], challenges["nobody"]; user == decoy || len(user) != len(decoy) {
		t.Errorf("got %q", challenges)
	}
}

func TestMetricsNameOnlyWhatTheCallerMayDescribe(t *testing.T) {
	config := securedOnLoopback(t)
	config.HTTPListen, config.Settings = "127.0.0.1:0", map[string]string{"offsets.topic.num.partitions": "1"}
	ctx, node := t.Context(), start(t, config)
	client := clientOf(t, node, asAdmin)
	admin := kadm.NewClient(client)
	must(0, must(admin.CreateTopics(ctx, 1, 1, nil, "open-topic", "hidden-topic"))(t).Error())(t)
	for _, group := range []string{"open-group", "hidden-group"} {
		var offsets kadm.Offsets
		offsets.AddOffset("open-topic", 0, 0, -1)
		offsets.AddOffset("hidden-topic", 0, 0, -1)
		must(0, admin.CommitAllOffsets(ctx, group, offsets))(t)
	}
	for _, name := range []string{"open-queue", "hidden-queue", "half-queue"} {
		must(0, node.Queues().Create(ctx, queue.Spec{Name: name, Partitions: 1}))(t)
	}
	alterUsers(t, client, nil, passwordOf("ann", adminPassword))
	for _, acls := range []*kadm.ACLBuilder{
		kadm.NewACLs().Clusters().ResourcePatternType(kadm.ACLPatternLiteral),
		kadm.NewACLs().Topics("open-", "half-").Groups("open-").ResourcePatternType(kadm.ACLPatternPrefixed),
	} {
		for _, created := range must(admin.CreateACLs(ctx, acls.Allow("User:ann").Operations(kadm.OpDescribe)))(t) {
			must(0, created.Err)(t)
		}
	}

	scrape := func(user string) string {
		request := must(http.NewRequestWithContext(ctx, http.MethodGet, node.HTTPURL()+"/metrics", nil))(t)
		request.SetBasicAuth(user, adminPassword)
		response := must(http.DefaultClient.Do(request))(t)
		defer response.Body.Close()
		return string(must(io.ReadAll(response.Body))(t))
	}
	all, some := scrape("admin"), scrape("ann")
	for series, shown := range map[string]bool{
		`splav_topic_end_offsets{topic="open-topic"}`:                      true,
		`splav_topic_end_offsets{topic="hidden-topic"}`:                    false,
		`splav_group_members{group="open-group"}`:                          true,
		`splav_group_members{group="hidden-group"}`:                        false,
		`splav_group_lag_records{group="open-group",topic="open-topic"}`:   true,
		`splav_group_lag_records{group="open-group",topic="hidden-topic"}`: false,
		`splav_group_lag_records{group="hidden-group",topic="open-topic"}`: false,
		`splav_queue_jobs{queue="open-queue"`:                              true,
		`splav_queue_jobs{queue="hidden-queue"`:                            false,
		`splav_queue_jobs{queue="half-queue"`:                              false,
	} {
		if toAdmin, toAnn := strings.Contains(all, series), strings.Contains(some, series); !toAdmin || toAnn != shown {
			t.Errorf("%s: shown to the admin %t, and to ann %t", series, toAdmin, toAnn)
		}
	}
	if line := regexp.MustCompile(`.*hidden-.*`).FindString(some); line != "" {
		t.Errorf("ann is shown %s", line)
	}
}

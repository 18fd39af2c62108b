package doctor_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"splav/admin"
	"splav/console"
)

func TestTopicsAndGroups(t *testing.T) {
	t.Parallel()
	c := start(t, 3, nil)
	t.Run("topics", func(t *testing.T) { manageTopics(t, c) })
	// Their names put them on different coordinators.
	for _, name := range []string{"billing1", "billing2", "billing3"} {
		t.Run(name, func(t *testing.T) { replay(t, c, name) })
	}
	list := get[console.GroupList](t, c, "groups?q=BILL&sort=lag&limit=2")
	if list.Total != 3 || len(list.Groups) != 2 || *list.Groups[0].Lag != 5 {
		t.Errorf("%+v", list)
	}
	ask[none](t, c, http.MethodDelete, "groups/billing1", none{}, http.StatusNoContent)
	ask[console.Error](t, c, http.MethodGet, "groups/billing1", none{}, http.StatusNotFound)

	ask[console.Queue](t, c, http.MethodPost, "queues", console.NewQueue{Name: "mail"}, http.StatusCreated)
	c.fill(t, "mail", 4, 0)
	poll(t, c.client(t, kgo.ShareGroup("mail"), kgo.ConsumeTopics("mail")))
	if g := get[console.GroupDetail](t, c, "groups/mail"); g.Type != "share" || len(g.Members) != 1 || g.Lag == nil || *g.Lag != 4 {
		t.Errorf("a share group: %+v", g)
	}

	var produced int64
	for _, node := range get[console.ClusterStatus](t, c, "cluster").Nodes {
		if produced += node.ProducedRecords; node.DiskBytes != volume || node.Replicas == 0 {
			t.Errorf("%+v", node)
		}
	}
	if produced < 3*15+7 {
		t.Errorf("the nodes count %d records", produced)
	}
}

func manageTopics(t *testing.T, c *cluster) {
	for _, name := range []string{"log-b", "log-a", "other"} {
		c.topic(t, console.NewTopic{Name: name, Partitions: 3})
	}
	c.fill(t, "log-b", 7, 0)
	if list := get[console.TopicList](t, c, "topics?q=log&offset=1"); list.Total != 2 || len(list.Topics) != 1 || list.Topics[0].Records != 7 || list.Topics[0].Bytes == 0 {
		t.Errorf("%+v", list)
	}
	ask[none](t, c, http.MethodPut, "topics/log-b/partitions", console.PartitionCount{Partitions: 5}, http.StatusNoContent)
	if detail := get[console.TopicDetail](t, c, "topics/log-b?limit=2"); detail.Partitions != 5 || len(detail.Page) != 2 || *detail.Page[0].End != 7 {
		t.Errorf("%+v", detail)
	}
	for want, change := range map[string]console.ConfigChange{"1000 true": {Set: map[string]string{"retention.ms": "1000"}}, "604800000 false": {Reset: []string{"retention.ms"}}} {
		ask[none](t, c, http.MethodPatch, "topics/log-a/configs", change, http.StatusNoContent)
		configs := get[[]console.TopicConfig](t, c, "topics/log-a/configs")
		got := configs[slices.IndexFunc(configs, func(c console.TopicConfig) bool { return c.Name == "retention.ms" })]
		if fmt.Sprint(got.Value, " ", got.Set) != want || got.Documentation == "" {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
	refusal := ask[console.Error](t, c, http.MethodPatch, "topics/log-a/configs", console.ConfigChange{Set: map[string]string{"retention.ms": "soon"}}, http.StatusBadRequest)
	if !strings.Contains(refusal.Message, "soon") {
		t.Errorf("%+v", refusal)
	}
	ask[console.Error](t, c, http.MethodPost, "topics", console.NewTopic{Name: "other"}, http.StatusConflict)
	ask[none](t, c, http.MethodDelete, "topics/other", none{}, http.StatusNoContent)
	ask[console.Error](t, c, http.MethodGet, "topics/other", none{}, http.StatusNotFound)
	ask[console.Error](t, c, http.MethodGet, "topics?limit=1001", none{}, http.StatusBadRequest)
}

func replay(t *testing.T, c *cluster, name string) {
	c.topic(t, console.NewTopic{Name: name, Partitions: 2})
	c.fill(t, name, 10, 3*time.Hour)
	c.fill(t, name, 5, time.Hour)
	member := c.member(t, name)
	for read := 0; read < 15; {
		read += len(poll(t, member))
	}
	check(t, member.CommitRecords(t.Context(), &kgo.Record{Topic: name, Offset: 12, LeaderEpoch: -1}))
	g := get[console.GroupDetail](t, c, "groups/"+name)
	if *g.Lag != 2 || *g.LagSeconds < 3600 || *g.LagSeconds > 4000 || len(g.Members[0].Assignment[name]) != 2 || g.Page[0].Member != g.Members[0].ID ||
		g.Page[1].Committed != nil || len(g.Rebalances) == 0 || g.Rebalances[0].Client != name+"-app" {
		t.Errorf("%+v", g)
	}

	path, request := "groups/"+name+"/replay", console.ReplayRequest{To: "2h ago"}
	if plan := ask[admin.ResetPlan](t, c, http.MethodPost, path, request, http.StatusOK); plan.Replayed != 3 || plan.LiveMembers != 1 || plan.Executed {
		t.Errorf("the preview: %+v", plan)
	}
	request.Execute = true
	if refusal := ask[console.Error](t, c, http.MethodPost, path, request, http.StatusConflict); !strings.Contains(refusal.Message, name+"-app") {
		t.Errorf("with a live member: %+v", refusal)
	}
	member.Close()
	if plan := ask[admin.ResetPlan](t, c, http.MethodPost, path, request, http.StatusOK); plan.Replayed != 3 || !plan.Executed {
		t.Errorf("the replay: %+v", plan)
	}
	member = c.member(t, name)
	if first := poll(t, member)[0]; first.Offset != 10 {
		t.Errorf("the group went on at %d", first.Offset)
	}
}

func TestMCPReadsWhatItsCallerMay(t *testing.T) {
	t.Parallel()
	c := start(t, 1, map[string]string{"listeners": "SASL_PLAINTEXT://127.0.0.1:0"})
	root := kadm.NewClient(c.client(t, kgo.SASL(scram.Auth{User: "admin", Pass: "secret"}.AsSha256Mechanism())))
	must(root.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "alice", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "secret"}}))(t)
	must(root.CreateACLs(t.Context(), kadm.NewACLs().Allow("User:alice").Topics("hers").Groups("hers").
		ResourcePatternType(kadm.ACLPatternPrefixed).Operations(kadm.OpDescribe)))(t)
	for _, name := range []string{"hers", "theirs"} {
		c.killJobs(t, name+"-jobs", "card declined")
		c.topic(t, console.NewTopic{Name: name, Partitions: 1})
		ask[console.Produced](t, c, http.MethodPost, "topics/"+name+"/records", console.NewRecord{}, http.StatusCreated)
		ask[admin.ResetPlan](t, c, http.MethodPost, "groups/"+name+"/replay", console.ReplayRequest{To: "earliest", Topics: []string{name}, Execute: true}, http.StatusOK)
	}
	ask[console.Error](t, c.as("alice"), http.MethodPost, "groups/hers/replay", console.ReplayRequest{To: "latest", Execute: true}, http.StatusForbidden)
	ask[console.Error](t, c.as("alice"), http.MethodPost, "groups/theirs/replay", console.ReplayRequest{To: "latest"}, http.StatusForbidden)
	ask[console.Error](t, c.as("alice"), http.MethodPost, "topics", console.NewTopic{Name: "hers2"}, http.StatusForbidden)
	ask[console.Error](t, c.as("alice"), http.MethodDelete, "topics/hers", none{}, http.StatusForbidden)

	connect := func(user string) (*mcp.ClientSession, error) {
		transport := &mcp.StreamableClientTransport{Endpoint: c.nodes[0].HTTPURL() + console.MCPPath, HTTPClient: &http.Client{Transport: c.as(user)}}
		return mcp.NewClient(&mcp.Implementation{Name: "assistant", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	}
	if _, err := connect(""); err == nil {
		t.Error("a stranger has connected")
	}
	for _, test := range []struct {
		user, tool, argument, name string
		refused                    bool
		has, lacks                 string
	}{
		{"admin", "health", "", "", false, "card declined", "lacks"},
		{"admin", "cluster", "", "", false, `"up":true`, "error"},
		{"admin", "lag", "", "", false, `"topics":["theirs"],"lag":1`, "error"},
		{"admin", "dead_letters", "queue", "theirs-jobs", false, "card declined", "error_code"},
		{"admin", "group", "group", "../topics", true, "does not exist", "theirs"},
		{"alice", "health", "", "", false, "hers-jobs has 1 dead letter", "theirs"},
		{"alice", "health", "", "", false, "lacks Describe on the cluster", "card declined"},
		{"alice", "lag", "", "", false, `"topics":["hers"],"lag":1`, "theirs"},
		{"alice", "queues", "", "", false, "hers-jobs", "theirs"},
		{"alice", "queue_stats", "queue", "hers-jobs", false, `"dead":1`, "theirs"},
		{"alice", "group", "group", "hers", false, `"committed":0`, "theirs"},
		{"alice", "group", "group", "theirs", true, "AUTHORIZATION_FAILED", "committed"},
		{"alice", "dead_letters", "queue", "hers-jobs", true, "AUTHORIZATION_FAILED", "card declined"},
		{"alice", "cluster", "", "", true, "AUTHORIZATION_FAILED", "nodes"},
	} {
		session, arguments := must(connect(test.user))(t), map[string]string{}
		if test.argument != "" {
			arguments[test.argument] = test.name
		}
		result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: test.tool, Arguments: arguments}))(t)
		if text := result.Content[0].(*mcp.TextContent).Text; result.IsError != test.refused || !strings.Contains(text, test.has) || strings.Contains(text, test.lacks) {
			t.Errorf("%+v: got %s", test, text)
		}
		for _, tool := range must(session.ListTools(t.Context(), nil))(t).Tools {
			if !tool.Annotations.ReadOnlyHint {
				t.Errorf("%s is not marked read-only", tool.Name)
			}
		}
		check(t, session.Close())
	}
}

package schemas

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"splav/test/target"
)

// exchange is "METHOD PATH [BODY]", its status, and a part of its reply.
type exchange struct {
	request string
	status  int
	reply   string
}

// converse sends each request to the next node, so every one is a read after another node's write.
func converse(t *testing.T, urls []string, exchanges []exchange) {
	t.Helper()
	for i, e := range exchanges {
		words := append(strings.SplitN(e.request, " ", 3), "")
		request := must(http.NewRequestWithContext(t.Context(), words[0], urls[i%len(urls)]+words[1], strings.NewReader(words[2])))(t)
		request.Header.Set("Content-Type", "application/vnd.schemaregistry.v1+json")
		response := must(http.DefaultClient.Do(request))(t)
		reply := string(must(io.ReadAll(response.Body))(t))
		response.Body.Close()
		if kind := response.Header.Get("Content-Type"); response.StatusCode != e.status || !strings.Contains(reply, e.reply) || kind != request.Header.Get("Content-Type") {
			t.Errorf("%.200s\ngot  %d %.300s (%s)\nwant %d %s", e.request, response.StatusCode, reply, kind, e.status, e.reply)
		}
	}
}

func TestTheAPI(t *testing.T) {
	var urls []string
	for _, node := range ownCluster(t, 3, nil).Nodes() {
		urls = append(urls, node.HTTPURL())
	}
	const asInt, asLong, asString = `{"schema":"\"int\""}`, `{"schema":"\"long\""}`, `{"schema":"\"string\""}`
	large := func(bytes int) string {
		return `{"schemaType":"JSON","schema":"{\"title\":\"` + strings.Repeat("<", bytes) + `\"}"}`
	}
	converse(t, urls, []exchange{
		{"GET /", 200, "{}"},
		{"GET /subjects", 200, "[]"},
		{"GET /config", 200, `{"compatibilityLevel":"BACKWARD"}`},
		{"GET /subjects/a/versions", 404, "40401"},
		{"GET /schemas/ids/1", 404, "40403"},
		{"POST /subjects/a/versions " + asInt, 200, `"id":1`},
		{"POST /subjects/a/versions " + asInt, 200, `"version":1,"id":1`},
		{"POST /subjects/b%2Fc/versions " + asInt, 200, `"subject":"b/c","version":1,"id":1`},
		{"POST /subjects/a/versions " + asLong, 200, `"version":2,"id":2`},
		{"POST /subjects/a/versions " + asString, 409, "written as long, read as string"},
		{`POST /subjects/a/versions {"schemaType":"JSON","schema":"{}"}`, 409, "version 2 is AVRO"},
		{`POST /subjects/a/versions {"schema":"{"}`, 422, "42201"},
		{`POST /subjects/a/versions {"schema":"\"long\"","ruleSet":{"domainRules":[{}]}}`, 422, "42210"},
		{`POST /subjects/a/versions {"schema":"\"double\"","id":9}`, 422, "42205"},
		{"POST /subjects/a%00/versions " + asInt, 422, "42208"},
		{"POST /subjects/a/versions " + large(1<<20), 422, "42209"},
		{"POST /subjects/a " + asLong, 200, `"version":2`},
		{"POST /subjects/a " + asString, 404, "40403"},
		{"POST /compatibility/subjects/a/versions/1 " + asInt, 200, `{"is_compatible":true}`},
		{"POST /compatibility/subjects/a/versions/latest?verbose=true " + asInt, 200, `false,"messages":["BACKWARD`},
		{"GET /subjects/a/versions/3", 404, "40402"},
		{"GET /subjects/a/versions/0", 422, "42202"},
		{"GET /subjects/a/versions/latest/schema", 200, `"long"`},
		{"GET /schemas/ids/1/subjects", 200, `["a","b/c"]`},
		{"GET /schemas?offset=1&limit=1", 200, `[{"subject":"a","version":2,"id":2,"schema":"\"long\""}]`},

		{"GET /config/a", 404, "40408"},
		{`PUT /config/a {"compatibility":"sideways"}`, 422, "42203"},
		{`PUT /config/a {"compatibility":"NONE","alias":"b"}`, 422, "alias"},
		{`PUT /config/a {"compatibility":"none"}`, 200, `{"compatibility":"NONE"}`},
		{"GET /config/a", 200, "NONE"},
		{"DELETE /config/a", 200, "NONE"},
		{"GET /config/a?defaultToGlobal=true", 200, "BACKWARD"},

		{"DELETE /subjects/a/versions/2?permanent=true", 404, "40407"},
		{"DELETE /subjects/a/versions/latest", 200, "2"},
		{"DELETE /subjects/a/versions/2", 404, "40406"},
		{"GET /subjects/a/versions", 200, "[1]"},
		{"GET /subjects/a/versions?deleted=true", 200, "[1,2]"},
		{"GET /schemas/ids/2", 200, "long"},
		{"GET /schemas/ids/2", 200, "long"},
		{"GET /schemas/ids/2", 200, "long"},
		{"DELETE /subjects/a?permanent=true", 404, "40405"},
		{"DELETE /subjects/a", 200, "[1]"},
		{"DELETE /subjects/a", 404, "40404"},
		{"GET /subjects?deletedOnly=true", 200, `["a"]`},
		{"DELETE /subjects/a?permanent=true", 200, "[1,2]"},
		{"GET /schemas/ids/2", 404, "40403"},
		{"GET /schemas/ids/2", 404, "40403"},
		{"GET /schemas/ids/2", 404, "40403"},
		{"POST /subjects/a/versions " + asString, 200, `"version":1,"id":3`},

		{"GET /mode/a", 404, "40409"},
		{`PUT /mode {"mode":"sideways"}`, 422, "42204"},
		{`PUT /mode {"mode":"READONLY"}`, 200, "READONLY"},
		{"POST /subjects/a/versions " + asString, 200, `"id":3`},
		{"POST /subjects/new/versions " + asString, 422, "42205"},
		{"DELETE /subjects/a", 422, "42205"},
		{`PUT /mode {"mode":"IMPORT"}`, 422, "force"},
		{`PUT /mode?force=true {"mode":"IMPORT"}`, 200, "IMPORT"},
		{`POST /subjects/old/versions {"schema":"\"long\"","id":500,"version":7}`, 200, `"version":7,"id":500`},
		{`POST /subjects/old/versions {"schema":"\"null\"","id":400,"version":4}`, 200, `"version":4,"id":400`},
		{`POST /subjects/old/versions {"schema":"\"float\"","id":500}`, 422, "belongs to another"},
		{`POST /subjects/old/versions {"schema":"\"float\"","id":501,"version":7}`, 422, "has id 500"},
		{"POST /subjects/old/versions " + asInt, 422, "with its id"},
		{"DELETE /mode", 200, "IMPORT"},
		{`POST /subjects/old/versions {"schema":"\"double\""}`, 200, `"version":8,"id":501`},

		{"POST /subjects/large/versions " + large(1<<20-20), 200, `"id":502`},
		{"POST /subjects/large " + large(1<<20-20), 200, `"id":502`},
		{"GET /schemas/ids/502/schema", 200, "<<<"},
	})
}

func TestFranzGo(t *testing.T) {
	nodes, ctx := everyNode(t), t.Context()
	for kind, texts := range map[sr.SchemaType][4]string{
		sr.TypeAvro:     {"Part", `{"type":"fixed","name":"Part","size":2}`, `["null","Part"]`, `"int"`},
		sr.TypeProtobuf: {"part.proto", `message Part {}`, `import "part.proto"; message M { optional Part p = 1; }`, `message Other {}`},
		sr.TypeJSON:     {"part.json", `{"type":"string"}`, `{"items":{"$ref":"part.json"}}`, `{"items":{"type":"null"}}`},
	} {
		part, whole := target.UniqueName(t), target.UniqueName(t)
		must(nodes[0].CreateSchema(ctx, part, sr.Schema{Type: kind, Schema: texts[1]}))(t)
		given := sr.Schema{Type: kind, Schema: texts[2], References: []sr.SchemaReference{{Name: texts[0], Subject: part, Version: 1}}}
		created := must(nodes[1].CreateSchema(ctx, whole, given))(t)
		byID := must(nodes[2].SchemaByID(ctx, created.ID))(t)
		if byID.Type != kind || !slices.Equal(byID.References, given.References) || must(nodes[0].LookupSchema(ctx, whole, byID))(t).ID != created.ID {
			t.Errorf("registered %+v, and got %+v", created, byID)
		}
		if referrers := must(nodes[2].SchemaReferences(ctx, part, 1))(t); len(referrers) != 1 || referrers[0].Subject != whole {
			t.Errorf("%s is referred to by %+v", part, referrers)
		}
		breaking := sr.Schema{Type: kind, Schema: texts[3]}
		if verdict := must(nodes[0].CheckCompatibility(sr.WithParams(ctx, sr.Verbose), whole, -1, breaking))(t); verdict.Is || len(verdict.Messages) != 1 {
			t.Errorf("%s: %+v", kind, verdict)
		}
		_, incompatible := nodes[1].CreateSchema(ctx, whole, breaking)
		_, referred := nodes[2].DeleteSubject(ctx, part, sr.SoftDelete)
		if codeOf(incompatible) != sr.ErrIncompatibleSchema.Code || codeOf(referred) != sr.ErrReferenceExists.Code {
			t.Errorf("%s: got %v and %v", kind, incompatible, referred)
		}
		set := nodes[0].SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatNone}, whole)[0]
		if _, err := nodes[1].CreateSchema(ctx, whole, breaking); cmp.Or(set.Err, err) != nil || len(must(nodes[2].Schemas(ctx, whole))(t)) != 2 {
			t.Errorf("%s under NONE: %v, %v", kind, set.Err, err)
		}
	}
}

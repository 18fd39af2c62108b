package access

import (
	"net/http"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/console"
	"splav/test/target"
)

// A queue's routes check several resources in their handlers. Each is needed, and together they are enough.
func TestQueueRoutesNeedWhatTheManualSays(t *testing.T) {
	if target.IsKafka() {
		t.Skip("Kafka has no HTTP")
	}
	s := startServer(t)
	root := s.as(t, admin)
	type acls = []kmsg.CreateACLsRequestCreation
	onTopic := func(operation kmsg.ACLOperation) acls { return acls{acl(allowed, need{operation, topic}, "q")} }
	onGroup := func(operation kmsg.ACLOperation) acls { return acls{acl(allowed, need{operation, group}, "q")} }
	onDead := func(operation kmsg.ACLOperation) acls { return acls{acl(allowed, need{operation, topic}, "dlq.q")} }
	const create, remove = kmsg.ACLOperationCreate, kmsg.ACLOperationDelete
	work := slices.Concat(onTopic(read), onGroup(read))
	for _, c := range []struct {
		method, path, body string
		needs              acls
	}{
		{"POST", "", `{"name":"q"}`, slices.Concat(onTopic(create), onDead(create), onTopic(read), onDead(write), onGroup(kmsg.ACLOperationAlterConfigs))},
		{"POST", "/q/jobs", "job", onTopic(write)},
		{"GET", "/q/stats", "", slices.Concat(onTopic(describe), onGroup(describe))},
		{"GET", "/q/jobs/0-0", "", work},
		{"DELETE", "/q/jobs/0-0", "", work},
		{"POST", "/q/receive", "", work},
		{"POST", "/q/ack", `{"receipts":["0-0.A"]}`, work},
		{"GET", "/q/dead", "", slices.Concat(work, onDead(read))},
		{"POST", "/q/dead/retry", `{"all":true}`, slices.Concat(work, onDead(read), onTopic(write))},
		{"DELETE", "/q", "", slices.Concat(onTopic(remove), onGroup(remove), onDead(remove))},
	} {
		try := func(granted acls) (int, string) {
			root.allow("q") // takes all away
			root.grant(granted...)
			return s.callHTTP(t, c.method, console.QueuesPath+c.path, c.body, allowed)
		}
		for i, missing := range c.needs {
			if status, body := try(slices.Delete(slices.Clone(c.needs), i, i+1)); status != http.StatusForbidden {
				t.Errorf("%s %s without %s on %s %s: %d %s", c.method, c.path, missing.Operation, missing.ResourceType, missing.ResourceName, status, body)
			}
		}
		if status, body := try(c.needs); status >= http.StatusMultipleChoices {
			t.Errorf("%s %s with all it needs: %d %s", c.method, c.path, status, body)
		}
	}
}

package queues

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"splav/console"
	"splav/settings"
	"splav/test/target"
)

func receiptOf(job console.Job, more string) string {
	return fmt.Sprintf(`{"receipt":%q%s}`, job.Receipt, more)
}

func TestEveryByteSurvivesEveryDoor(t *testing.T) {
	q := newQueue(t)
	var all []byte
	for b := range 256 {
		all = append(all, byte(b))
	}
	for range 2 {
		q.call("POST", "/jobs?key=%ff%00", string(all))
	}
	q.run(string(all), "send", "--whole")
	wantEqual(t, "a command's input", q.run("", "work", "--max", "1", "--", "cat"), string(all))
	key, value := q.receive("")[0].Bytes()
	wantEqual(t, "over HTTP", [][]byte{key, value}, [][]byte{{0xff, 0}, all})
	wantEqual(t, "a share consumer's record", q.poll(q.shareConsumer()).Value, all)
}

func TestIdempotencyKeyMakesOneJob(t *testing.T) {
	q := newQueue(t, "--partitions", "3")
	first := decode[console.SentJob](t, q.call("POST", "/jobs", "a", "Idempotency-Key: order-7"))
	for range 3 {
		wantEqual(t, "a repetition", decode[console.SentJob](t, q.call("POST", "/jobs", "a", "Idempotency-Key: order-7")), console.SentJob{ID: first.ID, Duplicate: true})
	}
	q.run("a\n", "send", "--id", "order-7")
	wantEqual(t, "counts", q.counts(), counts{1, 0, 0, 0})
}

func TestNackExtendAndStaleReceipts(t *testing.T) {
	q := newQueue(t, "--retry", "1h,1h", "--timeout", "1s")
	q.call("POST", "/jobs", "job")
	first := q.receive("")[0]
	q.call("POST", "/nack", receiptOf(first, `,"reason":"not yet","delay":"10ms"`))
	second := q.receive("wait=50s")[0]
	q.call("POST", "/extend", receiptOf(second, `,"timeout":"10m"`))
	wantEqual(t, "attempts", second.Attempts, 2)
	status, _ := q.try("POST", "/ack", receiptOf(first, ""))
	wantEqual(t, "acknowledging with an old receipt", status, http.StatusConflict)
	wantEqual(t, "jobs while the lock is extended", values(q.receive("wait=2s")), nil)

	refused := decode[console.Refusals](t, q.call("POST", "/nack", fmt.Sprintf(`{"receipts":[%q,"junk",%q],"dead":true,"reason":"hopeless"}`, first.Receipt, second.Receipt))).Refused
	if len(refused) != 2 || refused[second.Receipt] != nil {
		t.Fatalf("refused %v", refused)
	}
	q.awaitCounts(counts{0, 0, 0, 1})
	if letter := decode[console.DeadLetters](t, q.call("GET", "/dead", "")).Jobs[0]; !strings.Contains(letter.Reason, "hopeless") {
		t.Errorf("it died of %q", letter.Reason)
	}
}

func TestLongPollIsWokenOnAnyNodeAndPartition(t *testing.T) {
	q := newQueue(t, "--partitions", "3")
	for i := range 6 {
		q.call("POST", fmt.Sprintf("/jobs?delay=200ms&key=%d", i), "due")
		jobs := q.receive("wait=50s")
		wantEqual(t, "jobs", values(jobs), []string{"due"})
		q.call("POST", "/ack", receiptOf(jobs[0], ""))
	}
}

func TestBadRequestsSendNothing(t *testing.T) {
	q := newQueue(t, "--max-length", "1")
	for _, c := range []struct {
		request, body string
		status        int
		says          string
	}{
		{"POST /jobs?delay=soon", "x", 400, "delay"},
		{"POST /jobs?dealy=5s", "x", 400, "dealy"},
		{"POST /jobs?delay=5s;ttl=1s", "x", 400, "malformed"},
		{"POST /jobs?priority=256", "x", 400, "priority"},
		{"POST /jobs", strings.Repeat("x", 2<<20), 413, ""},
		{"POST /batch", `{"jobs":[{"value":"a","value_base64":"YQ=="}]}`, 400, "both"},
		{"POST /batch", "{\"jobs\":[{\"value\":\"\xff\"}]}", 400, "UTF-8"},
		{"POST /batch", `{"jobs":[{"body":"a"}]}`, 400, "body"},
		{"POST /receive?wait=20", "", 400, "unit"},
		{"POST /receive?max=1001", "", 400, "max"},
		{"POST /receive", `{"wait":"5s"}`, 400, "wait"},
		{"POST /ack", "", 400, "receipt"},
		{"POST /ack", `{"receipt":"junk"}`, 400, "receipt"},
		{"GET /jobs/seven", "", 400, "id"},
		{"GET /jobs/0-7", "", 404, ""},
		{"GET /jobs/9-0", "", 404, ""},
		{"POST /dead/retry", "", 400, "all"},
		{"POST -missing/jobs", "x", 404, "-missing"},
		{"POST -missing/receive", "", 404, "-missing"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		if status, reply := q.try(method, path, c.body); status != c.status || !strings.Contains(reply, c.says) {
			t.Errorf("%s: got %d %s; want %d and a word on %q", c.request, status, reply, c.status, c.says)
		}
	}
	q.call("POST", "/jobs", "fits")
	if status, reply := q.try("POST", "/jobs", "too many"); status != http.StatusTooManyRequests {
		t.Errorf("a full queue answered %d %s", status, reply)
	}
	wantEqual(t, "counts", q.counts(), counts{1, 0, 0, 0})
}

func TestSendHonoursTheTopicsSchemaCheck(t *testing.T) {
	q := newQueue(t)
	set := exec.CommandContext(q.ctx, target.Binary(t), "config", "set", "topic", q.name, settings.ValidateValuesConfig+"=true", "--execute", "--brokers", q.brokers[0])
	check(t, set.Run())
	response, err := http.Post(q.urls[0]+"/subjects/"+q.name+"-value/versions", "application/json", strings.NewReader(`{"schema":"\"null\""}`))
	check(t, err)
	defer response.Body.Close()
	var registered struct{ ID uint32 }
	check(t, json.NewDecoder(response.Body).Decode(&registered))

	withID := func(id uint32) string { return string(binary.BigEndian.AppendUint32([]byte{0}, id)) }
	for _, job := range []string{"plain", withID(registered.ID + 1000)} {
		if status, reply := q.try("POST", "/jobs", job); status != http.StatusBadRequest || !strings.Contains(reply, "schema") {
			t.Errorf("sending %q: %d %s", job, status, reply)
		}
	}
	q.call("POST", "/jobs", withID(registered.ID))
	wantEqual(t, "counts", q.counts(), counts{1, 0, 0, 0})
}

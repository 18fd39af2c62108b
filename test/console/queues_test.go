package console

import (
	"slices"
	"testing"
)

func TestDeadJobsAreRetried(t *testing.T) {
	f := start(t)
	f.createQueue("emails")
	for _, value := range []string{"a", "b", "c", "d", "e"} {
		f.bury("emails", value, "refused "+value)
	}
	wantJobs := func(want ...string) {
		t.Helper()
		var got []string
		for range want {
			got = append(got, *f.receive("emails").Value)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("a worker got %q, want %q", got, want)
		}
	}

	b := f.open()
	b.press("Open queue") // from the finding on the front page
	b.see("Dead 5")
	b.press("Retry all")
	b.press("Cancel")

	b.press("0-1")
	b.see("Dead job 0-1", "refused b Attempts 1")
	b.press("Retry this job")
	b.press("Retry")
	b.seeColumn("Value", "a", "c", "d", "e")
	wantJobs("b")

	b.press("Select 0-0")
	b.press("Select 0-3")
	b.press("Retry selected")
	b.see("Retry 2 dead jobs?")
	b.press("Retry")
	b.seeColumn("Value", "c", "e")
	wantJobs("a", "d")

	b.press("Retry all")
	b.press("Retry")
	b.see("No dead jobs", "Dead 0")
	wantJobs("c", "e")
}

func TestCreateAQueueAndSendAJob(t *testing.T) {
	b := start(t).open()
	b.visit("queues")
	b.press("Create queue")
	b.set("name", "reports", "retry", "10s, 1m")
	b.press("Create")
	b.see("Attempts 3 Back-offs 10s, 1m")
	b.press("Send a job")
	b.set("value", "later", "delay", "1h")
	b.press("Send")
	b.see("Ready 0 Delayed 1")
	b.press("Delete")
	b.set("name", "reports")
	b.press("Delete queue")
	b.see("No queues yet")
}

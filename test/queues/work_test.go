package queues

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"splav/console"
)

// gate returns a job's command that prints the job and ends when open is called.
func gate(t *testing.T) (command []string, open func()) {
	file := filepath.Join(t.TempDir(), "open")
	script := `echo "$(cat)"; while [ -d "${0%/*}" ] && [ ! -e "$0" ]; do sleep 0.3; done`
	return []string{"--", "sh", "-c", script, file}, func() { check(t, os.WriteFile(file, nil, 0o600)) }
}

func TestFortyWorkersAreAllBusyOnOnePartition(t *testing.T) {
	t.Parallel()
	t.Run("commands", func(t *testing.T) {
		q := newQueue(t)
		command, open := gate(t)
		var workers []func() string
		for range 4 {
			_, finish := q.start(append([]string{"--concurrency", "10", "--max", "10"}, command...)...)
			workers = append(workers, finish)
		}
		q.run(strings.Repeat("job\n", 40), "send")
		q.awaitCounts(counts{0, 0, 40, 0})
		open()
		for _, finish := range workers {
			wantEqual(t, "a worker's jobs", finish(), strings.Repeat("job\n", 10))
		}
		wantEqual(t, "what is left", q.counts(), counts{})
	})
	t.Run("share consumers", func(t *testing.T) {
		q := newQueue(t, "--timeout", "10m")
		q.run(strings.Repeat("job\n", 80), "send") // the client fetches one ahead
		var consumers []*kgo.Client
		for range 40 {
			consumers = append(consumers, q.shareConsumer())
		}
		held := map[int64]bool{}
		for _, consumer := range consumers {
			held[q.poll(consumer).Offset] = true
		}
		wantEqual(t, "jobs that are held at once", len(held), 40)
		for _, consumer := range consumers {
			go consumer.Close() // each may wait out a long poll
		}
	})
}

func TestJobThatOutlastsItsLockManyTimesRunsOnce(t *testing.T) {
	q := newQueue(t, "--timeout", "3s")
	q.run("report\n", "send")
	_, finish := q.start("--max", "1", "--", "sh", "-c", "cat; sleep 13")
	q.awaitCounts(counts{0, 0, 1, 0})
	wantEqual(t, "what another worker gets meanwhile", values(q.receive("wait=12s")), nil)
	wantEqual(t, "the worker's jobs", finish(), "report")
	wantEqual(t, "what is left", q.counts(), counts{})
}

func TestPoisonJobDiesAndCostsItsNeighboursNothing(t *testing.T) {
	q := newQueue(t, "--retry", "500ms,1s")
	q.run("before\npoison\nafter\n", "send", "--key", "k")
	script := `job=$(cat); echo "$job $SPLAV_JOB_ATTEMPT $(date +%s%3N)"; [ "$job" != poison ] || { echo cannot digest >&2; exit 7; }`
	var runs []string
	var moments []int64
	for line := range strings.Lines(q.run("", "work", "--max", "5", "--", "sh", "-c", script)) {
		fields := strings.Fields(line)
		runs = append(runs, fields[0]+"#"+fields[1])
		if moment, _ := strconv.ParseInt(fields[2], 10, 64); fields[0] == "poison" {
			moments = append(moments, moment)
		}
	}
	slices.Sort(runs)
	wantEqual(t, "runs", runs, []string{"after#1", "before#1", "poison#1", "poison#2", "poison#3"})
	if moments[1]-moments[0] < 500 || moments[2]-moments[1] < 1000 {
		t.Errorf("the attempts came at %v ms, sooner than their back-offs", moments)
	}

	q.awaitCounts(counts{0, 0, 0, 1})
	letter := decode[[]console.Job](t, q.run("", "dead list", "--json"))[0]
	wantEqual(t, "the letter", []string{*letter.Key, *letter.Value, letter.Origin, strconv.Itoa(letter.Attempts)}, []string{"k", "poison", "0-1", "3"})
	if !strings.Contains(letter.Reason, "exit status 7: cannot digest") {
		t.Errorf("it died of %q", letter.Reason)
	}
	q.run("", "dead retry", letter.ID, "--execute")
	again := q.poll(q.shareConsumer())
	wantEqual(t, "the retried job", string(again.Value)+"#"+strconv.Itoa(int(again.DeliveryCount())), "poison#1")
}

func TestUrgentJobOvertakesFiftyThousand(t *testing.T) {
	q := newQueue(t)
	q.run(strings.Repeat("bulk\n", 50_000), "send")
	q.run("first\n", "send", "--priority", "200")
	q.call("POST", "/jobs?priority=100", "second")
	third := &kgo.Record{Value: []byte("third"), Headers: []kgo.RecordHeader{{Key: "splav-priority", Value: []byte("1")}}}
	check(t, q.client().ProduceSync(q.ctx, third).FirstErr())
	wantEqual(t, "counts", q.counts(), counts{50_003, 0, 0, 0})

	wantEqual(t, "the command line's job", q.run("", "work", "--max", "1", "--", "cat"), "first")
	wantEqual(t, "HTTP's", values(q.receive("")), []string{"second"})
	wantEqual(t, "a share consumer's", string(q.poll(q.shareConsumer()).Value), "third")
}

func TestSIGTERMLetsRunningJobsFinish(t *testing.T) {
	q := newQueue(t, "--timeout", "10m")
	command, open := gate(t)
	worker, finish := q.start(append([]string{"--concurrency", "2"}, command...)...)
	q.run("running\n", "send")
	q.awaitCounts(counts{0, 0, 1, 0})
	check(t, worker.Signal(syscall.SIGTERM))
	open()
	wantEqual(t, "the worker's jobs", finish(), "running\n")

	// The poll that it abandoned takes nothing with it.
	for range 3 {
		q.call("POST", "/jobs", "later")
	}
	wantEqual(t, "counts", q.counts(), counts{3, 0, 0, 0})
}

func TestJobTimeoutEndsAllThatTheJobStarted(t *testing.T) {
	q := newQueue(t, "--retry", "1h")
	q.run("hang\n", "send")
	// Standard output stays open for as long as any of them lives.
	cmd := q.command("work", "--max", "1", "--job-timeout", "1s", "--", "sh", "-c", `trap "" TERM; sleep 600 & wait`)
	cmd.WaitDelay = time.Minute
	_, err := cmd.Output()
	check(t, err)
	job := decode[console.Job](t, q.run("", "show", "0-0", "--json"))
	wantEqual(t, "the job", []string{string(job.State), job.Reason}, []string{"delayed", "timed out after 1s"})
}

package fault

import (
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"time"
)

// journal gathers the logs of all nodes, on the trial's clock.
type journal struct {
	began time.Time
	mu    sync.Mutex
	text  strings.Builder
}

func newJournal() *journal { return &journal{began: time.Now()} }

func (j *journal) add(node int32, line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	fmt.Fprintf(&j.text, "%8.3fs node %d %s\n", time.Since(j.began).Seconds(), node, strings.TrimSpace(line))
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

// handler takes one process's log, until it is killed.
func (j *journal) handler(node int32, killed <-chan struct{}) slog.Handler {
	return slog.NewTextHandler(journalWriter{j, node, killed}, &slog.HandlerOptions{
		Level: slog.LevelDebug,
		ReplaceAttr: func(_ []string, attribute slog.Attr) slog.Attr {
			if attribute.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return attribute
		},
	})
}

type journalWriter struct {
	journal *journal
	node    int32
	killed  <-chan struct{}
}

func (w journalWriter) Write(line []byte) (int, error) {
	select {
	case <-w.killed:
	default:
		w.journal.add(w.node, string(line))
	}
	return len(line), nil
}

var loggedMessage = regexp.MustCompile(`msg=(?:"([^"]*)"|(\S+))`)

// tally counts each message, which shows what the faults made the nodes do.
func (j *journal) tally(into Tally) {
	for _, match := range loggedMessage.FindAllStringSubmatch(j.String(), -1) {
		into["logged: "+match[1]+match[2]]++
	}
}

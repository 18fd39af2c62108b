// Package rebalance remembers why a group's membership changed, under either
// protocol. The history is in the coordinator's memory only, so it starts afresh
// when the group moves to another node.
package rebalance

import (
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// MaxEvents is how many a group keeps.
	MaxEvents = 32
	// maxTextBytes bounds each text of a client's that is kept or logged.
	maxTextBytes       = 255
	eventOverheadBytes = 160
)

// Cause is the kind of reason for a rebalance.
type Cause string

// The causes. Many clients leave by themselves when they miss
// max.poll.interval.ms; that is PollTimeout too if they say so.
const (
	Joined         Cause = "joined"
	Left           Cause = "left"
	Subscription   Cause = "subscription"
	SessionTimeout Cause = "session_timeout"
	PollTimeout    Cause = "poll_timeout"
	Other          Cause = "other"
)

// Causes lists them all.
var Causes = [...]Cause{Joined, Left, Subscription, SessionTimeout, PollTimeout, Other}

// Leaving is the cause for a member that leaves and gives this reason.
func Leaving(clientReason string) Cause {
	if strings.Contains(clientReason, "poll timeout") { // the Java client's words
		return PollTimeout
	}
	return Left
}

// Event is the start of a rebalance, or a member's time-out during one.
type Event struct {
	Time time.Time `json:"time"`
	// Generation is the generation, or the group epoch, that was ending.
	Generation int32 `json:"generation"`
	// Started is false if a rebalance was already under way.
	Started bool   `json:"started"`
	Cause   Cause  `json:"cause"`
	Reason  string `json:"reason"`

	Member       string `json:"member,omitempty"`
	Client       string `json:"client,omitempty"`
	Host         string `json:"host,omitempty"`
	ClientReason string `json:"client_reason,omitempty"`
}

// IsTimeout reports that a member was too slow or silent.
func (e *Event) IsTimeout() bool { return e.Cause == SessionTimeout || e.Cause == PollTimeout }

// Attrs describes the event for the log.
func (e *Event) Attrs(group string) []slog.Attr {
	attrs := []slog.Attr{
		slog.String("group", group), slog.Int("generation", int(e.Generation)),
		slog.String("cause", string(e.Cause)), slog.String("reason", e.Reason),
		slog.String("member", e.Member), slog.String("client", e.Client), slog.String("host", e.Host), slog.String("client_reason", e.ClientReason),
	}
	return slices.DeleteFunc(attrs, func(a slog.Attr) bool { return a.Value.Equal(slog.StringValue("")) })
}

func (e *Event) bytes() int {
	return eventOverheadBytes + len(e.Member) + len(e.Client) + len(e.Host) + len(e.ClientReason)
}

// Counts are the rebalances that have started on a node, in the order of Causes.
type Counts [len(Causes)]atomic.Uint64

// History is a group's latest events. The zero History is empty.
type History struct {
	events []Event
	bytes  int
}

// Add keeps an event, and returns it as kept. It counts one that started a
// rebalance, unless counts is nil.
func (h *History) Add(e Event, counts *Counts) Event {
	for _, text := range []*string{&e.Member, &e.Client, &e.Host, &e.ClientReason} {
		*text = strings.Clone((*text)[:min(len(*text), maxTextBytes)])
	}
	if len(h.events) == MaxEvents {
		h.bytes -= h.events[0].bytes()
		h.events = slices.Delete(h.events, 0, 1)
	}
	h.events = append(h.events, e)
	h.bytes += e.bytes()
	if e.Started && counts != nil {
		counts[slices.Index(Causes[:], e.Cause)].Add(1)
	}
	return e
}

// Events returns a copy, oldest first.
func (h *History) Events() []Event { return slices.Clone(h.events) }

// Bytes estimates the memory that the history takes.
func (h *History) Bytes() int { return h.bytes }

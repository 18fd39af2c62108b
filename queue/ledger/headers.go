package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/protocol"
	"splav/settings"
)

// The headers that a job may have. Their case does not matter.
const (
	DelayHeader     = "splav-delay"
	DeliverAtHeader = "splav-deliver-at"
	PriorityHeader  = "splav-priority"
	TTLHeader       = "splav-ttl"
	// GroupHeader keeps a job from all share groups but one.
	GroupHeader = "splav-group"

	headerPrefix       = "splav-"
	maxTermBytes       = 64
	earliestDeliveryMs = 1e12 // in 2001; a smaller number is more likely in seconds
)

// Terms is what a job's headers ask for.
type Terms struct {
	Delay, TTL  time.Duration
	DeliverAtMs int64
	Priority    uint8
	Group       []byte // part of the headers; nil for all groups
}

// IsTerm reports whether a header is one of splav's, known or not.
func IsTerm(name []byte) bool {
	return len(name) >= len(headerPrefix) && name[len(headerPrefix)-1] == '-' && bytes.EqualFold(name[:len(headerPrefix)], []byte(headerPrefix))
}

// ParseTerms reads a record's headers, and reports whether any is splav's.
func ParseTerms(headers []byte) (terms Terms, found bool, err error) {
	const timing = 1
	var seen int
	for key, value := range protocol.Headers(headers) {
		if !IsTerm(key) {
			continue
		}
		is := func(name string) bool { return bytes.EqualFold(key, []byte(name)) }
		text := string(bytes.TrimSpace(value[:min(len(value), maxTermBytes)]))
		var kind int
		switch {
		case is(GroupHeader):
			if kind, terms.Group = 8, value; len(value) == 0 {
				err = errors.New("want a group's name")
			}
		case len(value) > maxTermBytes:
			err = fmt.Errorf("want at most %d bytes", maxTermBytes)
		case is(DelayHeader):
			kind = timing
			terms.Delay, err = settings.ParseWait(text)
		case is(DeliverAtHeader):
			kind = timing
			terms.DeliverAtMs, err = parseTime(text)
		case is(TTLHeader):
			kind = 2
			if terms.TTL, err = settings.ParseWait(text); err == nil && terms.TTL == 0 {
				err = errors.New("want more than zero")
			}
		case is(PriorityHeader):
			kind = 4
			terms.Priority, err = parsePriority(text)
		default:
			err = errors.New("the known headers are " + strings.Join([]string{DelayHeader, DeliverAtHeader, PriorityHeader, TTLHeader, GroupHeader}, ", "))
		}
		if err == nil && seen&kind != 0 {
			err = fmt.Errorf("a record takes each header once, and only one of %s and %s", DelayHeader, DeliverAtHeader)
		}
		if seen |= kind; err != nil {
			return Terms{}, true, fmt.Errorf("%w: header %.100q with value %.100q: %w", kerr.InvalidRecord, key, value, err)
		}
	}
	return terms, seen != 0, nil
}

func parsePriority(text string) (uint8, error) {
	priority, err := strconv.ParseUint(text, 10, 8)
	if err != nil {
		return 0, errors.New("want a whole number from 0 to 255, as text")
	}
	return uint8(priority), nil
}

func parseTime(text string) (ms int64, err error) {
	if ms, err := strconv.ParseInt(text, 10, 54); err == nil && ms >= earliestDeliveryMs {
		return ms, nil
	}
	at, err := time.Parse(time.RFC3339Nano, strings.ToUpper(strings.Replace(text, " ", "T", 1)))
	if err != nil {
		return 0, errors.New("want a time with its zone, such as 2030-01-02T15:04:05Z, or Unix milliseconds")
	}
	return max(CeilMs(at), 0), nil
}

// CeilMs is a time in Unix milliseconds, rounded up so that nothing happens early.
func CeilMs(t time.Time) int64 { return t.Add(time.Millisecond - 1).UnixMilli() }

// Times returns when a job appended at appendMs is due and when it expires; zero is at once and never.
func (t *Terms) Times(appendMs int64) (dueMs, expiryMs int64) {
	after := func(d time.Duration) int64 {
		if d == 0 {
			return 0
		}
		return CeilMs(time.UnixMilli(appendMs + 1).Add(d)) // the append time was rounded down
	}
	return max(t.DeliverAtMs, after(t.Delay)), after(t.TTL)
}

// Checker refuses the records of one batch whose headers a topic cannot honour.
type Checker struct {
	// Found says that the batch has to be appended as Scheduled.
	Found bool

	nowMs     int64
	retention time.Duration
}

// NewChecker starts on a batch.
func NewChecker(topic *settings.Topic, now time.Time) Checker {
	c := Checker{nowMs: now.UnixMilli(), retention: settings.Forever}
	if topic.Delete && !topic.Queue && topic.Retention >= 0 {
		c.retention = topic.Retention
	}
	return c
}

// CheckHeaders checks one record's.
func (c *Checker) CheckHeaders(headers []byte) error {
	terms, found, err := ParseTerms(headers)
	if !found || err != nil {
		return err
	}
	c.Found = true
	name, waitMs := DelayHeader, terms.Delay.Milliseconds()
	if terms.DeliverAtMs > 0 {
		name, waitMs = DeliverAtHeader, terms.DeliverAtMs-c.nowMs
	}
	switch {
	case waitMs > settings.MaxWait.Milliseconds():
		return fmt.Errorf("%w: header %s is more than 366 days ahead", kerr.InvalidRecord, name)
	case waitMs > c.retention.Milliseconds():
		return fmt.Errorf("%w: header %s asks for a wait of %v, but the topic keeps records for %v; raise retention.ms or use a queue",
			kerr.InvalidRecord, name, time.Duration(waitMs)*time.Millisecond, c.retention)
	}
	return nil
}

package console

import (
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/queue"
	"splav/queue/ledger"
	"splav/settings"
)

// Wait is a duration that is written with its unit, such as "30s" or "7d".
type Wait time.Duration

// String leaves out the units that are zero.
func (w Wait) String() string {
	text := time.Duration(w).String()
	if strings.HasSuffix(text, "m0s") {
		text = text[:len(text)-2]
	}
	if strings.HasSuffix(text, "h0m") {
		text = text[:len(text)-2]
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (w Wait) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (w *Wait) UnmarshalText(text []byte) error {
	wait, err := settings.ParseWait(string(text))
	*w = Wait(wait)
	return err
}

// KeyValue is a job's or a header's key and value. Each is text under its own
// name or, if it is not UTF-8, base64 under the other.
type KeyValue struct {
	Key         *string `json:"key,omitempty"`
	KeyBase64   []byte  `json:"key_base64,omitempty"`
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
}

// NewKeyValue leaves out what is nil.
func NewKeyValue(key, value []byte) (kv KeyValue) {
	split := func(data []byte) (*string, []byte) {
		if data != nil && utf8.Valid(data) {
			return new(string(data)), nil
		}
		return nil, data
	}
	kv.Key, kv.KeyBase64 = split(key)
	kv.Value, kv.ValueBase64 = split(value)
	return kv
}

// Bytes undoes NewKeyValue.
func (kv KeyValue) Bytes() (key, value []byte) {
	join := func(text *string, data []byte) []byte {
		if text != nil {
			return []byte(*text)
		}
		return data
	}
	return join(kv.Key, kv.KeyBase64), join(kv.Value, kv.ValueBase64)
}

func (kv KeyValue) check() error {
	if kv.Key != nil && kv.KeyBase64 != nil || kv.Value != nil && kv.ValueBase64 != nil {
		return Errorf(http.StatusBadRequest, "a key or a value is given both as text and as base64")
	}
	return nil
}

// NewJob is a job to send.
type NewJob struct {
	KeyValue
	Headers   []KeyValue `json:"headers,omitempty"`
	Delay     string     `json:"delay,omitempty"`
	DeliverAt string     `json:"deliver_at,omitempty"`
	TTL       string     `json:"ttl,omitempty"`
	Priority  *int64     `json:"priority,omitempty"`
	// IdempotencyKey makes one job of all that are sent with it within the queue's window.
	IdempotencyKey string `json:"idempotency_key,omitempty"`
}

// parse leaves checking the splav-* headers to the queue, which does so for every door.
func (j NewJob) parse() (queue.NewJob, error) {
	job := queue.NewJob{ID: j.IdempotencyKey}
	job.Key, job.Value = j.Bytes()
	add := func(name, value string) {
		if value != "" {
			job.Headers = append(job.Headers, kmsg.Header{Key: name, Value: []byte(value)})
		}
	}
	for _, header := range j.Headers {
		if err := header.check(); err != nil {
			return job, err
		}
		name, value := header.Bytes()
		job.Headers = append(job.Headers, kmsg.Header{Key: string(name), Value: value})
	}
	add(ledger.DelayHeader, j.Delay)
	add(ledger.DeliverAtHeader, j.DeliverAt)
	add(ledger.TTLHeader, j.TTL)
	if j.Priority != nil {
		add(ledger.PriorityHeader, strconv.FormatInt(*j.Priority, 10))
	}
	return job, j.check()
}

// Job is a job that is received or shown, or a dead letter.
type Job struct {
	ID string `json:"id"`
	KeyValue
	Headers  []KeyValue  `json:"headers"`
	SentAt   time.Time   `json:"sent_at,omitzero"`
	State    queue.State `json:"state"`
	Attempts int         `json:"attempts"`
	// Due is when a delayed job becomes ready, or a running one's lock ends.
	Due     time.Time `json:"due,omitzero"`
	Reason  string    `json:"reason,omitempty"`
	Receipt string    `json:"receipt,omitempty"`
	// Origin is the id that a dead letter had as a job.
	Origin string `json:"origin,omitempty"`
}

func newJobs(jobs ...queue.Job) []Job {
	shown := make([]Job, len(jobs))
	for i, job := range jobs {
		shown[i] = Job{
			ID: job.ID.String(), KeyValue: NewKeyValue(job.Key, job.Value), Headers: make([]KeyValue, len(job.Headers)),
			SentAt: job.SentAt.UTC(), State: job.State, Attempts: job.Attempts, Due: job.Due.UTC(), Reason: job.Reason, Receipt: job.Receipt,
		}
		for j, header := range job.Headers {
			shown[i].Headers[j] = NewKeyValue([]byte(header.Key), header.Value)
		}
		if job.State == queue.Dead {
			shown[i].Origin = job.Origin.String()
		}
	}
	return shown
}

package console

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/queue"
)

const (
	// MaxJobBytes bounds a job that is sent over HTTP. The topic's max.message.bytes applies too.
	MaxJobBytes = 8 << 20
	// maxBatchBytes leaves room for the largest job in base64.
	maxBatchBytes = 2 * MaxJobBytes

	idempotencyHeader = "Idempotency-Key"
)

var sendParameters = []Parameter{
	{"key", "the job's key"},
	{"delay", "how long the job waits, such as 90s"},
	{"deliver_at", "when the job is due, in RFC 3339"},
	{"priority", "from 0 to 255; the highest goes first"},
	{"ttl", "how long until the job is dead-lettered instead of delivered"},
}

// SentJob is what became of a NewJob.
type SentJob struct {
	ID string `json:"id,omitempty"`
	// Duplicate says that ID is the job that was sent earlier with the same idempotency key.
	Duplicate bool   `json:"duplicate"`
	Error     *Error `json:"error,omitempty"`
}

// NewJobs are sent in order.
type NewJobs struct {
	Jobs []NewJob `json:"jobs"`
}

// SentJobs has one entry for each of the NewJobs.
type SentJobs struct {
	Jobs []SentJob `json:"jobs"`
}

// checkQuery refuses a mistyped parameter, which would otherwise send a job without its delay.
func checkQuery(call *Call, known []Parameter) error {
	query, err := url.ParseQuery(call.URL.RawQuery)
	if err != nil {
		return Errorf(http.StatusBadRequest, "the query is malformed: %.200s", err)
	}
	for name := range query {
		if !slices.ContainsFunc(known, func(p Parameter) bool { return p.Name == name }) {
			return Errorf(http.StatusBadRequest, "%s takes no parameter %.100q", call.Pattern, name)
		}
	}
	return nil
}

// sendJob takes the body, whatever it is, as the job.
func (s *Server) sendJob(ctx context.Context, call *Call, _ None) (SentJob, error) {
	if err := checkQuery(call, sendParameters); err != nil {
		return SentJob{}, err
	}
	query := call.URL.Query()
	job := NewJob{
		KeyValue: KeyValue{ValueBase64: call.Bytes}, IdempotencyKey: call.Header.Get(idempotencyHeader),
		Delay: query.Get("delay"), DeliverAt: query.Get("deliver_at"), TTL: query.Get("ttl"),
	}
	if query.Has("key") {
		job.Key = new(query.Get("key"))
	}
	if priority, err := call.Int("priority", 0, 0, 255); err != nil {
		return SentJob{}, err
	} else if priority > 0 {
		job.Priority = &priority
	}
	sent, err := s.send(ctx, call.PathValue("queue"), []NewJob{job})
	switch {
	case err != nil:
		return SentJob{}, err
	case sent[0].Error != nil:
		return SentJob{}, sent[0].Error
	}
	return sent[0], nil
}

func (s *Server) sendJobs(ctx context.Context, call *Call, batch NewJobs) (SentJobs, error) {
	if err := checkQuery(call, nil); err != nil {
		return SentJobs{}, err
	}
	if !utf8.Valid(call.Bytes) { // the decoder has replaced such bytes
		return SentJobs{}, Errorf(http.StatusBadRequest, "the body is not UTF-8; give other bytes in value_base64")
	}
	if call.Header.Get(idempotencyHeader) != "" {
		return SentJobs{}, Errorf(http.StatusBadRequest, "in a batch, give each job an idempotency_key instead of the %s header", idempotencyHeader)
	}
	sent, err := s.send(ctx, call.PathValue("queue"), batch.Jobs)
	return SentJobs{sent}, err
}

func (s *Server) send(ctx context.Context, name string, given []NewJob) (_ []SentJob, err error) {
	jobs := make([]queue.NewJob, len(given))
	for i := range given {
		if jobs[i], err = given[i].parse(); err != nil {
			return nil, err
		}
	}
	outcomes, err := s.Queues.Send(ctx, name, jobs)
	sent := make([]SentJob, len(outcomes))
	for i, outcome := range outcomes {
		if outcome.Err != nil {
			sent[i].Error = asError(withStatus(outcome.Err, kerr.PolicyViolation, http.StatusTooManyRequests))
		} else {
			sent[i].ID, sent[i].Duplicate = outcome.ID.String(), outcome.Duplicate
		}
	}
	return sent, withStatus(err, kerr.PolicyViolation, http.StatusTooManyRequests) // the queue is full
}

package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/queue"
	"splav/settings"
)

const (
	// MaxJobsPerCall bounds the jobs that one call receives, settles or lists.
	MaxJobsPerCall = queue.MaxReceive
	maxReceiveWait = queue.MaxReceiveWait
)

var (
	receiveParameters = []Parameter{{"max", "the most jobs to take, from 1 (the default) to 1000"}, {"wait", "how long to wait for a job, from 0s (the default) to 50s"}}
	deadParameters    = []Parameter{{"from", "the id to start at"}, {"max", "the most to list, from 1 to 1000; 100 by default"}}
)

// ReceivedJobs are locked for the caller.
type ReceivedJobs struct {
	Jobs []Job `json:"jobs"`
	// Timeout is how long the locks last.
	Timeout Wait `json:"timeout"`
}

// Receipts names one received job, or many.
type Receipts struct {
	Receipt  string   `json:"receipt,omitempty"`
	Receipts []string `json:"receipts,omitempty"`
}

// Nack gives jobs back as failed.
type Nack struct {
	Receipts
	Reason string `json:"reason,omitempty"`
	// Delay replaces the queue's back-off.
	Delay *Wait `json:"delay,omitempty"`
	// Dead makes the jobs dead letters, whatever attempts they have left.
	Dead bool `json:"dead,omitempty"`
}

// Extension starts jobs' locks again.
type Extension struct {
	Receipts
	// Timeout replaces the queue's.
	Timeout *Wait `json:"timeout,omitempty"`
}

// Refusals are those of a call's Receipts that had no effect, by receipt.
type Refusals struct {
	Refused map[string]*Error `json:"refused"`
}

// DeadLetters is a page of them.
type DeadLetters struct {
	Jobs []Job `json:"jobs"`
	// Next is where the next page starts. It is left out of an empty one, which is the last.
	Next string `json:"next,omitempty"`
}

// Retry names dead letters by their own ids, or asks for all.
type Retry struct {
	IDs []string `json:"ids,omitempty"`
	All bool     `json:"all,omitempty"`
}

// Retried counts the dead letters that are jobs again.
type Retried struct {
	Retried int `json:"retried"`
}

func (s *Server) jobRoutes(path string) []Route {
	const post = http.MethodPost
	write, read := OnTopic(kmsg.ACLOperationWrite, "queue"), CheckedByHandler("Read on the topic and the group")
	readDead := CheckedByHandler("Read on the topic, the group and the dead-letter topic")
	return []Route{
		JSON(Route{
			Method: post, Path: path + "/jobs", Summary: "Send the body as a job", Needs: write,
			Query: sendParameters, MaxBodyBytes: MaxJobBytes, Status: http.StatusCreated,
		}, s.sendJob),
		JSON(Route{Method: post, Path: path + "/batch", Summary: "Send many jobs", Needs: write, MaxBodyBytes: maxBatchBytes}, s.sendJobs),
		JSON(Route{
			Method: post, Path: path + "/receive", Summary: "Take jobs, waiting for the first", Needs: read,
			Query: receiveParameters, Timeout: maxReceiveWait + defaultTimeout,
		}, s.receiveJobs),
		JSON(Route{Method: post, Path: path + "/ack", Summary: "Finish jobs", Needs: read}, s.ackJobs),
		JSON(Route{Method: post, Path: path + "/nack", Summary: "Give jobs back as failed", Needs: read}, s.nackJobs),
		JSON(Route{Method: post, Path: path + "/extend", Summary: "Keep jobs for longer", Needs: read}, s.extendJobs),
		JSON(Route{Method: http.MethodGet, Path: path + "/jobs/{id}", Summary: "Show a job", Needs: read}, s.showJob),
		JSON(Route{Method: http.MethodDelete, Path: path + "/jobs/{id}", Summary: "Cancel a job", Needs: read}, s.cancelJob),
		JSON(Route{Method: http.MethodGet, Path: path + "/dead", Summary: "List dead letters", Needs: readDead, Query: deadParameters}, s.listDeadLetters),
		JSON(Route{
			Method: post, Path: path + "/dead/retry", Summary: "Make dead letters jobs again, with fresh attempts", Timeout: 10 * time.Minute,
			Needs: CheckedByHandler("Read on the topic, the group and the dead-letter topic; Write on the topic"),
		}, s.retryDeadLetters),
	}
}

func (s *Server) receiveJobs(ctx context.Context, call *Call, _ struct{}) (ReceivedJobs, error) {
	name, err := queueFor(call, kmsg.ACLOperationRead)
	most, badMax := call.Int("max", 1, 1, MaxJobsPerCall)
	if err = cmp.Or(err, checkQuery(call, receiveParameters), badMax); err != nil {
		return ReceivedJobs{}, err
	}
	text := cmp.Or(call.URL.Query().Get("wait"), "0s")
	wait, err := settings.ParseWait(text)
	if err != nil || wait > maxReceiveWait {
		return ReceivedJobs{}, Errorf(http.StatusBadRequest, "wait=%.100q: want a duration with its unit, of at most %v", text, maxReceiveWait)
	}
	jobs, err := s.Queues.Receive(ctx, name, int(most), wait)
	return ReceivedJobs{newJobs(jobs...), Wait(s.Queues.Config(name).LockDuration)}, err
}

func (s *Server) ackJobs(ctx context.Context, call *Call, receipts Receipts) (Refusals, error) {
	return s.settle(ctx, call, receipts, queue.Ack{Outcome: queue.Accept})
}

func (s *Server) nackJobs(ctx context.Context, call *Call, nack Nack) (Refusals, error) {
	ack := queue.Ack{Outcome: queue.Release, Reason: nack.Reason, Delay: (*time.Duration)(nack.Delay)}
	if nack.Dead {
		ack.Outcome = queue.Reject
	}
	return s.settle(ctx, call, nack.Receipts, ack)
}

func (s *Server) extendJobs(ctx context.Context, call *Call, extension Extension) (Refusals, error) {
	return s.settle(ctx, call, extension.Receipts, queue.Ack{Outcome: queue.Renew, Delay: (*time.Duration)(extension.Timeout)})
}

// settle fails as a whole if there is one receipt, and otherwise lists the refusals.
func (s *Server) settle(ctx context.Context, call *Call, given Receipts, ack queue.Ack) (Refusals, error) {
	refusals := Refusals{map[string]*Error{}}
	name, err := queueFor(call, kmsg.ACLOperationRead)
	if err = cmp.Or(err, checkQuery(call, nil)); err != nil {
		return refusals, err
	}
	if (given.Receipt == "") == (given.Receipts == nil) || len(given.Receipts) > MaxJobsPerCall {
		return refusals, Errorf(http.StatusBadRequest, "give either a receipt, or up to %d receipts", MaxJobsPerCall)
	}
	if given.Receipt != "" {
		return refusals, s.Queues.Settle(ctx, name, []string{given.Receipt}, ack)[0]
	}
	if _, err := s.Queues.Describe(name); err != nil {
		return refusals, err
	}
	for i, err := range s.Queues.Settle(ctx, name, given.Receipts, ack) {
		if err != nil {
			refusals.Refused[given.Receipts[i]] = asError(err)
		}
	}
	return refusals, nil
}

func jobFor(call *Call) (string, queue.JobID, error) {
	name, refusal := queueFor(call, kmsg.ACLOperationRead)
	id, err := queue.ParseJobID(call.PathValue("id"))
	return name, id, cmp.Or(refusal, err)
}

// withStatus is for a Kafka error that has a meaning of its own in a queue.
func withStatus(err error, kind *kerr.Error, status int) error {
	if !errors.Is(err, kind) {
		return err
	}
	e := asError(err)
	e.Status, e.Code = status, status
	return e
}

func missingJob(err error) error { return withStatus(err, kerr.OffsetOutOfRange, http.StatusNotFound) }

func (s *Server) showJob(ctx context.Context, call *Call, _ None) (Job, error) {
	name, id, err := jobFor(call)
	if err != nil {
		return Job{}, err
	}
	job, err := s.Queues.Show(ctx, name, id)
	return newJobs(job)[0], missingJob(err)
}

func (s *Server) cancelJob(ctx context.Context, call *Call, _ None) (None, error) {
	name, id, err := jobFor(call)
	if err != nil {
		return None{}, err
	}
	return None{}, missingJob(s.Queues.Cancel(ctx, name, id))
}

func (s *Server) listDeadLetters(ctx context.Context, call *Call, _ None) (DeadLetters, error) {
	name, err := s.deadLettersFor(call, kmsg.ACLOperationRead)
	most, badMax := call.Int("max", 100, 1, MaxJobsPerCall)
	from, badFrom := queue.ParseJobID(cmp.Or(call.URL.Query().Get("from"), "0-0"))
	if err = cmp.Or(err, checkQuery(call, deadParameters), badMax, badFrom); err != nil {
		return DeadLetters{}, err
	}
	letters, err := s.Queues.DeadLetters(ctx, name, from, int(most))
	page := DeadLetters{Jobs: newJobs(letters...)}
	if len(letters) > 0 {
		last := letters[len(letters)-1].ID
		page.Next = queue.JobID{Partition: last.Partition, Offset: last.Offset + 1}.String()
	}
	return page, err
}

func (s *Server) retryDeadLetters(ctx context.Context, call *Call, retry Retry) (Retried, error) {
	name, err := s.deadLettersFor(call, kmsg.ACLOperationRead)
	if err = cmp.Or(err, call.Require(kmsg.ACLOperationWrite, ofTopic, name)); err != nil {
		return Retried{}, err
	}
	if retry.All == (len(retry.IDs) > 0) || len(retry.IDs) > MaxJobsPerCall {
		return Retried{}, Errorf(http.StatusBadRequest, "give either up to %d ids, or \"all\": true", MaxJobsPerCall)
	}
	var ids []queue.JobID
	for _, text := range retry.IDs {
		id, err := queue.ParseJobID(text)
		if err != nil {
			return Retried{}, err
		}
		ids = append(ids, id)
	}
	retried, err := s.Queues.RetryDead(ctx, name, ids)
	return Retried{retried}, missingJob(err)
}

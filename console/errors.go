package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/protocol"
)

// Error is the body of every failed request. A handler may return one, or any
// error that wraps a *kerr.Error.
type Error struct {
	Status int `json:"-"`
	// Code is Status, unless the route has finer codes, as the schema registry does.
	Code    int    `json:"error_code"`
	Message string `json:"message"`
	// Kafka names the Kafka error behind this one, such as UNKNOWN_TOPIC_OR_PARTITION.
	Kafka string `json:"kafka_error,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error whose Code is its Status.
func Errorf(status int, format string, args ...any) *Error {
	return &Error{Status: status, Code: status, Message: fmt.Sprintf(format, args...)}
}

func asError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if kafka, ok := errors.AsType[*kerr.Error](err); ok {
		e := Errorf(statusOf(kafka), "%s", *protocol.ErrorMessage(err))
		e.Kafka = kafka.Message
		return e
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return Errorf(http.StatusServiceUnavailable, "the request did not finish in time, and may or may not take effect")
	}
	return Errorf(http.StatusInternalServerError, "%s", *protocol.ErrorMessage(err))
}

func statusOf(kafka *kerr.Error) int {
	switch kafka.Code {
	case kerr.UnknownTopicOrPartition.Code, kerr.UnknownTopicID.Code, kerr.GroupIDNotFound.Code,
		kerr.TransactionalIDNotFound.Code, kerr.ResourceNotFound.Code, kerr.BrokerIDNotRegistered.Code:
		return http.StatusNotFound
	case kerr.TopicAuthorizationFailed.Code, kerr.GroupAuthorizationFailed.Code,
		kerr.ClusterAuthorizationFailed.Code, kerr.TransactionalIDAuthorizationFailed.Code:
		return http.StatusForbidden
	case kerr.TopicAlreadyExists.Code, kerr.NonEmptyGroup.Code, kerr.InvalidRecordState.Code, kerr.ReassignmentInProgress.Code:
		return http.StatusConflict
	case kerr.MessageTooLarge.Code, kerr.RecordListTooLarge.Code:
		return http.StatusRequestEntityTooLarge
	case kerr.ThrottlingQuotaExceeded.Code:
		return http.StatusTooManyRequests
	case kerr.UnknownServerError.Code:
		return http.StatusInternalServerError
	}
	if kafka.Retriable {
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

func writeError(w http.ResponseWriter, e *Error) {
	if e.Status == http.StatusServiceUnavailable || e.Status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	_ = writeJSON(w, e.Status, e) // an Error always encodes
}

package protocol

import (
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// maxErrorMessageBytes keeps a message that quotes a client's input within a Kafka string.
const maxErrorMessageBytes = 2048

// ErrorCode is the code of the *kerr.Error that err wraps, and 0 for nil.
func ErrorCode(err error) int16 {
	if err == nil {
		return 0
	}
	if kafka, ok := errors.AsType[*kerr.Error](err); ok {
		return kafka.Code
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return kerr.RequestTimedOut.Code
	}
	return kerr.UnknownServerError.Code
}

// ErrorMessage is the cause that err gives beyond its code, and nil for nil.
func ErrorMessage(err error) *string {
	if err == nil {
		return nil
	}
	message := err.Error()
	if kafka, ok := errors.AsType[*kerr.Error](err); ok {
		if message == kafka.Error() {
			message = kafka.Description
		} else {
			message = strings.Replace(message, kafka.Error()+": ", "", 1)
		}
	}
	if len(message) > maxErrorMessageBytes {
		message = strings.ToValidUTF8(message[:maxErrorMessageBytes], "")
	}
	return &message
}

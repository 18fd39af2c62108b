package wire

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kerr"

	"splav/test/target"
)

const (
	// patience bounds every wait. Only a failing test uses it up. It is under a
	// minute, so that a node's giving up on a request never passes for a refusal.
	patience     = 50 * time.Second
	pollInterval = 20 * time.Millisecond
	// forever is a time-out, in milliseconds, that outlasts patience.
	forever = int32(2 * patience / time.Millisecond)
)

// differs returns an error unless got equals want. Nil and empty are alike.
func differs[T any](what string, got, want T) error {
	if cmp.Equal(got, want, cmpopts.EquateEmpty()) {
		return nil
	}
	return fmt.Errorf("%s: got %.300s, want %.300s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
}

// codeDiffers returns an error unless got is the code of want; nil is success.
func codeDiffers(what string, got int16, want *kerr.Error) error {
	name := func(err *kerr.Error) string {
		if err == nil {
			return "no error"
		}
		return err.Message
	}
	return differs(what, name(kerr.TypedErrorForCode(got)), name(want))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	check(t, differs(what, got, want))
}

func wantCode(t *testing.T, what string, got int16, want *kerr.Error) {
	t.Helper()
	check(t, codeDiffers(what, got, want))
}

func only[T any](t *testing.T, items []T) T {
	t.Helper()
	if len(items) != 1 {
		t.Fatalf("got %d of %T, want one: %+v", len(items), items, items)
	}
	return items[0]
}

// eventually repeats attempt until it succeeds.
func eventually(t *testing.T, attempt func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := attempt(); err != nil; err = attempt() {
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", patience, err)
		}
		time.Sleep(pollInterval)
	}
}

// atOnce gives splav one attempt at what Kafka achieves only eventually,
// because its brokers learn of a change after the controller has replied.
func atOnce(t *testing.T, attempt func() error) {
	t.Helper()
	if target.IsKafka() {
		eventually(t, attempt)
	} else {
		check(t, attempt())
	}
}

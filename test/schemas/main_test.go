// Package schemas tests the schema registry over HTTP, against three nodes, with
// franz-go's client. The serializers of other languages are in package clients.
package schemas

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"splav/test/target"
)

const patience = 2 * time.Minute

var shared = target.Shared{Nodes: 3}

func TestMain(m *testing.M) { os.Exit(target.Run(m, &shared)) }

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func connect(t testing.TB, url string, options ...sr.ClientOpt) *sr.Client {
	return must(sr.NewClient(append(options, sr.URLs(url), sr.HTTPClient(&http.Client{Timeout: patience}))...))(t)
}

// everyNode gives a client that knows only one node, for each.
func everyNode(t *testing.T) (clients []*sr.Client) {
	for _, url := range shared.HTTPURLs(t) {
		clients = append(clients, connect(t, url))
	}
	return clients
}

// codeOf is 0 for success, and -1 for an error that is not the registry's.
func codeOf(err error) int {
	if refused, ok := errors.AsType[*sr.ResponseError](err); ok {
		return refused.ErrorCode
	} else if err != nil {
		return -1
	}
	return 0
}

// distinct schemas are all compatible with each other.
func distinct(doc string) sr.Schema {
	return sr.Schema{Schema: fmt.Sprintf(`{"type":"record","name":"R","doc":%q,"fields":[{"name":"n","type":"int"}]}`, doc)}
}

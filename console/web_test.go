package console

import (
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func getWeb(path string, headers ...string) *httptest.ResponseRecorder {
	s := New(Options{Logger: slog.New(slog.DiscardHandler)})
	request, reply := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	s.handler(s.webRoutes()).ServeHTTP(reply, request)
	return reply
}

func TestEveryWebFileIsServedUnderThePolicy(t *testing.T) {
	err := fs.WalkDir(webFiles, "web", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		path := "/console/" + strings.TrimSuffix(strings.TrimPrefix(name, "web/"), "index.html")
		reply := getWeb(path)
		if header := reply.Header(); reply.Code != http.StatusOK || header.Get("Content-Type") == "" || header.Get("Content-Security-Policy") != webPolicy {
			t.Errorf("%s: %d %v", path, reply.Code, header)
		}
		if again := getWeb(path, "If-None-Match", reply.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s, asked for again: %d", path, again.Code)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"/console/missing.js", "/console/lib", "/console/..%2fweb.go"} {
		if reply := getWeb(path); reply.Code != http.StatusNotFound {
			t.Errorf("%s: %d", path, reply.Code)
		}
	}
}

func TestOnlyABrowserIsSentFromTheRoot(t *testing.T) {
	for accept, want := range map[string]string{
		"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8": "console/",
		"text/html, image/gif, image/jpeg, */*; q=0.2":                    "", // Java's default
		"application/vnd.schemaregistry.v1+json":                          "",
		"":                                                                "",
	} {
		if got := getWeb("/", "Accept", accept).Header().Get("Location"); got != want {
			t.Errorf("Accept: %s leads to %q, want %q", accept, got, want)
		}
	}
}

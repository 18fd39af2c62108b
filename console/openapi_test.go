package console

import (
	"log/slog"
	"os"
	"testing"
)

func TestOpenAPIFileIsCurrent(t *testing.T) {
	const file = "../docs/openapi.json"
	want, err := New(Options{Logger: slog.New(slog.DiscardHandler)}).OpenAPI()
	if err != nil {
		t.Fatal(err)
	}
	want = append(want, '\n')
	if *update {
		if err := os.WriteFile(file, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(file); err != nil || string(got) != string(want) {
		t.Fatalf("%s is out of date (%v); run go test ./console -run OpenAPI -update", file, err)
	}
}

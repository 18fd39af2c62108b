package main

import (
	"strings"
	"testing"
)

func TestTablesCarryNoControlCharacters(t *testing.T) {
	var out strings.Builder
	if err := printReport(&out, groupList{{"ž\x1b[2J\t\n\u009b\u202e\xff", "Empty", "classic"}}, false); err != nil {
		t.Fatal(err)
	}
	_, got, _ := strings.Cut(out.String(), "\n")
	if want := `ž\x1b[2J\t\n\u009b\u202e\xff  Empty  classic` + "\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

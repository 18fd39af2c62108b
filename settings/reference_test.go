package settings

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the generated part of the reference page")

const (
	referencePage = "../docs/configuration.md"
	generatedMark = "<!-- The rest is generated: go test ./settings -update -->\n"
)

func TestReferencePageIsCurrent(t *testing.T) {
	page, err := os.ReadFile(referencePage)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(page), generatedMark)
	nodeTable := slices.Concat(nodeTable, securityTable, consumerGroupTable, shareGroupTable, transactionTable)
	want := introduction + generatedMark +
		section("Broker settings", nodeTable, false) +
		section("Topic configs", topicTable, false) +
		section("Group configs", groupTable, false) +
		section("Broker settings that have no effect", nodeTable, true) +
		section("Topic configs that have no effect", topicTable, true)
	if *update {
		if err := os.WriteFile(referencePage, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != want {
		t.Fatalf("%s is out of date; run go test ./settings -update", referencePage)
	}
}

func section[T any](title string, table []row[T], inert bool) string {
	var out strings.Builder
	fmt.Fprintf(&out, "\n## %s\n\n| Name | Default | Values | Notes |\n|---|---|---|---|\n", title)
	for _, r := range table {
		if r.value.inert != inert {
			continue
		}
		initial, notes := r.initial, r.doc
		if !r.hasDefault() {
			initial = "unset"
		}
		if _, ofNodes := find(brokerTable, r.name); ofNodes && len(synonyms[r.name]) == 0 && isDynamic(r.name) {
			notes += " Can change at run time."
		}
		var names []string
		for _, s := range synonyms[r.name] {
			names = append(names, "`"+s.name+"`")
		}
		if len(names) > 0 {
			notes += " Broker default: " + strings.Join(names, ", ") + "."
		}
		fmt.Fprintf(&out, "| `%s` | %s | %s | %s |\n", r.name, initial, r.value.allowed, notes)
	}
	return out.String()
}

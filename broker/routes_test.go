package broker

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"splav/settings"
)

var update = flag.Bool("update", false, "rewrite the API table in docs/compatibility.md")

func TestEveryRouteDeclaresWhatItNeeds(t *testing.T) {
	for _, route := range (&Broker{settings: &settings.Broker{}}).routes() {
		if len(route.needs) == 0 {
			t.Errorf("the route of %s lists no permission; if anyone may ask, say so with nothing", route.Key.Name())
		}
	}
}

func TestTheDocsListExactlyTheServedAPIs(t *testing.T) {
	const path, heading = "../docs/compatibility.md", "| Key | API | Versions | Permissions checked |\n"
	var table strings.Builder
	table.WriteString(heading + "|---|---|---|---|\n")
	for _, route := range (&Broker{settings: &settings.Broker{}}).routes() {
		served := fmt.Sprint(route.MinVersion)
		if route.MaxVersion > route.MinVersion {
			served += fmt.Sprint("-", route.MaxVersion)
		}
		var needs []string
		for _, p := range route.needs {
			needs = append(needs, p.String())
		}
		fmt.Fprintf(&table, "| %d | %s | %s | %s |\n", route.Key, route.Key.Name(), served, strings.Join(needs, ", "))
	}
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	listed := regexp.MustCompile(`\| Key \| API \| Versions .*\n(\|.*\n)*`)
	if *update {
		if err := os.WriteFile(path, listed.ReplaceAllLiteral(page, []byte(table.String())), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(listed.Find(page)) != table.String() {
		t.Errorf("%s is out of date; run: go test ./broker -run TestTheDocs -update", path)
	}
}

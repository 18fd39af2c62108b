package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "rewrite the generated part of the reference page")

const (
	referencePage = "../../docs/cli.md"
	generatedMark = "<!-- The rest is generated: go test ./cmd/splav -run Reference -update -->\n"
)

func TestReferencePageIsCurrent(t *testing.T) {
	page, err := os.ReadFile(referencePage)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(page), generatedMark)
	var want strings.Builder
	want.WriteString(introduction + generatedMark)
	describeCommand(t, &want, newRootCommand())
	if *update {
		if err := os.WriteFile(referencePage, []byte(want.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != want.String() {
		t.Fatalf("%s is out of date; run go test ./cmd/splav -run Reference -update", referencePage)
	}
}

func describeCommand(t *testing.T, out *strings.Builder, cmd *cobra.Command) {
	if cmd.HasSubCommands() {
		for _, child := range cmd.Commands() {
			describeCommand(t, out, child)
		}
		return
	}
	fmt.Fprintf(out, "\n## %s\n\n`%s`\n\n%s\n\n```sh%s\n```\n", cmd.CommandPath(), cmd.UseLine(),
		cmp.Or(cmd.Long, cmd.Short+"."), strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
	heading := "\n| Flag | Default | Meaning |\n|---|---|---|\n"
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden || slices.Contains([]string{"brokers", "json", "timeout"}, f.Name) {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		name, initial := strings.TrimSpace("--"+f.Name+" "+strings.ToUpper(value)), f.DefValue
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if slices.Contains([]string{"[]", "false", "0", "0s"}, initial) {
			initial = ""
		}
		fmt.Fprintf(out, "%s| `%s` | %s | %s |\n", heading, name, initial, usage)
		heading = ""
	})
}

package main

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"splav"
	"splav/disk/crashfs"
	"splav/doctor"
)

// runDoctor examines a new node, whose disk is in memory so that the machine's own causes no finding.
func runDoctor(t *testing.T, advertise string, args ...string) (printed string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	node, err := splav.Start(t.Context(), splav.Config{
		NodeID: 1, DataDir: "/data", FS: crashfs.New(crashfs.Plan{}), Listener: listener, Advertise: advertise,
		HTTPListen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	defer node.Close()
	var out strings.Builder
	root := newRootCommand()
	root.SetOut(&out)
	root.SetArgs(append([]string{"doctor", "--brokers", listener.Addr().String()}, args...))
	err = root.ExecuteContext(t.Context())
	return out.String(), err
}

func TestDoctorOnAHealthyNode(t *testing.T) {
	for flag, want := range map[string]string{"--quiet=false": "No findings.\n", "--quiet": ""} {
		if printed, err := runDoctor(t, "", flag); err != nil || printed != want {
			t.Errorf("%s: %q, %v", flag, printed, err)
		}
	}
}

func TestDoctorTriesTheAdvertisedAddress(t *testing.T) {
	// Like a published port with no container behind it.
	deadEnd, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer deadEnd.Close()
	go func() {
		for conn, err := deadEnd.Accept(); err == nil; conn, err = deadEnd.Accept() {
			conn.Close()
		}
	}()
	address := deadEnd.Addr().String()
	printed, err := runDoctor(t, address, "--quiet")
	if !errors.Is(err, foundCritical) || !strings.HasPrefix(printed, "CRITICAL: Node 1 advertises "+address) || !strings.Contains(printed, "Fix: Start the node with --advertise") {
		t.Errorf("%q, %v", printed, err)
	}
	var report doctor.Report
	printed, _ = runDoctor(t, address, "--json")
	if err := json.Unmarshal([]byte(printed), &report); err != nil || len(report.Findings) != 1 || report.Findings[0].Kind != doctor.Unreachable || len(report.Unchecked) > 0 {
		t.Errorf("%q, %v", printed, err)
	}
}

func TestFixesNameRealCommands(t *testing.T) {
	files, _ := filepath.Glob("../../doctor/*.go")
	commands := 0
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile("`splav ([^`]+)`").FindAllSubmatch(source, -1) {
			commands++
			// Any verb of a format stands for a name or a number.
			words := strings.Fields(regexp.MustCompile(`%(\[\d\])?[sd]`).ReplaceAllString(string(match[1]), "1"))
			cmd, rest, err := newRootCommand().Find(words)
			cmd.InitDefaultHelpFlag()
			if err = errors.Join(err, cmd.ParseFlags(rest)); err != nil || cmd.HasSubCommands() && !slices.Contains(rest, "--help") {
				t.Errorf("%s: %s is no command: %v", file, match[0], err)
			}
		}
	}
	if commands == 0 {
		t.Error("no fix names a command")
	}
}

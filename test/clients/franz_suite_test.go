package clients

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

var franzRecords = flag.Int("franz-records", 50_000, "records in each bulk test of franz-go's suite, whose own default is 500,000")

// franzMaySkip is for SASL, and for a test that skips itself wherever Produce v2
// is listed, as it is in Apache Kafka 4.4.
var franzMaySkip = regexp.MustCompile(`SCRAM|OAuth|^TestIssueProduceBrokerTooOldFailsRecords$`)

// franzMustPass shows that the suite reached the cluster, under each protocol.
var franzMustPass = []string{
	"TestGroupETL/cooperative-sticky", "TestGroupETL/sticky/848", "TestTxnEtl/cooperative-sticky", "TestTxnEtl/sticky/848",
	"TestShareGroupETL", "TestShareGroupAckOnClose", "TestShareGroupOffsetsAdmin",
}

const franzPackage = "github.com/twmb/franz-go/pkg/kgo"

// franzRacing stops reading once it has seen two topics, and so fails whenever records
// of __consumer_offsets, which it also reads, come first. It runs alone, until they do not.
const (
	franzRacing      = "Test848RegexBrokerResolves"
	franzRacingTries = 5
)

// TestFranzGoSuite runs the tests of franz-go's client, from the module cache.
func TestFranzGoSuite(t *testing.T) {
	skipIfShort(t)
	var timeout time.Duration
	if deadline, bounded := t.Deadline(); bounded {
		timeout = time.Until(deadline) * 4 / 5 // so that it is the suite that says where it hangs
	}
	suite := exec.CommandContext(t.Context(), "go", "test", "-json", "-count=1", "-vet=off", "-parallel=8",
		"-timeout="+timeout.String(), "-skip="+franzRacing, franzPackage)
	suite.Env = append(os.Environ(),
		"KGO_SEEDS="+strings.Join(shared.Brokers(t), ","),
		fmt.Sprint("KGO_TEST_RF=", len(shared.Brokers(t))),
		fmt.Sprint("KGO_TEST_RECORDS=", *franzRecords),
		"KGO_LOG_LEVEL=none")
	var problems bytes.Buffer
	suite.Stderr = &problems
	report, failure := suite.Output()

	outputs, passed, skipped := map[string]string{}, map[string]bool{}, 0
	var panicked *string
	for events := json.NewDecoder(bytes.NewReader(report)); ; {
		var event struct{ Action, Test, Output string }
		err := events.Decode(&event)
		if errors.Is(err, io.EOF) {
			break
		}
		check(t, err)
		if outputs[event.Test] += event.Output; strings.HasPrefix(event.Output, "panic: ") {
			panicked = &event.Test
		}
		switch event.Action {
		case "pass":
			passed[event.Test] = true
		case "fail":
			t.Errorf("%s failed:\n%.5000s", event.Test, outputs[event.Test])
		case "skip":
			if skipped++; !franzMaySkip.MatchString(event.Test) {
				t.Errorf("%s was skipped:\n%s", event.Test, outputs[event.Test])
			}
		}
	}
	if panicked != nil {
		t.Errorf("the suite panicked or timed out:\n%.20000s", outputs[*panicked])
	}
	if failure != nil {
		t.Fatalf("%v\n%s", failure, &problems)
	}
	for try := 1; ; try++ {
		alone := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-vet=off", "-run="+franzRacing, franzPackage)
		alone.Env = suite.Env
		output, err := alone.CombinedOutput()
		if err == nil {
			break
		}
		if try == franzRacingTries || !bytes.Contains(output, []byte("did not consume from")) {
			t.Fatalf("%s: %v\n%s", franzRacing, err, output)
		}
	}
	for _, name := range franzMustPass {
		if !passed[name] {
			t.Errorf("%s did not run", name)
		}
	}
	delete(passed, "") // the package as a whole
	t.Logf("%d tests and subtests passed, and %d were skipped", len(passed), skipped)
}

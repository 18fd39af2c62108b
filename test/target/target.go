// Package target gives a test package its clusters: splav by default, Apache
// Kafka with the -kafka flag, or nodes that already run with -brokers.
package target

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"splav/bench/launch"
)

var (
	kafka   = flag.Bool("kafka", false, "test Apache Kafka instead of splav")
	brokers = flag.String("brokers", "", "every `HOST:PORT,...` of a cluster to use as the shared one; it needs the settings in main_test.go")
	oracle  = flag.String("oracle", "", "like -brokers, for the Apache Kafka that splav is compared with")
)

// startTimeout allows for compiling splav or fetching Kafka.
const startTimeout = 8 * time.Minute

// kafkaSettings only spare a Kafka that lives for a minute some waiting.
var kafkaSettings = map[string]string{
	"log.initial.task.delay.ms":    "0",
	"offsets.topic.num.partitions": "5",
}

// scratch holds the binary and the shared cluster while Run runs.
var scratch string

var splavBinary = sync.OnceValues(func() (string, error) {
	return launch.BuildSplav(context.Background(), scratch)
})

// Binary is the splav command, built from this checkout.
func Binary(t *testing.T) string {
	t.Helper()
	binary, err := splavBinary()
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// IsKafka reports whether the tests run against Apache Kafka.
func IsKafka() bool { return *kafka }

// Run is the body of a TestMain. It returns the exit status.
func Run(m *testing.M, clusters ...*Shared) int {
	var err error
	if scratch, err = os.MkdirTemp("", "splav-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(scratch)
	status := m.Run()
	for _, shared := range clusters {
		if shared.cluster != nil {
			shared.cluster.Close()
			if status != 0 && !shared.Oracle {
				fmt.Fprint(os.Stderr, logTails(shared.cluster))
			}
		}
	}
	return status
}

// Shared is a cluster for all of a package's tests. It starts on first use.
type Shared struct {
	Nodes    int
	Settings map[string]string
	// Oracle makes it Apache Kafka, whatever the tests run against.
	Oracle bool

	once    sync.Once
	cluster *launch.Cluster
	err     error
}

// Brokers returns the address of every node.
func (s *Shared) Brokers(t *testing.T) []string {
	t.Helper()
	running, dir := *brokers, scratch
	if s.Oracle {
		running, dir = *oracle, filepath.Join(scratch, "oracle")
	}
	if running != "" {
		return strings.Split(running, ",")
	}
	s.once.Do(func() { s.cluster, s.err = start(s.Oracle || IsKafka(), dir, s.Nodes, s.Settings) })
	if s.err != nil {
		t.Fatal(s.err)
	}
	return s.cluster.Brokers()
}

// HTTPURLs returns where every node serves HTTP. It skips a test that does not run splav itself.
func (s *Shared) HTTPURLs(t *testing.T) (urls []string) {
	t.Helper()
	if IsKafka() || s.Oracle || *brokers != "" {
		t.Skip("needs splav's HTTP side")
	}
	s.Brokers(t)
	for _, node := range s.cluster.Nodes() {
		urls = append(urls, node.HTTPURL())
	}
	return urls
}

// Start runs a cluster for one test, which may stop its nodes and read their files.
func Start(t *testing.T, nodes int, settings map[string]string) *launch.Cluster {
	t.Helper()
	cluster, err := start(IsKafka(), t.TempDir(), nodes, settings)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cluster.Close()
		if t.Failed() {
			t.Log(logTails(cluster))
		}
	})
	return cluster
}

func start(kafka bool, dir string, nodes int, settings map[string]string) (*launch.Cluster, error) {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	if kafka {
		all := maps.Clone(kafkaSettings)
		maps.Copy(all, settings)
		return launch.Kafka(ctx, launch.Options{Dir: dir, Nodes: nodes, Settings: all, LightJVM: true})
	}
	binary, err := splavBinary()
	if err != nil {
		return nil, err
	}
	return launch.Splav(ctx, launch.Options{Binary: binary, Dir: dir, Nodes: nodes, Settings: settings})
}

func logTails(cluster *launch.Cluster) string {
	var tails strings.Builder
	if IsKafka() {
		return "" // Its last lines are routine, and would bury the failure.
	}
	for _, node := range cluster.Nodes() {
		fmt.Fprintf(&tails, "The log of node %d ends:\n%s\n", node.ID(), node.LogTail())
	}
	return tails.String()
}

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]+`)

// UniqueName returns a new name for a topic or group that tells which test it
// belongs to.
func UniqueName(t *testing.T) string {
	return fmt.Sprintf("%.100s-%08x", notAlphanumeric.ReplaceAllString(t.Name(), "-"), rand.Uint32())
}

package clients

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"splav/test/target"
)

const dumpTool = "org.apache.kafka.tools.DumpLogSegments"

// dump has Kafka's DumpLogSegments print every segment of a topic. It includes
// standard error, where the tool reports offsets that do not follow on.
func (f *fixture) dump(dataDir, topic string, args ...string) string {
	f.t.Helper()
	var files []string
	check(f.t, filepath.WalkDir(dataDir, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".log" && strings.HasPrefix(filepath.Base(filepath.Dir(path)), topic+"-") {
			files = append(files, path)
		}
		return err
	}))
	if len(files) == 0 {
		f.t.Fatalf("%s has no segments of %s", dataDir, topic)
	}
	cmd, err := kafkaClass(f.ctx, dumpTool, append(args, "--files", strings.Join(files, ","))...)
	check(f.t, err)
	cmd.Stderr = nil
	printed, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("%v\n%.4000s", err, printed)
	}
	wantMatches(f.t, string(printed), 0, `(?i)isvalid: false|invalid bytes|non-consecutive|mismatch|exception|error|unknown`)
	return string(printed)
}

func TestDumpLogSegmentsReadsTheSegments(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	cluster := target.Start(t, 1, shared.Settings)
	f := newFixture(t, cluster.Brokers())
	stored := f.fill(allCodecs, 48)
	f.wantConsumed(franz{}, "a new group", stored)
	committed := f.committed()
	node := cluster.Node(1)
	// A JVM ends with a status other than zero even when all went well.
	if err := node.Terminate(f.ctx); !target.IsKafka() {
		check(t, err)
	}

	printed := f.dump(node.DataDir(), f.topic, "--print-data-log")
	wantMatches(t, printed, len(stored), `^\| offset: `)
	for _, r := range stored {
		wantMatches(t, printed, 1, `^\| offset: %d .* headerKeys: \[%s\] key: %s payload: %s$`, r.Offset, codecHeader, r.Key, r.Value)
	}
	for _, codec := range allCodecs {
		if !strings.Contains(printed, "compresscodec: "+codec) {
			t.Errorf("no batch is compressed with %s", codec)
		}
	}

	decoded := f.dump(node.DataDir(), "__consumer_offsets", "--offsets-decoder")
	wantMatches(t, decoded, 1, `"group":"%s".*"protocolType":"consumer","generation":1,"protocol":"cooperative-sticky".*"clientId":"kgo".*"topic":"%s"`, f.group, f.topic)
	for partition, offset := range committed {
		wantMatches(t, decoded, 1, `"group":"%s","topic":"%s","partition":%d\b.*"offset":%d,`, f.group, f.topic, partition, offset)
	}
}

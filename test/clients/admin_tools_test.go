package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestKafkaAdminTools(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const (
		tools       = "org.apache.kafka.tools."
		configsTool = tools + "ConfigCommand"
	)
	f := newFixture(t, shared.Brokers(t))
	f.fill(allCodecs[:1], 200)

	for _, c := range []struct{ kind, name, config, value string }{
		{"topics", f.topic, "retention.ms", "86400000"},
		{"groups", f.group, "consumer.session.timeout.ms", "50000"},
		{"brokers", "1", "log.cleaner.backoff.ms", "14000"},
	} {
		f.mustTool(configsTool, "--entity-type", c.kind, "--entity-name", c.name, "--alter", "--add-config", c.config+"="+c.value)
		described := f.mustTool(configsTool, "--entity-type", c.kind, "--entity-name", c.name, "--describe")
		wantMatches(t, described, 1, `^ %s=%s sensitive=false synonyms=\{DYNAMIC_`, c.config, c.value)
	}

	plan := filepath.Join(t.TempDir(), "offsets.json")
	check(t, os.WriteFile(plan, fmt.Appendf(nil, `{"version":1,"partitions":[{"topic":%q,"partition":0,"offset":3}]}`, f.topic), 0o600))
	wantMatches(t, f.mustTool(tools+"DeleteRecordsCommand", "--offset-json-file", plan), 1, `%s-0 low_watermark: 3$`, f.topic)

	wantMatches(t, f.mustTool(tools+"LogDirsCommand", "--describe", "--topic-list", f.topic), len(f.brokers), `"partition":"%s-0","size":[1-9]`, f.topic)

	elected := f.mustTool(tools+"LeaderElectionCommand", "--election-type", "preferred", "--topic", f.topic, "--partition", "0")
	wantMatches(t, elected, 1, `^(Valid replica already elected|Successfully completed).* %s-0`, f.topic)

	wantMatches(t, f.mustTool(tools+"MetadataQuorumCommand", "describe", "--status"), len(f.brokers), `\{"id": \d+, "endpoints"`)
	replication := f.mustTool(tools+"MetadataQuorumCommand", "describe", "--replication")
	wantMatches(t, replication, 1, ` Leader\b`)
	wantMatches(t, replication, len(f.brokers)-1, ` Follower\b`)

	wantMatches(t, f.mustTool(tools+"FeatureCommand", "describe"), 1, `^Feature: metadata.version .*FinalizedVersionLevel: 4\.4-IV\d`)
}

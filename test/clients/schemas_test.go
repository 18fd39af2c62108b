package clients

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"splav/bench/launch"
)

// TestSerializers has a client and the splav command each write a record with the
// client's schema, to a topic that checks ids, and each read both. The programs take:
//
//	write BROKERS REGISTRY TOPIC FORMAT   registers a schema, and sends {"item":"tea","count":2}
//	read BROKERS REGISTRY TOPIC FORMAT    prints the item and count of two records
func TestSerializers(t *testing.T) {
	skipIfShort(t)
	urls := shared.HTTPURLs(t)
	binary, err := launch.BuildSplav(t.Context(), t.TempDir())
	check(t, err)
	for name, client := range map[string]program{"confluent-kafka": python("confluent_schemas.py"), "kafkajs": node("kafkajs_schemas.js")} {
		for _, format := range []string{"AVRO", "PROTOBUF", "JSON"} {
			t.Run(name+"/"+format, func(t *testing.T) {
				t.Parallel()
				f := connect(t, shared.Brokers(t))
				run := func(verb, registry string) string {
					cmd, err := client(f.ctx, verb, f.bootstrap(), registry, f.topic, format)
					check(t, err)
					printed, err := output(cmd, "")
					check(t, err)
					return printed
				}
				splav := func(input string, args ...string) string {
					printed, err := output(exec.CommandContext(f.ctx, binary, append(args, f.topic, "--brokers", f.bootstrap())...), input)
					check(t, err)
					return printed
				}
				_, err := f.admin.CreateTopic(f.ctx, 1, -1, map[string]*string{"confluent.value.schema.validation": new("true")}, f.topic)
				check(t, err)
				run("write", urls[0])
				splav(`{"item":"jam","count":3}`, "produce", "--schema")
				wantEqual(t, "what the client read", run("read", urls[1]), "tea 2\njam 3\n")

				type order struct {
					Item  string
					Count int
				}
				var orders []order
				for line := range strings.Lines(splav("", "consume", "--to-end")) {
					var o order
					check(t, json.Unmarshal([]byte(line), &o))
					orders = append(orders, o)
				}
				wantEqual(t, "what splav consume read", orders, []order{{"tea", 2}, {"jam", 3}})
			})
		}
	}
}

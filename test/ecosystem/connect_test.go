package ecosystem

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

const workerProperties = `
bootstrap.servers=%s
listeners=http://%s
plugin.path=%s
plugin.discovery=service_load
group.id=connect
config.storage.topic=connect-configs
offset.storage.topic=connect-offsets
status.storage.topic=connect-status
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.storage.StringConverter
exactly.once.source.support=enabled
offset.flush.interval.ms=1000
scheduled.rebalance.max.delay.ms=0
consumer.session.timeout.ms=10000
`

// A second worker knows the connectors, and how far they got, only from the cluster.
func TestConnectCopiesFilesAndCapturesPostgresAcrossWorkers(t *testing.T) {
	s := newScene(t)
	plugins := t.TempDir()
	check(t, os.Symlink(s.jars("debezium"), filepath.Join(plugins, "debezium")))
	startWorker := func() (*program, string) {
		address := s.freeAddress()
		properties := fmt.Sprintf(workerProperties, s.bootstrap(), address, plugins)
		return s.kafkaDaemon("org.apache.kafka.connect.cli.ConnectDistributed", properties), "http://" + address
	}
	first, url := startWorker()

	input := must(os.Create(filepath.Join(t.TempDir(), "input")))(t)
	defer input.Close()
	output := filepath.Join(t.TempDir(), "output")
	lines := numbered("line-%d", 0, 1000)
	must(fmt.Fprintln(input, strings.Join(lines[:500], "\n")))(t)
	db := s.startPostgres()
	db.execute(`CREATE TABLE stock (id int PRIMARY KEY, item text); INSERT INTO stock VALUES (1, 'tea'), (2, 'rye')`)

	s.addConnector(url, "file-source", map[string]string{
		"connector.class": "FileStreamSource", "file": input.Name(), "topic": "lines",
		"topic.creation.default.partitions": "1", "topic.creation.default.replication.factor": "3",
	})
	s.addConnector(url, "postgres", map[string]string{
		"connector.class": "io.debezium.connector.postgresql.PostgresConnector", "plugin.name": "pgoutput", "topic.prefix": "shop",
		"database.hostname": db.host, "database.port": db.port, "database.dbname": "postgres",
		"database.user": "postgres", "database.password": db.password,
		"key.converter": "org.apache.kafka.connect.json.JsonConverter", "key.converter.schemas.enable": "false",
		"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": "false",
	})
	copied, captured := s.read("lines"), s.read("shop.public.stock")
	copied.atLeast(500)
	s.addConnector(url, "file-sink", map[string]string{
		"connector.class": "FileStreamSink", "file": output, "topics": "lines",
		"consumer.override.isolation.level": "read_committed",
	})
	s.sunk(output, lines[:500])
	captured.atLeast(2)
	db.execute(`INSERT INTO stock VALUES (3, 'salt'); UPDATE stock SET item = 'green tea' WHERE id = 1`)
	captured.atLeast(4)

	first.stop(os.Kill)
	must(fmt.Fprintln(input, strings.Join(lines[500:], "\n")))(t)
	db.execute(`DELETE FROM stock WHERE id = 2; INSERT INTO stock VALUES (4, 'oil')`)
	startWorker()

	s.sunk(output, lines)
	s.same("the file source's records", lines, values(copied.all()))
	want := []string{
		`{"id":1} r tea`, `{"id":2} r rye`, `{"id":3} c salt`, `{"id":1} u green tea`,
		`{"id":2} d `, `{"id":2} tombstone`, `{"id":4} c oil`,
	}
	s.same("the table's changes", want, s.changes(captured.until("the last insert", func(records []*kgo.Record) bool {
		return slices.ContainsFunc(records, func(r *kgo.Record) bool { return string(r.Key) == `{"id":4}` })
	})))
}

// addConnector tries again while the worker starts or rebalances.
func (s *scene) addConnector(url, name string, config map[string]string) {
	s.Helper()
	body := must(json.Marshal(config))(s.T)
	s.eventually("Connect has accepted "+name, func() error {
		request := must(http.NewRequestWithContext(s.ctx, http.MethodPut, url+"/connectors/"+name+"/config", bytes.NewReader(body)))(s.T)
		request.Header.Set("Content-Type", "application/json")
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if text, _ := io.ReadAll(reply.Body); reply.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("%s: %s", reply.Status, text)
		}
		return nil
	})
}

// sunk waits for the last of lines in a sink's file, and then wants them all.
func (s *scene) sunk(file string, lines []string) {
	s.Helper()
	var text []byte
	last := lines[len(lines)-1]
	s.eventually("the sink has written "+last, func() (err error) {
		if text, err = os.ReadFile(file); err == nil && !bytes.Contains(text, []byte(last+"\n")) {
			return fmt.Errorf("it has written %d bytes", len(text))
		}
		return err
	})
	s.same("the file sink's lines", lines, withoutRepeats(strings.Fields(string(text))))
}

// changes gives each of Debezium's events as its key, its operation and the new item.
func (s *scene) changes(records []*kgo.Record) (all []string) {
	for _, r := range records {
		if r.Value == nil {
			all = append(all, string(r.Key)+" tombstone")
			continue
		}
		var event struct {
			Op    string
			After struct{ Item string }
		}
		check(s.T, json.Unmarshal(r.Value, &event))
		all = append(all, fmt.Sprintf("%s %s %s", r.Key, event.Op, event.After.Item))
	}
	return all
}

package settings

import (
	"fmt"
	"strconv"
)

// A synonym is a broker setting that gives a topic config its default.
type synonym struct {
	name    string
	unit    int64  // how many of the topic config's units one of its own is; zero for the same
	initial string // with a unit: the default, in that unit
}

const (
	minute = 60_000
	hour   = 60 * minute
)

// synonyms lists them by topic config; the first one that is set wins.
var synonyms = map[string][]synonym{
	"cleanup.policy":                  {{name: "log.cleanup.policy"}},
	"retention.ms":                    {{name: "log.retention.ms"}, {"log.retention.minutes", minute, ""}, {"log.retention.hours", hour, "168"}},
	"retention.bytes":                 {{name: "log.retention.bytes"}},
	"segment.bytes":                   {{name: "log.segment.bytes"}},
	"segment.ms":                      {{name: "log.roll.ms"}, {"log.roll.hours", hour, "168"}},
	"max.message.bytes":               {{name: "message.max.bytes"}},
	"min.insync.replicas":             {{name: "min.insync.replicas"}},
	"message.timestamp.type":          {{name: "log.message.timestamp.type"}},
	"message.timestamp.before.max.ms": {{name: "log.message.timestamp.before.max.ms"}},
	"message.timestamp.after.max.ms":  {{name: "log.message.timestamp.after.max.ms"}},
	"delete.retention.ms":             {{name: "log.cleaner.delete.retention.ms"}},
	"min.compaction.lag.ms":           {{name: "log.cleaner.min.compaction.lag.ms"}},
	"max.compaction.lag.ms":           {{name: "log.cleaner.max.compaction.lag.ms"}},
	"min.cleanable.dirty.ratio":       {{name: "log.cleaner.min.cleanable.ratio"}},
	"unclean.leader.election.enable":  {{name: "unclean.leader.election.enable"}},
	"compression.type":                {{name: "compression.type"}},
	"compression.gzip.level":          {{name: "compression.gzip.level"}},
	"compression.lz4.level":           {{name: "compression.lz4.level"}},
	"compression.zstd.level":          {{name: "compression.zstd.level"}},
	"max.decompressed.message.bytes":  {{name: "max.decompressed.message.bytes"}},
	"flush.messages":                  {{name: "log.flush.interval.messages"}},
	"flush.ms":                        {{name: "log.flush.interval.ms"}},
	"segment.jitter.ms":               {{name: "log.roll.jitter.ms"}, {"log.roll.jitter.hours", hour, "0"}},
	"segment.index.bytes":             {{name: "log.index.size.max.bytes"}},
	"index.interval.bytes":            {{name: "log.index.interval.bytes"}},
	"preallocate":                     {{name: "log.preallocate"}},
	"file.delete.delay.ms":            {{name: "log.segment.delete.delay.ms"}},
	"local.retention.ms":              {{name: "log.local.retention.ms"}},
	"local.retention.bytes":           {{name: "log.local.retention.bytes"}},
	"remote.copy.lag.ms":              {{name: "log.remote.copy.lag.ms"}},
	"remote.copy.lag.bytes":           {{name: "log.remote.copy.lag.bytes"}},
}

// synonymRows turns the synonyms into broker settings. They only check a value:
// which of them wins is decided in inherited.
func synonymRows() []row[Broker] {
	var rows []row[Broker]
	for _, config := range topicTable {
		names := synonyms[config.name]
		for _, s := range names {
			r := row[Broker]{s.name, config.initial, value[Broker]{
				kind: config.value.kind, allowed: config.value.allowed, inert: config.value.inert,
				set: func(_ *Broker, text string) (string, error) { return config.value.set(new(Topic), text) },
			}, fmt.Sprintf("The default of the topic config %s. %s", config.name, config.doc)}
			if len(names) > 1 {
				r.initial = s.initial
			}
			if s.unit != 0 {
				r.value = integer[Broker](-1, nil)
				r.value.inert = config.value.inert
			}
			rows = append(rows, r)
		}
	}
	return rows
}

// inherited returns the topic configs whose defaults the given broker settings change.
func inherited(given map[string]string) (map[string]string, error) {
	configs := map[string]string{}
	for _, config := range topicTable {
		for _, s := range synonyms[config.name] {
			text, set := given[s.name]
			if !set {
				continue
			}
			if s.unit != 0 {
				n, _ := strconv.ParseInt(text, 10, 32) // checked by its row
				text = strconv.FormatInt(max(n*s.unit, -1), 10)
				if _, err := config.apply(new(Topic), text); err != nil {
					return nil, fmt.Errorf("%s=%d: %w", s.name, n, err)
				}
			}
			configs[config.name] = text
			break
		}
	}
	return configs, nil
}

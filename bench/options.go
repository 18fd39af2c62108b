package bench

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	megabyte = 1_000_000
	gigabyte = 1000 * megabyte
)

// Options vary a workload. A zero field leaves the workload's own choice.
type Options struct {
	Duration    time.Duration
	RecordBytes int
	BatchBytes  int
	Codec       string
	Partitions  int
	Clients     int
	Rate        int
	LogMB       int
	MaxMB       int
	Keys        int
}

var commonDefaults = Options{
	Duration: 5 * time.Second, RecordBytes: 1024, BatchBytes: megabyte, Codec: "none",
	Partitions: 12, Clients: 1, Rate: 5000, MaxMB: 4000, Keys: 10_000_000,
}

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// AddFlags lets the command line fill the options.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&o.Duration, "duration", commonDefaults.Duration, "how long each workload is measured")
	flags.IntVar(&o.RecordBytes, "record-bytes", 0, "size of a record's value (default: the workload's)")
	flags.IntVar(&o.BatchBytes, "batch-bytes", commonDefaults.BatchBytes, "largest batch a producer makes")
	flags.StringVar(&o.Codec, "codec", "", "none, gzip, snappy, lz4 or zstd (default: the workload's)")
	flags.IntVar(&o.Partitions, "partitions", 0, "number of partitions (default: the workload's)")
	flags.IntVar(&o.Clients, "clients", 0, "producers in chatty, groups in commits, members in rebalance, workers in jobs and due (default: the workload's)")
	flags.IntVar(&o.Rate, "rate", commonDefaults.Rate, "records a second in latency, backlog and due")
	flags.IntVar(&o.LogMB, "log-mb", 0, "size of the log that replay and backlog read (default: the workload's)")
	flags.IntVar(&o.Keys, "keys", commonDefaults.Keys, "distinct keys in compaction, jobs in delayed")
	flags.IntVar(&o.MaxMB, "max-mb", commonDefaults.MaxMB, "end a measurement early once it has written this much, before replication")
}

// Validate names the first option that is out of range.
func (o Options) Validate() error {
	if o.Duration < 0 {
		return fmt.Errorf("--duration is %s; it cannot be negative", o.Duration)
	}
	for _, limit := range []struct {
		flag        string
		value, most int
	}{
		{"record-bytes", o.RecordBytes, 64 * megabyte},
		{"batch-bytes", o.BatchBytes, 64 * megabyte},
		{"partitions", o.Partitions, 1_000_000},
		{"clients", o.Clients, 10_000},
		{"rate", o.Rate, 10_000_000},
		{"log-mb", o.LogMB, 100_000_000},
		{"keys", o.Keys, 1_000_000_000},
		{"max-mb", o.MaxMB, 100_000_000},
	} {
		if limit.value < 0 || limit.value > limit.most {
			return fmt.Errorf("--%s is %d; it must be from 1 to %d", limit.flag, limit.value, limit.most)
		}
	}
	filled := o.or(commonDefaults)
	if _, known := codecs[filled.Codec]; !known {
		return fmt.Errorf("--codec is %q; it must be none, gzip, snappy, lz4 or zstd", o.Codec)
	}
	const batchOverheadBytes = 512
	if least := o.RecordBytes + batchOverheadBytes; filled.BatchBytes < least {
		return fmt.Errorf("--batch-bytes is %d; it must be at least %d to hold a record", filled.BatchBytes, least)
	}
	return nil
}

func (o Options) or(defaults Options) Options {
	return Options{
		Duration:    cmp.Or(o.Duration, defaults.Duration),
		RecordBytes: cmp.Or(o.RecordBytes, defaults.RecordBytes),
		BatchBytes:  cmp.Or(o.BatchBytes, defaults.BatchBytes),
		Codec:       cmp.Or(strings.ToLower(o.Codec), defaults.Codec),
		Partitions:  cmp.Or(o.Partitions, defaults.Partitions),
		Clients:     cmp.Or(o.Clients, defaults.Clients),
		Rate:        cmp.Or(o.Rate, defaults.Rate),
		LogMB:       cmp.Or(o.LogMB, defaults.LogMB),
		MaxMB:       cmp.Or(o.MaxMB, defaults.MaxMB),
		Keys:        cmp.Or(o.Keys, defaults.Keys),
	}
}

// recordsIn is how many records fill this many megabytes.
func (o Options) recordsIn(megabytes int) int64 {
	return max(1, int64(megabytes)*megabyte/int64(o.RecordBytes))
}

// leadIn is how long traffic runs before it is measured, so that connections,
// producer ids and files exist by then.
func (o Options) leadIn() time.Duration { return o.Duration / 10 }

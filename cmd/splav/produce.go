package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/admin"
)

const (
	// Batches follow the topic's max.message.bytes, within what the client can do.
	minBatchBytes, maxBatchBytes = 512, 96 << 20
	bufferedBytes                = 16 << 20
	// The most that a batch adds to its only record, and to each header.
	batchOverheadBytes, headerOverheadBytes = 96, 10
)

var codecs = map[string]func() kgo.CompressionCodec{
	"none": kgo.NoCompression, "gzip": kgo.GzipCompression, "snappy": kgo.SnappyCompression,
	"lz4": kgo.Lz4Compression, "zstd": kgo.ZstdCompression,
}

type producer struct {
	*clientFlags
	reader      recordReader
	key         []byte
	headers     []kgo.RecordHeader
	partition   int32
	compression string
	schemas     recordEncoder

	client  *kgo.Client
	sent    int64
	stored  atomic.Int64
	refused atomic.Pointer[error]
}

func newProduceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "produce TOPIC [FILE...]", Short: "Write a record for each line of standard input or of files", Args: arguments(1, math.MaxInt),
		Long: `Write a record for each line of standard input or of files. Exit status 0 means that
every record is stored. A key picks its partition as in Kafka's own producer. A missing
topic is created if the cluster allows that.`,
		Example: `  echo hello | splav produce orders
  splav produce orders --key-separator : --header source=import orders.txt
  splav produce images --input whole --key logo logo.png
  splav consume orders --to-end --json | splav produce copy --input json`,
		ValidArgsFunction: completeNames(topicNames),
	}
	p := producer{clientFlags: addClientFlags(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&p.reader.format, "input", inputLines, "the input's `format`: lines, json (a line as consume --json prints it) or whole (a record for each file)")
	flags.BoolVar(&p.reader.keepEmpty, "keep-empty", false, "send blank lines too, instead of skipping them")
	key := flags.StringP("key", "k", "", "the key of every record")
	keySeparator := flags.StringP("key-separator", "K", "", "split each line into key and value at the first of this `text`; \\t is a tab")
	headers := flags.StringArrayP("header", "H", nil, "a header for every record, as `name=value`; repeatable")
	flags.Int32Var(&p.partition, "partition", -1, "write to this partition; -1 chooses by key")
	flags.StringVar(&p.compression, "compression", "none", "the `codec`: none, gzip, snappy, lz4 or zstd")
	p.schemas.addFlags(flags)
	cmd.MarkFlagsMutuallyExclusive("key", "key-separator")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.Changed("key") {
			p.key = []byte(*key)
		}
		p.reader.keySeparator = separator(*keySeparator)
		for _, header := range *headers {
			name, value, found := strings.Cut(header, "=")
			if !found {
				return fmt.Errorf("--header %q: want NAME=VALUE", header)
			}
			p.headers = append(p.headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
		if err := p.check(args[1:]); err != nil {
			return err
		}
		return p.run(cmd, args[0], args[1:])
	}
	return cmd
}

func (p *producer) check(files []string) error {
	switch {
	case !slices.Contains([]string{inputLines, inputJSON, inputWhole}, p.reader.format):
		return fmt.Errorf("--input %q: want lines, json or whole", p.reader.format)
	case p.reader.format != inputLines && (len(p.reader.keySeparator) > 0 || p.reader.keepEmpty):
		return errors.New("--key-separator and --keep-empty are for --input lines")
	case codecs[p.compression] == nil:
		return fmt.Errorf("--compression %q: want one of %s", p.compression, strings.Join(slices.Sorted(maps.Keys(codecs)), ", "))
	}
	// A mistyped name should not be found after half of the files are stored.
	for _, name := range files {
		if _, err := os.Stat(name); err != nil && name != "-" {
			return err
		}
	}
	return nil
}

type produced struct {
	Topic   string `json:"topic"`
	Records int64  `json:"records"`
	Skipped int64  `json:"blank_lines_skipped"`
}

func (r produced) print(p *page) {
	text := fmt.Sprintf("Stored %s in %s.", count(r.Records, "record"), r.Topic)
	if r.Skipped > 0 {
		text += fmt.Sprintf(" Skipped %s; --keep-empty sends them.", count(r.Skipped, "blank line"))
	}
	p.line(text)
}

func (p *producer) run(cmd *cobra.Command, topic string, files []string) error {
	ctx := cmd.Context()
	if err := p.schemas.open(ctx, p.clientFlags, topic); err != nil {
		return err
	}
	if err := p.open(ctx, topic, cmd.ErrOrStderr()); err != nil {
		return err
	}
	defer p.client.Close()
	if len(files) == 0 {
		files = []string{"-"}
	}
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	// The client times a record out only between attempts, not while no node answers.
	delivering, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	go p.watch(delivering, giveUp)
	done := func(_ *kgo.Record, err error) {
		if err == nil {
			p.stored.Add(1)
			return
		}
		p.refused.CompareAndSwap(nil, new(err))
		stopReading()
	}
	var err error
	for _, name := range files {
		if err = p.sendFile(reading, name, cmd.InOrStdin(), func(r *kgo.Record) error { return p.send(delivering, r, done) }); err != nil {
			break
		}
	}
	flushErr := p.client.Flush(delivering) // what was read before an error or Ctrl-C is still stored
	switch refused := p.refused.Load(); {
	case flushErr != nil || delivering.Err() != nil:
		err = fmt.Errorf("nothing was acknowledged for %v: %s", p.timeout, p.diagnose(context.WithoutCancel(ctx), topic))
	case refused != nil && isDeletion(*refused):
		err = fmt.Errorf("topic %q was deleted", topic)
	case refused != nil && errors.Is(*refused, kerr.InvalidRecord):
		err = fmt.Errorf("the topic refused a record (%s); a compacted topic needs keys, and one that validates schemas needs --schema", kerr.InvalidRecord.Message)
	case refused != nil:
		err = *refused
	}
	stored := p.stored.Load()
	switch {
	case err == nil:
		return printReport(cmd.OutOrStdout(), produced{topic, stored, p.reader.skipped}, p.json)
	case stored == p.sent:
		return fmt.Errorf("%w (%s stored before that)", err, count(stored, "record"))
	}
	return fmt.Errorf("%w (%d of %s sent known to be stored)", err, stored, count(p.sent, "record"))
}

// watch gives up once records have waited for --timeout with none acknowledged.
func (p *producer) watch(ctx context.Context, giveUp func()) {
	ticker := time.NewTicker(retryInterval)
	defer ticker.Stop()
	stored, progressed := p.stored.Load(), time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			if n := p.stored.Load(); n != stored || p.client.BufferedProduceRecords() == 0 {
				stored, progressed = n, now
			} else if now.Sub(progressed) > p.timeout {
				giveUp()
			}
		}
	}
}

func (p *producer) sendFile(ctx context.Context, name string, stdin io.Reader, send func(*kgo.Record) error) error {
	source := stdin
	if name == "-" {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		source = file
	}
	input := interruptible(ctx, source)
	defer input.Close()
	if err := p.reader.read(input, send); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (p *producer) send(ctx context.Context, record *kgo.Record, done func(*kgo.Record, error)) error {
	if refused := p.refused.Load(); refused != nil {
		return *refused
	}
	if p.key != nil {
		record.Key = p.key
	}
	if err := p.schemas.encode(record); err != nil {
		return err
	}
	record.Partition = p.partition
	record.Headers = append(record.Headers, p.headers...)
	// The client would refuse it too, but only after later records had been sent.
	size := batchOverheadBytes + len(record.Key) + len(record.Value)
	for _, h := range record.Headers {
		size += headerOverheadBytes + len(h.Key) + len(h.Value)
	}
	if size > p.reader.maxBytes {
		return p.reader.tooLarge()
	}
	p.sent++
	p.client.Produce(ctx, record, done)
	return nil
}

// open finds the topic and its size limit, and makes a client to suit.
func (p *producer) open(ctx context.Context, name string, notes io.Writer) error {
	s, err := p.connect(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	partitioner := kgo.UniformBytesPartitioner(readBufferBytes, true, true, nil) // murmur2 of the key
	err = p.within(ctx, func(ctx context.Context) error {
		topic, err := s.Topic(ctx, name)
		if errors.Is(err, admin.ErrNoTopic) && s.autoCreate(ctx, name) {
			fmt.Fprintf(notes, "Topic %s did not exist, so the cluster created it.\n", name)
			topic, err = s.awaitTopic(ctx, name)
		}
		if err != nil {
			return err
		}
		if p.partition != -1 {
			partitioner = kgo.ManualPartitioner()
			if err := admin.CheckPartitions(topic, []int32{p.partition}); err != nil {
				return err
			}
		}
		limit, err := s.batchLimit(ctx, name)
		p.reader.maxBytes = min(max(limit, minBatchBytes), maxBatchBytes)
		return err
	})
	if err != nil {
		return err
	}
	p.client, err = p.newClient(
		kgo.DefaultProduceTopic(name),
		kgo.RecordPartitioner(partitioner),
		kgo.ProducerBatchCompression(codecs[p.compression]()),
		kgo.ProducerBatchMaxBytes(int32(p.reader.maxBytes)),
		kgo.MaxBufferedBytes(max(bufferedBytes, p.reader.maxBytes)),
		kgo.AllowIdempotentProduceCancellation(), // nothing is sent again after giving up
		kgo.StopProducerOnDataLossDetected(),
	)
	return err
}

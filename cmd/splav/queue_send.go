package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/console"
)

// A call takes the lines that have been read by then, up to these limits.
const (
	maxJobsPerSend  = 2000
	maxBytesPerSend = 512 << 10
)

type sentJobs struct {
	Queue      string   `json:"queue"`
	Sent       int      `json:"sent"`
	Duplicates int      `json:"duplicates"`
	IDs        []string `json:"ids"`
}

func (s *sentJobs) print(p *page) {
	switch {
	case len(s.IDs) == 1 && s.Sent == 1:
		p.line(fmt.Sprintf("Sent job %s to %s.", s.IDs[0], s.Queue))
	case len(s.IDs) == 1:
		p.line(fmt.Sprintf("Job %s of %s already has this id; nothing was sent.", s.IDs[0], s.Queue))
	case s.Duplicates > 0:
		p.line(fmt.Sprintf("Sent %s to %s, and left out %d that had been sent before.", count(s.Sent, "job"), s.Queue, s.Duplicates))
	default:
		p.line(fmt.Sprintf("Sent %s to %s.", count(s.Sent, "job"), s.Queue))
	}
}

type jobSender struct {
	flags    *clientFlags
	template console.NewJob
	key      []byte
	whole    bool

	client *queueClient
	sent   sentJobs
}

func newQueueSendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "send QUEUE", Short: "Send a job for each line of standard input", Args: arguments(1, 1),
		Long: `Send a job for each line of standard input. Blank lines are skipped.
With --id, running the command again within the queue's window sends nothing twice:
the first job has that id, the second ID#2, and so on.`,
		Example: `  echo 'report 2026-03' | splav queue send reports --delay 10m --id march
  splav queue send thumbnails --priority 200 --whole < photo.jpg`,
	}
	s := &jobSender{flags: addClientFlags(cmd)}
	var delay, ttl console.Wait
	cmd.Flags().Var(waitFlag{&delay}, "delay", "keep the jobs from workers for this `duration`, such as 90s or 7d")
	cmd.Flags().Var(waitFlag{&ttl}, "ttl", "dead-letter a job instead of delivering it after this `duration`")
	cmd.Flags().StringVar(&s.template.IdempotencyKey, "id", "", "make one job of all that are sent with this id")
	cmd.Flags().BoolVar(&s.whole, "whole", false, "send all of the input, byte for byte, as one job")
	priority := cmd.Flags().Uint8("priority", 0, "from 0 to 255; the highest goes first")
	key := cmd.Flags().String("key", "", "the jobs' key, for order and routing")
	setVariable(cmd, "id", "") // left set, it would drop jobs
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if cmd.Flags().Changed("id") && s.template.IdempotencyKey == "" {
			return errors.New("--id is empty")
		}
		if delay > 0 {
			s.template.Delay = delay.String()
		}
		if cmd.Flags().Changed("ttl") {
			s.template.TTL = ttl.String()
		}
		if *priority > 0 {
			s.template.Priority = new(int64(*priority))
		}
		if cmd.Flags().Changed("key") {
			s.key = []byte(*key)
		}
		s.sent = sentJobs{Queue: args[0], IDs: []string{}}
		if s.client, err = s.flags.connectQueues(cmd.Context()); err != nil {
			return err
		}
		if err := s.run(cmd.Context(), cmd.InOrStdin()); err != nil && len(s.sent.IDs) > 0 {
			return fmt.Errorf("%w\n%s did reach the queue", err, count(len(s.sent.IDs), "job"))
		} else if err != nil {
			return err
		}
		return printReport(cmd.OutOrStdout(), &s.sent, s.flags.json)
	}
	return cmd
}

func (s *jobSender) run(ctx context.Context, input io.Reader) error {
	// A mistyped name fails now, and not when the first line comes.
	if err := s.client.prepare(ctx, s.flags, s.sent.Queue); err != nil {
		return err
	}
	reader := recordReader{format: inputLines, maxBytes: console.MaxJobBytes}
	if s.whole {
		reader.format = inputWhole
	}
	sending, stop := context.WithCancel(context.WithoutCancel(ctx)) // what was read before an interrupt is still sent
	defer stop()
	batches, failure := make(chan []console.NewJob, 1), make(chan error, 1)
	go func() {
		defer close(batches)
		failure <- s.read(sending, &reader, interruptible(ctx, input), batches)
	}()
	for batch := range batches {
		if err := s.flags.within(sending, func(ctx context.Context) error { return s.send(ctx, batch) }); err != nil {
			return err
		}
	}
	return <-failure
}

// read adds each job to the batch that still waits in the channel, if there is one with room.
func (s *jobSender) read(ctx context.Context, reader *recordReader, input io.Reader, batches chan []console.NewJob) error {
	jobs, bytes := 0, 0
	return reader.read(input, func(record *kgo.Record) error {
		if len(record.Value) > console.MaxJobBytes {
			return fmt.Errorf("a job may have at most %d bytes", console.MaxJobBytes)
		}
		job := s.template
		job.KeyValue = console.KeyValue{KeyBase64: s.key, ValueBase64: record.Value}
		if len(record.Value) == 0 {
			job.Value, job.ValueBase64 = new(""), nil
		}
		if jobs++; jobs > 1 && job.IdempotencyKey != "" {
			job.IdempotencyKey += "#" + number(jobs)
		}
		var batch []console.NewJob
		size := len(s.key) + len(job.IdempotencyKey) + len(record.Value)
		if bytes+size <= maxBytesPerSend {
			select {
			case batch = <-batches:
			default:
			}
		}
		if batch == nil {
			bytes = 0
		}
		if batch, bytes = append(batch, job), bytes+size; len(batch) == maxJobsPerSend {
			bytes = maxBytesPerSend + 1
		}
		select {
		case batches <- batch:
			return nil
		case <-ctx.Done():
			return errInterrupted
		}
	})
}

func (s *jobSender) send(ctx context.Context, batch []console.NewJob) error {
	call := queueCall{method: http.MethodPost, path: queuePath(s.sent.Queue, "batch")}
	if s.template.IdempotencyKey != "" {
		call.patience = 2 * answerTimeout
	}
	reply, err := callQueue[console.SentJobs](ctx, s.client, call, console.NewJobs{Jobs: batch})
	if isPassing(err) {
		return fmt.Errorf("%w\n%s may or may not have been stored; --id makes it safe to send again", err, count(len(batch), "job"))
	}
	first := len(s.sent.IDs) + 1
	for i, job := range reply.Jobs {
		switch {
		case job.Error != nil && err == nil:
			err = fmt.Errorf("job %d: %w", first+i, job.Error)
		case job.Error != nil:
		case job.Duplicate:
			s.sent.Duplicates, s.sent.IDs = s.sent.Duplicates+1, append(s.sent.IDs, job.ID)
		default:
			s.sent.Sent, s.sent.IDs = s.sent.Sent+1, append(s.sent.IDs, job.ID)
		}
	}
	return err
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"splav/console"
)

// receiveWait is short, so that a node that hangs is soon left for another.
const receiveWait = 5 * time.Second

type worker struct {
	flags       *clientFlags
	queue       string
	command     jobCommand
	concurrency uint
	deliveries  uint // zero for no end

	client *queueClient
	// stop ends the taking of jobs. Those that run still finish.
	stop context.CancelCauseFunc

	mu             sync.Mutex
	stdout, stderr io.Writer
}

// finishedJob is what --json prints for each delivery.
type finishedJob struct {
	ID      string `json:"id"`
	Attempt int    `json:"attempt"`
	// Outcome is accepted, failed, or lost if the queue could not be told.
	Outcome    string `json:"outcome"`
	Reason     string `json:"reason,omitempty"`
	DurationMs int64  `json:"duration_ms"`
}

func newQueueWorkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "work QUEUE [flags] -- COMMAND [ARGUMENT...]", Short: "Run a command for each job",
		Long: `Run a command for each job, with the job on its standard input. Exit status 0 finishes
the job; any other has it tried again after its back-off. The job's lock is renewed for as
long as the command runs. No shell is involved, and nothing of a job becomes an argument.

The command's environment has SPLAV_JOB_QUEUE, SPLAV_JOB_ID and SPLAV_JOB_ATTEMPT, and of the
worker's SPLAV_ variables only SPLAV_BROKERS, SPLAV_TLS and SPLAV_TLS_CA.
SIGTERM or an interrupt lets the running jobs finish. With --json, standard output has a
line for each delivery, and the command's own goes to standard error.`,
		Example: `  splav queue work emails --concurrency 8 --job-timeout 5m -- ./send-email --verbose
  splav queue work emails --max 1 -- cat`,
	}
	w := &worker{flags: addClientFlags(cmd)}
	cmd.Flags().UintVar(&w.concurrency, "concurrency", 1, "how many jobs run at once, up to 1000")
	cmd.Flags().UintVar(&w.deliveries, "max", 0, "exit after this many `deliveries`, failed ones included (default: never)")
	cmd.Flags().Var(waitFlag{&w.command.timeout}, "job-timeout", "end a job that runs for longer, which counts as a failure; 0s never does")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if cmd.ArgsLenAtDash() != 1 || len(args) < 2 || args[0] == "" {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		if w.concurrency < 1 || w.concurrency > console.MaxJobsPerCall {
			return fmt.Errorf("--concurrency must be from 1 to %d", console.MaxJobsPerCall)
		}
		if _, err := exec.LookPath(args[1]); err != nil {
			return err // before it costs a job an attempt
		}
		w.queue, w.stdout, w.stderr = args[0], cmd.OutOrStdout(), cmd.ErrOrStderr()
		if w.command.args, w.command.stdout, w.command.stderr = args[1:], w.stdout, w.stderr; w.flags.json {
			w.command.stdout = w.stderr
		}
		if w.client, err = w.flags.connectQueues(cmd.Context()); err != nil {
			return err
		}
		if err := w.client.prepare(cmd.Context(), w.flags, w.queue); err != nil {
			return err
		}
		return w.run(cmd.Context())
	}
	return cmd
}

// run takes only as many jobs as it can start, so that none waits here while another worker is idle.
func (w *worker) run(interrupt context.Context) error {
	taking, stop := context.WithCancelCause(context.WithoutCancel(interrupt))
	defer stop(nil)
	defer context.AfterFunc(interrupt, func() { stop(nil) })()
	w.stop = stop
	var running sync.WaitGroup
	busy := make(chan struct{}, w.concurrency)
	for delivered := uint(0); taking.Err() == nil && (w.deliveries == 0 || delivered < w.deliveries); {
		select {
		case busy <- struct{}{}:
			<-busy // there is room, and only this loop takes it
		case <-taking.Done():
			continue
		}
		room := w.concurrency - uint(len(busy))
		if w.deliveries > 0 {
			room = min(room, w.deliveries-delivered)
		}
		received := w.receive(taking, room)
		for _, job := range received.Jobs {
			busy <- struct{}{}
			delivered++
			running.Go(func() {
				defer func() { <-busy }()
				w.work(context.WithoutCancel(taking), job, time.Duration(received.Timeout))
			})
		}
	}
	running.Wait()
	if err := context.Cause(taking); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// receive outlasts any outage, and says so at every --timeout.
func (w *worker) receive(taking context.Context, most uint) console.ReceivedJobs {
	call := queueCall{http.MethodPost, fmt.Sprintf("%s?max=%d&wait=%v", queuePath(w.queue, "receive"), most, receiveWait), receiveWait + answerTimeout}
	ctx, cancel := context.WithTimeout(taking, receiveWait+w.flags.timeout)
	defer cancel()
	received, err := callQueue[console.ReceivedJobs](ctx, w.client, call, console.None{})
	switch {
	case err == nil:
		return received
	case taking.Err() != nil:
	case isPassing(err):
		w.warn("still trying to get jobs: " + err.Error())
	default:
		w.stop(err)
	}
	return console.ReceivedJobs{}
}

func (w *worker) work(ctx context.Context, job console.Job, lock time.Duration) {
	receipt, began := console.Receipts{Receipt: job.Receipt}, time.Now()
	renewing, stopRenewing := context.WithCancel(ctx)
	var renewal sync.WaitGroup
	renewal.Go(func() { w.renew(renewing, job, lock) })
	reason, err := w.command.run(w.queue, job)
	if err != nil {
		reason = err.Error()
		w.stop(err) // or every job would lose its attempts to it
	}
	stopRenewing()
	renewal.Wait()

	finished := finishedJob{job.ID, job.Attempts, "accepted", reason, time.Since(began).Milliseconds()}
	err = w.flags.within(ctx, func(ctx context.Context) (err error) {
		if reason == "" {
			_, err = callQueue[console.Refusals](ctx, w.client, w.settling("ack", lock), receipt)
		} else {
			finished.Outcome = "failed"
			_, err = callQueue[console.Refusals](ctx, w.client, w.settling("nack", lock), console.Nack{Receipts: receipt, Reason: reason})
		}
		return err
	})
	if err != nil {
		finished.Outcome, finished.Reason = "lost", "the queue did not take the result, so the job may run again: "+err.Error()
	}
	w.report(finished)
}

// settling gives up on a node while the lock leaves time to try another.
func (w *worker) settling(verb string, lock time.Duration) queueCall {
	return queueCall{http.MethodPost, queuePath(w.queue, verb), min(max(lock/3, time.Second), answerTimeout)}
}

func (w *worker) renew(ctx context.Context, job console.Job, lock time.Duration) {
	renewals := time.NewTicker(max(lock/4, time.Millisecond))
	defer renewals.Stop()
	for {
		select {
		case <-renewals.C:
		case <-ctx.Done():
			return
		}
		_, err := callQueue[console.Refusals](ctx, w.client, w.settling("extend", lock), console.Receipts{Receipt: job.Receipt})
		if err != nil && ctx.Err() == nil {
			w.warn(fmt.Sprintf("job %s goes on without its lock: %v", job.ID, err))
			return
		}
	}
}

func (w *worker) report(job finishedJob) {
	if !w.flags.json {
		if job.Reason != "" {
			w.warn(fmt.Sprintf("job %s, attempt %d: %s", job.ID, job.Attempt, job.Reason))
		}
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := newJSONEncoder(w.stdout).Encode(job); err != nil {
		w.stop(err)
	}
}

func (w *worker) warn(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	fmt.Fprintln(w.stderr, "splav:", printableLines(text))
}

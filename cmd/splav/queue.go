package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"splav/console"
)

func newQueueCommand() *cobra.Command {
	return newParentCommand("queue", "Send jobs and work on them, with retries, delays, priorities and dead letters",
		newQueueCreateCommand(), newQueueListCommand(), newQueueDeleteCommand(), newQueueSendCommand(), newQueueWorkCommand(),
		newQueueStatsCommand(), newQueueShowCommand(), newQueueCancelCommand(),
		newParentCommand("dead", "List and retry the jobs that were given up", newDeadListCommand(), newDeadRetryCommand()))
}

func joinWaits(waits []console.Wait) string {
	texts := make([]string, len(waits))
	for i, wait := range waits {
		texts[i] = wait.String()
	}
	return strings.Join(texts, ",")
}

type createdQueue console.Queue

func (q createdQueue) print(p *page) {
	retries := ""
	if len(q.Retry) > 0 {
		retries = ", with back-offs of " + joinWaits(q.Retry)
	}
	p.line(fmt.Sprintf("Created queue %s: a job gets %s%s, and then goes to topic %s.", q.Name, count(q.Attempts, "attempt"), retries, q.DeadLetterTopic))
}

func newQueueCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create QUEUE", Short: "Create a queue", Args: arguments(1, 1),
		Long: `Create a queue: a topic and a share group of that name, and a dead-letter topic.
Three back-offs mean four attempts.`,
		Example: `  splav queue create emails --retry 1m,5m,15m
  echo '{"to":"ops"}' | splav queue send emails
  splav queue work emails -- ./send-email`,
	}
	var spec console.NewQueue
	retry := cmd.Flags().StringSlice("retry", nil, "the `back-offs` after a job's first failure, its second and so on")
	cmd.Flags().Int32Var(&spec.Partitions, "partitions", 1, "number of partitions; any number of workers can share one")
	cmd.Flags().Int16Var(&spec.Replicas, "replicas", 0, "number of replicas (default: the cluster's)")
	cmd.Flags().Int64Var(&spec.MaxLength, "max-length", 0, "refuse new jobs while this many are unsettled (default: no limit)")
	cmd.Flags().BoolVar(&spec.OrderByKey, "order-by-key", false, "run the jobs of one key one at a time, in order")
	queueReporting(cmd, func(ctx context.Context, c *queueClient, args []string) (report, error) {
		spec.Name, spec.Retry = args[0], make([]console.Wait, len(*retry))
		for i, text := range *retry {
			if err := spec.Retry[i].UnmarshalText([]byte(text)); err != nil {
				return nil, fmt.Errorf("--retry %q: %w", text, err)
			}
		}
		return callQueue[createdQueue](ctx, c, queueCall{method: http.MethodPost, path: console.QueuesPath}, spec)
	})
	// Here --timeout is the queue's, and the cluster gets the usual time.
	spec.Timeout = console.Wait(30 * time.Second)
	timeout := cmd.Flags().Lookup("timeout")
	timeout.Value, timeout.Usage = waitFlag{&spec.Timeout}, "how long a silent worker keeps a job before another gets it"
	setVariable(cmd, "timeout", "SPLAV_QUEUE_TIMEOUT")
	return cmd
}

type queueList []console.Queue

func (l queueList) print(p *page) {
	p.row("QUEUE", "PARTITIONS", "ATTEMPTS", "RETRY", "TIMEOUT", "MAX LENGTH")
	for _, q := range l {
		limit := ""
		if q.MaxLength > 0 {
			limit = number(q.MaxLength)
		}
		p.row(q.Name, number(q.Partitions), number(q.Attempts), joinWaits(q.Retry), q.Timeout.String(), limit)
	}
}

func newQueueListCommand() *cobra.Command {
	return queueReporting(&cobra.Command{
		Use: "list", Short: "List queues", Args: arguments(0, 0),
		Example: "  splav queue list",
	}, func(ctx context.Context, c *queueClient, _ []string) (report, error) {
		return callQueue[queueList](ctx, c, getting(console.QueuesPath), console.None{})
	})
}

type queueStats console.QueueStats

func (s queueStats) print(p *page) {
	p.row("Ready", number(s.Ready))
	p.row("Delayed", number(s.Delayed))
	p.row("Running", number(s.Running))
	p.row("Dead", number(s.Dead))
	oldest := ""
	if s.Ready+s.Delayed+s.Running > 0 {
		oldest = (time.Duration(s.OldestAgeMs) * time.Millisecond).Round(time.Second).String()
	}
	p.row("Oldest", oldest)
}

func (c *queueClient) stats(ctx context.Context, name string) (queueStats, error) {
	return callQueue[queueStats](ctx, c, getting(queuePath(name, "stats")), console.None{})
}

func newQueueStatsCommand() *cobra.Command {
	return queueReporting(&cobra.Command{
		Use: "stats QUEUE", Short: "Count a queue's jobs, and show the age of the oldest", Args: arguments(1, 1),
		Example: "  splav queue stats emails",
	}, func(ctx context.Context, c *queueClient, args []string) (report, error) {
		return c.stats(ctx, args[0])
	})
}

type deletedQueue struct {
	Queue    string `json:"queue"`
	Jobs     *int64 `json:"jobs"` // both nil if a partition is offline
	Dead     *int64 `json:"dead"`
	Executed bool   `json:"executed"`
}

func (d deletedQueue) print(p *page) {
	what := fmt.Sprintf("queue %s, with an unknown number of jobs.", d.Queue)
	if d.Jobs != nil {
		what = fmt.Sprintf("queue %s, with %s and %s.", d.Queue, count(*d.Jobs, "unsettled job"), count(*d.Dead, "dead letter"))
	}
	p.deletion(what, d.Executed)
}

func newQueueDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete QUEUE", Short: "Delete a queue with its jobs and dead letters", Args: arguments(1, 1),
		Example: "  splav queue delete emails --execute",
	}
	execute := addExecuteFlag(cmd)
	return queueReporting(cmd, func(ctx context.Context, c *queueClient, args []string) (report, error) {
		plan := deletedQueue{Queue: args[0], Executed: *execute}
		counting, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		stats, err := c.stats(counting, args[0])
		if err == nil {
			plan.Jobs, plan.Dead = new(stats.Ready+stats.Delayed+stats.Running), &stats.Dead
		} else if !isPassing(err) {
			return nil, err
		}
		if !*execute {
			return plan, nil
		}
		_, err = callQueue[console.None](ctx, c, queueCall{method: http.MethodDelete, path: queuePath(args[0])}, console.None{})
		return plan, err
	})
}

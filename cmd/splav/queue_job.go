package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"splav/console"
)

type shownJob console.Job

func (j shownJob) print(p *page) {
	key, value := j.Bytes()
	p.row("Job", j.ID)
	p.row("State", string(j.State))
	p.row("Attempts", number(j.Attempts))
	p.row("Sent", moment(j.SentAt))
	p.row("Due", moment(j.Due))
	p.row("Last failure", j.Reason)
	p.row("Key", string(key))
	for _, header := range j.Headers {
		name, value := header.Bytes()
		p.row("Header", string(name)+"="+string(value))
	}
	p.row("Value", string(value))
}

func newQueueShowCommand() *cobra.Command {
	return queueReporting(&cobra.Command{
		Use: "show QUEUE JOB", Short: "Show a job, by the id that send printed", Args: arguments(2, 2),
		Example: "  splav queue show emails 0-42",
	}, func(ctx context.Context, c *queueClient, args []string) (report, error) {
		return callQueue[shownJob](ctx, c, getting(queuePath(args[0], "jobs", args[1])), console.None{})
	})
}

type cancelledJob struct {
	Job      shownJob `json:"job"`
	Executed bool     `json:"executed"`
}

func (c cancelledJob) print(p *page) {
	if !c.Executed {
		c.Job.print(p)
		p.line("")
	}
	p.outcome("Cancelled", "Would cancel", "job "+c.Job.ID+".", c.Executed)
}

func newQueueCancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "cancel QUEUE JOB", Short: "Settle a job without running it", Args: arguments(2, 2),
		Example: "  splav queue cancel emails 0-42 --execute",
	}
	execute := addExecuteFlag(cmd)
	return queueReporting(cmd, func(ctx context.Context, c *queueClient, args []string) (report, error) {
		path := queuePath(args[0], "jobs", args[1])
		job, err := callQueue[shownJob](ctx, c, getting(path), console.None{})
		if err == nil && *execute {
			_, err = callQueue[console.None](ctx, c, queueCall{method: http.MethodDelete, path: path}, console.None{})
		}
		return cancelledJob{job, *execute}, err
	})
}

type deadLetters []console.Job

func (letters deadLetters) print(p *page) {
	const shownBytes = 200
	p.row("ID", "JOB", "ATTEMPTS", "REASON", "KEY", "VALUE")
	for _, letter := range letters {
		key, value := letter.Bytes()
		if len(value) > shownBytes {
			value = append(value[:shownBytes], "..."...)
		}
		p.row(letter.ID, letter.Origin, number(letter.Attempts), letter.Reason, string(key), string(value))
	}
}

func newDeadListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list QUEUE", Short: "List dead letters, with why each died", Args: arguments(1, 1),
		Long:    "List dead letters, oldest first, with why each died. --json prints long values whole, and the headers.",
		Example: "  splav queue dead list emails",
	}
	most := cmd.Flags().Uint("max", 0, "stop after this many (default: all)")
	return queueReporting(cmd, func(ctx context.Context, c *queueClient, args []string) (report, error) {
		letters := deadLetters{}
		for from := "0-0"; from != "" && (*most == 0 || uint(len(letters)) < *most); {
			size := uint(console.MaxJobsPerCall)
			if *most > 0 {
				size = min(size, *most-uint(len(letters)))
			}
			next, err := callQueue[console.DeadLetters](ctx, c, getting(fmt.Sprintf("%s?from=%s&max=%d", queuePath(args[0], "dead"), from, size)), console.None{})
			if err != nil {
				return nil, err
			}
			letters, from = append(letters, next.Jobs...), next.Next
		}
		return letters, nil
	})
}

type retriedLetters struct {
	Retried  int64 `json:"retried"`
	Executed bool  `json:"executed"`
}

func (r retriedLetters) print(p *page) {
	p.outcome("Retried", "Would retry", count(r.Retried, "dead letter")+".", r.Executed)
}

func newDeadRetryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "retry QUEUE [ID...]", Short: "Make dead letters jobs again, with fresh attempts", Args: arguments(1, 1+console.MaxJobsPerCall),
		Long: `Make dead letters jobs again, with fresh attempts: those whose ids are given, or all.
Other groups that read the queue's topic do not get them again.`,
		Example: `  splav queue dead retry emails 0-7 --execute
  splav queue dead retry emails --execute`,
	}
	execute := addExecuteFlag(cmd)
	return queueReporting(cmd, func(ctx context.Context, c *queueClient, args []string) (report, error) {
		name, ids := args[0], args[1:]
		if !*execute {
			return c.planRetry(ctx, name, ids)
		}
		call := queueCall{method: http.MethodPost, path: queuePath(name, "dead", "retry")}
		done, err := callQueue[console.Retried](ctx, c, call, console.Retry{IDs: ids, All: len(ids) == 0})
		return retriedLetters{int64(done.Retried), true}, err
	})
}

func (c *queueClient) planRetry(ctx context.Context, name string, ids []string) (report, error) {
	if len(ids) == 0 {
		stats, err := c.stats(ctx, name)
		return retriedLetters{Retried: stats.Dead}, err
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	for _, id := range ids {
		found, err := callQueue[console.DeadLetters](ctx, c, getting(queuePath(name, "dead")+"?max=1&from="+url.QueryEscape(id)), console.None{})
		if err != nil {
			return nil, err
		}
		if len(found.Jobs) == 0 || found.Jobs[0].ID != id {
			return nil, fmt.Errorf("%s has no dead letter %s; see `splav queue dead list %[1]s`", name, id)
		}
	}
	return retriedLetters{Retried: int64(len(ids))}, nil
}

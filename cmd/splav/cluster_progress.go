package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"splav/cluster"
	"splav/console"
)

const (
	progressInterval = 250 * time.Millisecond
	// obstacleDelay keeps quiet about what passes by itself, such as an election.
	obstacleDelay = 3 * time.Second
)

func newProgressCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "progress", Short: "Follow the latest rebalance or decommission to its end", Args: arguments(0, 0),
		Long:    "Follow the latest rebalance or decommission to its end. The exit status is 1 if it was cancelled.",
		Example: "  splav cluster progress\n  splav cluster progress --detach --json",
	}
	flags := addClientFlags(cmd)
	detach := cmd.Flags().Bool("detach", false, "show how far it is now, and return")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		w, err := newOperationWatcher(cmd, flags)
		if err != nil {
			return err
		}
		if !*detach {
			return w.follow(cmd.Context(), false)
		}
		status, err := w.status(cmd.Context())
		if err != nil {
			return err
		}
		return printReport(cmd.OutOrStdout(), status, flags.json)
	}
	return cmd
}

func newCancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "cancel", Short: "Stop the running rebalance or decommission", Args: arguments(0, 0),
		Long: `Stop the running rebalance or decommission. Every move that has not finished is cancelled,
also one begun by another tool. Partitions that have moved stay where they are, and nodes that
were leaving stay in the cluster.`,
		Example: "  splav cluster cancel",
	}
	flags := addClientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		w, err := newOperationWatcher(cmd, flags)
		if err != nil {
			return err
		}
		err = flags.within(cmd.Context(), func(ctx context.Context) error {
			_, err := callAPI[console.None](ctx, w.api, http.MethodDelete, console.OperationPath, console.None{})
			return err
		})
		if err != nil {
			return err
		}
		return w.follow(cmd.Context(), true)
	}
	return cmd
}

type operationStatus struct{ console.OperationStatus }

func (s operationStatus) print(p *page) {
	name := "The " + s.Kind
	if len(s.Nodes) > 0 {
		name += " of " + numbers(s.Nodes)
	}
	switch s.State {
	case cluster.OperationDone:
		p.line(name + " is done.")
	case cluster.OperationCancelled:
		p.line(name + " was cancelled.")
	default:
		p.line(fmt.Sprintf("%s is %s, with %d of %s left.", name, s.State, s.Remaining, count(s.Planned, "partition")))
	}
	if s.Obstacle != "" {
		p.line("Waiting: " + s.Obstacle)
	}
}

// operationWatcher asks whichever node answers, since the first may be one that is removed.
type operationWatcher struct {
	flags    *clientFlags
	api      *apiClient
	out, log io.Writer
}

func newOperationWatcher(cmd *cobra.Command, flags *clientFlags) (*operationWatcher, error) {
	s, err := flags.connect(cmd.Context())
	if err != nil {
		return nil, err
	}
	defer s.Close()
	w := &operationWatcher{flags: flags, out: cmd.OutOrStdout(), log: cmd.ErrOrStderr()}
	if w.api, err = flags.connectAPI(cmd.Context()); err != nil {
		return nil, err
	}
	return w, flags.within(cmd.Context(), func(ctx context.Context) error {
		brokers, err := s.ListBrokers(ctx)
		for _, b := range brokers {
			flags.brokers += "," + net.JoinHostPort(b.Host, number(b.Port))
		}
		return err
	})
}

func (w *operationWatcher) status(ctx context.Context) (status operationStatus, err error) {
	err = w.flags.within(ctx, func(ctx context.Context) (err error) {
		for {
			if w.api != nil {
				attempt, cancel := context.WithTimeout(ctx, 2*answerTimeout)
				status.OperationStatus, err = callAPI[console.OperationStatus](attempt, w.api, http.MethodGet, console.OperationPath, console.None{})
				cancel()
				if err == nil || isRefusal(err) {
					return err
				}
			}
			select {
			case <-ctx.Done():
				return err
			case <-time.After(progressInterval):
			}
			w.flags.answered = ""
			w.api, err = w.flags.connectAPI(ctx)
		}
	})
	return status, err
}

// isRefusal is false for an error that another node, or a later attempt, may not have.
func isRefusal(err error) bool {
	refused, ok := errors.AsType[*console.Error](err)
	return ok && refused.Status < http.StatusInternalServerError
}

// follow returns when the operation has ended, and fails if that was by a cancellation nobody here asked for.
func (w *operationWatcher) follow(ctx context.Context, cancelling bool) error {
	status, err := w.awaitEnd(ctx)
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted, but the cluster goes on\nSee `splav cluster progress` and `splav cluster cancel`")
	case isRefusal(err):
		return err
	case err != nil:
		return fmt.Errorf("%w\nWhat was started goes on once the cluster can; see `splav cluster progress`", err)
	case status.State == cluster.OperationCancelled && !cancelling:
		return fmt.Errorf("the %s was cancelled", status.Kind)
	}
	return printReport(w.out, status, w.flags.json)
}

func (w *operationWatcher) awaitEnd(ctx context.Context) (status operationStatus, err error) {
	meter := newMoveMeter(w.log)
	defer meter.close()
	var obstacle, told string
	for since := time.Now(); ; {
		if status, err = w.status(ctx); err != nil {
			return status, err
		}
		if status.State == cluster.OperationRunning || status.State == cluster.OperationDone {
			meter.show(status.Planned-status.Remaining, status.Planned)
		}
		if status.State == cluster.OperationDone || status.State == cluster.OperationCancelled {
			return status, nil
		}
		if status.Obstacle != obstacle {
			obstacle, since = status.Obstacle, time.Now()
		} else if obstacle != "" && obstacle != told && time.Since(since) > obstacleDelay {
			told = obstacle
			fmt.Fprintln(meter.out, "Waiting:", printable(obstacle))
		}
		select {
		case <-ctx.Done():
			return status, ctx.Err()
		case <-time.After(progressInterval):
		}
	}
}

// moveMeter is a bar on a terminal, and elsewhere a line for every tenth of the way.
type moveMeter struct {
	out    io.Writer
	bars   *mpb.Progress
	bar    *mpb.Bar
	tenths int
}

func newMoveMeter(out io.Writer) *moveMeter {
	if file, ok := out.(*os.File); !ok || !isatty.IsTerminal(file.Fd()) {
		return &moveMeter{out: out}
	}
	bars := mpb.New(mpb.WithOutput(out), mpb.WithWidth(40))
	return &moveMeter{out: bars, bars: bars}
}

func (m *moveMeter) show(moved, planned int) {
	switch {
	case planned == 0:
	case m.bars != nil:
		if m.bar == nil {
			// With no total of its own it never completes, so more may be planned later.
			m.bar = m.bars.AddBar(0, mpb.PrependDecorators(decor.CountersNoUnit("%d of %d partitions")), mpb.AppendDecorators(decor.Elapsed(decor.ET_STYLE_GO)))
		}
		m.bar.SetTotal(int64(planned), false)
		m.bar.SetCurrent(int64(moved))
	case 10*moved/planned != m.tenths:
		m.tenths = 10 * moved / planned
		fmt.Fprintf(m.out, "Moved %d of %s.\n", moved, count(planned, "partition"))
	}
}

func (m *moveMeter) close() {
	if m.bar != nil {
		m.bar.Abort(false)
	}
	if m.bars != nil {
		m.bars.Wait()
	}
}

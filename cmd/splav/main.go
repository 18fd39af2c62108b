// Command splav runs a node of the log server, and is a client of any cluster
// that speaks the Kafka protocol.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	// A closed pipe becomes a write error, so a consumer can leave its group.
	signal.Ignore(syscall.SIGPIPE)

	err := newRootCommand().ExecuteContext(ctx)
	if err == nil || errors.Is(err, syscall.EPIPE) {
		return
	}
	if status, only := errors.AsType[exitStatus](err); only {
		os.Exit(int(status))
	}
	fmt.Fprintln(os.Stderr, "splav:", printableLines(err.Error()))
	if ctx.Err() != nil && (errors.Is(err, errInterrupted) || errors.Is(err, context.Canceled)) {
		os.Exit(interruptedStatus)
	}
	os.Exit(1)
}

// interruptedStatus is what a shell reports for a command that Ctrl-C ended.
const interruptedStatus = 130

var errInterrupted = errors.New("interrupted")

// orInterrupted names the signal as the cause of a failure that follows it.
func orInterrupted(ctx context.Context, err error) error {
	if err != nil && errors.Is(ctx.Err(), context.Canceled) {
		return errInterrupted
	}
	return err
}

func newRootCommand() *cobra.Command {
	root := newParentCommand("splav", "A replicated log server that speaks the Kafka protocol",
		newServeCommand(), newDevCommand(), newTopicCommand(), newProduceCommand(), newConsumeCommand(),
		newGroupCommand(), newQueueCommand(), newTransactionCommand(), newSchemaCommand(), newQuotaCommand(),
		newConfigCommand(), newUserCommand(), newACLCommand(), newClusterCommand(), newDoctorCommand(),
		newBackupCommand(), newRestoreCommand(), newLogCommand(), newBenchCommand(), newVersionCommand())
	root.Example = `  splav dev
  splav topic create orders --partitions 4
  echo hello | splav produce orders
  splav consume orders --to-end`
	root.Version = currentBuild().Version
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return applyEnvironment(cmd.Flags()) }
	root.SetFlagErrorFunc(explainFlagError)
	return root
}

// newParentCommand makes a command that only holds others. Left to itself,
// cobra would answer a mistyped subcommand with help and exit status 0.
func newParentCommand(name, short string, children ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use: name, Short: short, Example: children[0].Example,
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("unknown command %q; the nearest is `%s %s`", args[0], cmd.CommandPath(), near[0])
			}
			return fmt.Errorf("unknown command %q; see `%s --help`", args[0], cmd.CommandPath())
		},
	}
	parent.AddCommand(children...)
	return parent
}

// arguments is like cobra.RangeArgs, with an error that shows what is wanted.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		for _, arg := range args {
			if arg == "" {
				return fmt.Errorf("an argument is empty; usage: %s", cmd.UseLine())
			}
		}
		return nil
	}
}

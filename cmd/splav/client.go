package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/admin"
)

const (
	defaultBrokers = "127.0.0.1:9092"
	// answerTimeout is how long one node may stay silent before another is tried.
	answerTimeout = 5 * time.Second
	retryInterval = 100 * time.Millisecond
)

// clientFlags are the flags of every command that talks to a cluster.
type clientFlags struct {
	brokers string
	json    bool
	timeout time.Duration
	// answered is the address that connect got an answer from. Clients start from
	// it alone, or they would wait for a hung node ahead of it in the list.
	answered string

	given    *pflag.FlagSet
	secure   securityFlags
	resolved *clientSecurity
}

// security reads the files once. The first call must come before any concurrent ones.
func (f *clientFlags) security() (*clientSecurity, error) {
	if f.resolved == nil {
		s, err := f.secure.resolve()
		if err != nil {
			return nil, err
		}
		if f.resolved = s; s.brokers != "" && !f.given.Changed("brokers") {
			f.brokers = s.brokers
		}
	}
	return f.resolved, nil
}

func (f *clientFlags) addresses() []string {
	return strings.Fields(strings.ReplaceAll(f.brokers, ",", " "))
}

func addClientFlags(cmd *cobra.Command) *clientFlags {
	f := &clientFlags{given: cmd.Flags(), timeout: 30 * time.Second}
	f.secure.add(cmd.Flags())
	cmd.Flags().StringVarP(&f.brokers, "brokers", "b", defaultBrokers, "`addresses` of any nodes, separated by commas")
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
	cmd.Flags().Var(durationFlag(&f.timeout), "timeout", "how long to wait for the cluster")
	return f
}

func (f *clientFlags) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	if f.timeout < time.Second {
		return nil, errors.New("--timeout must be at least 1s")
	}
	security, err := f.security()
	if err != nil {
		return nil, err
	}
	seeds := f.addresses()
	if f.answered != "" {
		seeds = []string{f.answered}
	}
	if len(seeds) == 0 || strings.Contains(f.brokers, "://") {
		return nil, fmt.Errorf("--brokers %q: want HOST:PORT, or several separated by commas", f.brokers)
	}
	return kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(seeds...),
		kgo.ClientID("splav"),
		kgo.DisableClientMetrics(),
		kgo.DialTimeout(answerTimeout),
		kgo.RequestTimeoutOverhead(answerTimeout),
		kgo.MetadataMinAge(retryInterval),
		kgo.RetryBackoffFn(func(failures int) time.Duration { return time.Duration(min(failures, 10)) * retryInterval }),
	}, security.access().Options(), options)...)
}

// A session is a connection to a cluster that has answered.
type session struct {
	admin.Client
	raw *kgo.Client
}

func newSession(client *kgo.Client) *session {
	return &session{admin.Client{Client: kadm.NewClient(client)}, client}
}

// connect asks all the given nodes at once, without retries, so that a wrong
// address fails at once and one hung node does not.
func (f *clientFlags) connect(ctx context.Context) (*session, error) {
	probe, err := f.newClient()
	if err != nil {
		return nil, err
	}
	defer probe.Close()
	wait := min(f.timeout, answerTimeout)
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	type answer struct {
		seed int
		err  error
	}
	seeds := probe.SeedBrokers()
	answers := make(chan answer, len(seeds))
	for i, seed := range seeds {
		go func() {
			_, err := seed.Request(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
			answers <- answer{i, err}
		}()
	}
	for range seeds {
		a := <-answers
		if err = a.err; err == nil {
			f.answered = f.addresses()[a.seed]
			client, err := f.newClient()
			return newSession(client), err
		}
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, errInterrupted
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, fmt.Errorf("no answer from %s within %v\nA node answers only once it has found its peers; its log says what it waits for", f.brokers, wait)
	}
	if advice := adviseOnSecurity(err); advice != "" {
		return nil, fmt.Errorf("cannot connect to %s: %w\n%s", f.brokers, err, advice)
	}
	return nil, fmt.Errorf("cannot reach a cluster at %s: %w\nStart one with `splav dev`, or name yours with --brokers or SPLAV_BROKERS", f.brokers, err)
}

// adviseOnSecurity knows the failures of a node that is there but lets nobody in.
func adviseOnSecurity(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "Check --sasl-user, --sasl-mechanism and the password or token"
	case errors.Is(err, kerr.IllegalSaslState):
		return "That listener has no SASL; leave the user and password out"
	case untrusted:
		return "Name the node as its certificate does, and give the authority that signed it with --tls-ca"
	case hungUp, errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), strings.Contains(err.Error(), "tls: "):
		return "The listener and this command may differ on TLS or SASL; see --tls, --tls-cert, --sasl-user and --client-config"
	}
	return ""
}

// within runs one exchange with the cluster under --timeout.
func (f *clientFlags) within(ctx context.Context, exchange func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	err := exchange(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("gave up after %v: %w\nSee `splav cluster status`, or raise --timeout", f.timeout, err)
	}
	return err
}

// asking makes cmd a client command that connects, asks the cluster and prints a report.
func asking[Client any](cmd *cobra.Command, connect func(*clientFlags, context.Context) (Client, error),
	ask func(ctx context.Context, c Client, args []string) (report, error),
) *cobra.Command {
	flags := addClientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := connect(flags, cmd.Context())
		if err != nil {
			return orInterrupted(cmd.Context(), err)
		}
		var r report
		err = flags.within(cmd.Context(), func(ctx context.Context) (err error) {
			r, err = ask(ctx, client, args)
			return err
		})
		if err != nil {
			return orInterrupted(cmd.Context(), err)
		}
		err = printReport(cmd.OutOrStdout(), r, flags.json)
		if v, judges := r.(verdict); judges {
			return cmp.Or(v.failure(), err)
		}
		return err
	}
	return cmd
}

// A verdict is a report that may also make its command fail.
type verdict interface{ failure() error }

// reporting is asking over the Kafka protocol.
func reporting(cmd *cobra.Command, ask func(ctx context.Context, s *session, args []string) (report, error)) *cobra.Command {
	return asking(cmd, (*clientFlags).connect, func(ctx context.Context, s *session, args []string) (report, error) {
		defer s.Close()
		return ask(ctx, s, args)
	})
}

// isDeletion reports whether err, about a topic that did exist, means that it is gone.
func isDeletion(err error) bool {
	return errors.Is(err, kerr.UnknownTopicID) || errors.Is(err, kerr.UnknownTopicOrPartition)
}

func (s *session) topicConfigs(ctx context.Context, name string) ([]kadm.Config, error) {
	described, err := s.DescribeTopicConfigs(ctx, name)
	if err != nil {
		return nil, err
	}
	topic, err := described.On(name, nil)
	if err != nil {
		return nil, err
	}
	return topic.Configs, admin.Refusal(topic.Err, topic.ErrMessage)
}

// completeNames completes a first argument with names from the cluster.
func completeNames(list func(context.Context, *session) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		if err := applyEnvironment(cmd.Flags()); err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		// The command's own clientFlags are out of reach, so its flags are copied.
		copied := new(cobra.Command)
		flags := addClientFlags(copied)
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			_ = copied.Flags().Set(flag.Name, flag.Value.String()) // fails for those that are not about connecting
		})
		flags.timeout = 2 * time.Second
		ctx, cancel := context.WithTimeout(cmd.Context(), flags.timeout)
		defer cancel()
		s, err := flags.connect(ctx)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		defer s.Close()
		names, err := list(ctx, s)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		// Shell scripts expand what they are offered, and any client can name a group.
		return slices.DeleteFunc(names, needsQuotes), cobra.ShellCompDirectiveNoFileComp
	}
}

func needsQuotes(word string) bool {
	return word == "" || strings.ContainsFunc(word, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-/:=,", r)
	})
}

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/console"
	"splav/doctor"
)

// exitStatus ends a command that has said all it has to.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + number(s) }

// 1 is any command's failure.
const (
	foundWarnings exitStatus = 2
	foundCritical exitStatus = 3
)

type diagnosis struct{ doctor.Report }

func (d diagnosis) print(p *page) {
	for _, f := range d.Findings {
		p.line(strings.ToUpper(string(f.Severity)) + ": " + f.What)
		for _, evidence := range f.Evidence {
			p.line("  - " + evidence)
		}
		p.line("  Fix: " + f.Fix)
		p.line("")
	}
	for _, unchecked := range d.Unchecked {
		p.line("Not checked: " + unchecked)
	}
	switch {
	case d.Omitted > 0:
		p.line(fmt.Sprintf("%d findings, of which %d are shown.", len(d.Findings)+d.Omitted, len(d.Findings)))
	case len(d.Findings) > 0:
		p.line(count(len(d.Findings), "finding") + ".")
	default:
		p.line("No findings.")
	}
}

func (d diagnosis) status() error {
	switch {
	case len(d.Findings) > 0 && d.Findings[0].Severity == doctor.Critical:
		return foundCritical
	case len(d.Findings) > 0:
		return foundWarnings
	case len(d.Unchecked) > 0:
		return exitStatus(1)
	}
	return nil
}

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "doctor", Short: "Find what is wrong with a cluster, and say how to fix it", Args: arguments(0, 0),
		Long: `Find what is wrong with a cluster, and say how to fix it. Run it where your clients run,
since it also tries each node's advertised address. The exit status is 0 if all is well,
2 for warnings, 3 if a finding is critical, and 1 if there is none but not all could be checked.`,
		Example: `  splav doctor
  splav doctor --quiet --brokers kafka1:9092   # for cron`,
	}
	flags := addClientFlags(cmd)
	quiet := cmd.Flags().BoolP("quiet", "q", false, "print nothing if all is well")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var d diagnosis
		err := flags.within(cmd.Context(), func(ctx context.Context) (err error) {
			d.Report, err = diagnose(ctx, flags)
			return err
		})
		if err != nil || *quiet && d.status() == nil {
			return err
		}
		if err := printReport(cmd.OutOrStdout(), d, flags.json); err != nil {
			return err
		}
		return d.status()
	}
	return cmd
}

func diagnose(ctx context.Context, flags *clientFlags) (report doctor.Report, err error) {
	unreachable, err := tryAddresses(ctx, flags)
	if err != nil {
		return report, err
	}
	api, err := flags.connectAPI(ctx)
	if err == nil {
		defer api.http.CloseIdleConnections()
		report, err = callAPI[doctor.Report](ctx, api, http.MethodGet, console.FindingsPath, console.None{})
	}
	// A wrong advertised host is usually in the node's HTTP URL too.
	if report.Add(unreachable...); err != nil && len(report.Findings) > 0 {
		report.Time, report.Unchecked, err = time.Now().UTC(), []string{fmt.Sprintf("Everything else: %v.", err)}, nil
	}
	return report, err
}

// tryAddresses goes where the cluster sends its clients, and has nil for each node that is there.
func tryAddresses(ctx context.Context, flags *clientFlags) ([]*doctor.Finding, error) {
	s, err := flags.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	ask := func(ctx context.Context, node kmsg.Requestor) (*kmsg.MetadataResponse, error) {
		return (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(ctx, node)
	}
	cluster, err := ask(ctx, s.raw) // the client knows only the address that answered, and learns the rest
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*answerTimeout)
	defer cancel()
	findings := make([]*doctor.Finding, len(cluster.Brokers))
	var tries sync.WaitGroup
	for i, node := range cluster.Brokers {
		tries.Go(func() {
			there, err := ask(ctx, s.raw.Broker(int(node.NodeID)))
			if err == nil && !reflect.DeepEqual(there.ClusterID, cluster.ClusterID) {
				err = errors.New("another cluster answers")
			}
			for _, other := range cluster.Brokers {
				if err == nil && other.NodeID != node.NodeID && other.Host == node.Host && other.Port == node.Port {
					err = fmt.Errorf("node %d advertises it too", other.NodeID)
				}
			}
			if err != nil {
				findings[i] = doctor.UnreachableAddress(node.NodeID, net.JoinHostPort(node.Host, number(node.Port)), flags.answered, err)
			}
		})
	}
	tries.Wait()
	return findings, nil
}

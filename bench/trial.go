package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// stallTimeout is how long a cluster may make no progress before a run fails.
const stallTimeout = 2 * time.Minute

// trial is one run of a workload: its settings, what it has made on the
// cluster, and what it has measured.
type trial struct {
	Options
	target   Target
	admin    *kadm.Client
	payloads []payload
	result   Result

	prefix  string // of its topics and groups; no other run has it
	clients []*kgo.Client
	topics  []string
	groups  []string
}

func newTrial(w Workload, target Target, options Options) (*trial, error) {
	t := &trial{
		Options:  options,
		target:   target,
		payloads: newPayloads(w.payload, options.RecordBytes),
		result:   Result{Workload: w.Name},
		prefix:   "splav-bench-" + w.Name + "-" + strings.ToLower(rand.Text()[:8]),
	}
	client, err := kgo.NewClient(t.clientOptions()...)
	if err != nil {
		return nil, err
	}
	t.admin = kadm.NewClient(client)
	t.admin.SetTimeoutMillis(int32(stallTimeout.Milliseconds()))
	return t, nil
}

// clientOptions retry sooner than franz-go's defaults, which would add seconds
// of the client's own waiting to a new topic's first write.
func (t *trial) clientOptions() []kgo.Opt {
	return append(t.target.Access.Options(),
		kgo.SeedBrokers(t.target.Brokers...),
		kgo.ClientID("splav-bench"),
		kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(20*time.Millisecond),
		kgo.RetryBackoffFn(func(failures int) time.Duration { return time.Duration(min(failures, 50)) * 20 * time.Millisecond }),
	)
}

// newClient returns a client that lasts until the trial ends.
func (t *trial) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(append(t.clientOptions(), options...)...)
	if err == nil {
		t.clients = append(t.clients, client)
	}
	return client, err
}

func (t *trial) report(name string, value float64, unit string, better Direction) {
	t.result.Metrics = append(t.result.Metrics, Metric{Name: name, Value: value, Unit: unit, Better: better})
}

func (t *trial) note(text string) { t.result.Notes = append(t.result.Notes, text) }

// close deletes what the trial made, also after an interrupt.
func (t *trial) close(ctx context.Context) error {
	defer t.admin.Close()
	for _, client := range t.clients {
		client.Close()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stallTimeout)
	defer cancel()
	var groupsErr, topicsErr error
	if len(t.groups) > 0 {
		deleted, err := t.admin.DeleteGroups(ctx, t.groups...)
		groupsErr = errors.Join(err, deleted.Error())
	}
	if len(t.topics) > 0 {
		deleted, err := t.admin.DeleteTopics(ctx, t.topics...)
		topicsErr = errors.Join(err, deleted.Error())
	}
	if err := errors.Join(groupsErr, topicsErr); err != nil {
		return fmt.Errorf("delete the topics and groups named %s-*: %w", t.prefix, err)
	}
	return nil
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

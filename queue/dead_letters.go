package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/protocol"
	"splav/queue/ledger"
	"splav/queue/ledger/ledgerpb"
	"splav/queue/queuepb"
	"splav/settings"
)

// The headers of a dead letter. All but the reason, which is the worker's own, are Kafka's.
const (
	deadPrefix          = "__dlq.errors."
	deadTopicHeader     = deadPrefix + "topic"
	deadPartitionHeader = deadPrefix + "partition"
	deadOffsetHeader    = deadPrefix + "offset"
	deadGroupHeader     = deadPrefix + "group"
	deadAttemptsHeader  = deadPrefix + "delivery.count"
	deadMessageHeader   = deadPrefix + "message"
	deadReasonHeader    = deadPrefix + "reason"
)

const (
	// maxDying keeps expired jobs out of the ledger while it has this many to bury.
	maxDying = 10_000
	// One append takes at most so many dead letters, and no more once it has so many bytes.
	lettersAtOnce     = 1000
	letterBytesAtOnce = 8 << 20
	// quietFailures is how many attempts may fail, as in a failover, before that is logged.
	quietFailures = 3
)

// The kinds of ledger.Token.
const (
	tokenOfID byte = iota
	tokenOfSource
	tokenOfRetry
)

func causeMessage(cause ledger.Cause) string {
	switch cause {
	case ledger.Rejected:
		return "Offset rejected by client."
	case ledger.Exhausted:
		return "Offset delivery count exceeded the threshold."
	default:
		return "Offset expired before it was accepted."
	}
}

// startBurying marks expired jobs, and sees to it that marked ones become dead letters.
func (d *Dispatcher) startBurying() {
	standing, _ := d.jobs.Standing(d.group)
	if len(d.doomed) > 0 && standing.Dying < maxDying && !d.committing {
		count := min(len(d.doomed), maxDying)
		for _, offset := range d.doomed[:count] {
			d.commit().retry(ledger.Try{Offset: offset, Cause: ledger.Expired})
			d.locks[offset] = lock{settling: true}
		}
		if d.doomed = d.doomed[count:]; len(d.doomed) == 0 {
			d.doomed = nil
		}
	}
	if standing.Dying > 0 && !d.burying && d.config.DeadLetterTopic != "" {
		d.burying = true
		d.helpers.Go(d.buryAll)
	}
}

// keepsExpired holds also without a dead-letter topic while the ledger takes no more
// dying jobs, since those that were waiting for their turn must not be dropped.
func (d *Dispatcher) keepsExpired() bool {
	if d.config.DeadLetterTopic != "" {
		return true
	}
	standing, _ := d.jobs.Standing(d.group)
	return standing.Dying >= maxDying
}

// buryAll keeps trying: a job stays until its dead letter is stored.
func (d *Dispatcher) buryAll() {
	for failures := 0; d.alive.Err() == nil; {
		changed := d.engine.cluster.Changed()
		err := d.burySome()
		if err == nil {
			_ = d.do(func() error { d.burying = false; return nil }) // starts again if there are more
			return
		}
		if failures++; failures == quietFailures {
			d.engine.logger.Warn("Jobs are kept until their dead-letter topic takes them", "partition", d.partition.String(), "group", d.group, "cause", err)
		}
		select {
		case <-changed:
		case <-time.After(failurePause):
		case <-d.alive.Done():
		}
	}
}

// burySome goes by serial, so the dead-letter partition can tell a copy by one number.
func (d *Dispatcher) burySome() (err error) {
	tries, config := d.jobs.Dying(d.group, lettersAtOnce), d.engine.Config(d.group)
	if len(tries) == 0 || config.DeadLetterTopic == "" {
		return nil // they wait until the group names a topic again
	}
	if tries, err = d.sendLetters(tries, &config); err != nil {
		return err
	}
	var commit *Commit
	err = d.do(func() error {
		for _, try := range tries {
			commit = d.commit()
			commit.settle(try.Offset, 1)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return commit.Wait(d.alive)
}

// sendLetters returns the first of the tries: those whose dead letters are stored.
func (d *Dispatcher) sendLetters(tries []ledger.Try, config *settings.ShareGroup) ([]ledger.Try, error) {
	topic, err := d.engine.deadLetterTopic(d.alive, config.DeadLetterTopic)
	if err != nil {
		return nil, err
	}
	id := d.partition.ID()
	if topic.ID == id.Topic {
		return nil, fmt.Errorf("%w: %s is the group's own dead-letter topic", kerr.InvalidConfig, topic.Name)
	}
	copies, err := d.copiesJobs(config)
	if err != nil {
		return nil, err
	}
	index, err := d.routeTo(topic)
	if err != nil {
		return nil, err
	}
	source := ledger.NewToken(tokenOfSource, fmt.Appendf(nil, "%x %d %s", id.Topic, id.Index, d.group))
	letters, bytes := new(queuepb.Append), 0
	for rest := tries; len(rest) > 0 && bytes < letterBytesAtOnce; {
		// Each stretch of rising offsets is read in one pass.
		offsets := []int64{rest[0].Offset}
		for len(offsets) < len(rest) && rest[len(offsets)].Offset > offsets[len(offsets)-1] {
			offsets = append(offsets, rest[len(offsets)].Offset)
		}
		add := func(job *protocol.Record) {
			batch := d.letter(rest[0], job)
			letters.Batches = append(letters.Batches, &queuepb.Append_Batch{Records: batch, Token: source[:], Serial: rest[0].Serial})
			rest, bytes = rest[1:], bytes+len(batch)
		}
		after := len(rest) - len(offsets)
		if copies {
			err = records(d.partition, offsets, func(job *protocol.Record) bool {
				for rest[0].Offset < job.Offset {
					add(&protocol.Record{})
				}
				add(job)
				return bytes < letterBytesAtOnce
			})
		}
		if err != nil {
			return nil, err
		}
		for len(rest) > after && bytes < letterBytesAtOnce {
			add(&protocol.Record{})
		}
	}
	reply, err := d.engine.ask(d.alive, topic, index, "", &queuepb.Request{Kind: &queuepb.Request_Append{Append: letters}})
	if err != nil {
		return nil, err
	}
	stored := slices.IndexFunc(reply.Results, func(r *queuepb.Result) bool { return r.Failure != nil })
	switch stored {
	case 0:
		return nil, errorOf(reply.Results[0].Failure)
	case -1:
		stored = len(reply.Results)
	}
	return tries[:stored], nil
}

// routeTo commits to one partition before the first letter goes, and stays with it when
// the topic grows: only the partition that has a letter can tell its copy.
func (d *Dispatcher) routeTo(topic *cluster.Topic) (int32, error) {
	for {
		if index, chosen := d.jobs.Route(d.group, topic.ID); chosen {
			return index, nil
		}
		var commit *Commit
		err := d.do(func() error {
			commit = d.commit()
			commit.update.Route = &ledgerpb.Route{TopicId: topic.ID[:], Partition: d.partition.ID().Index % int32(len(topic.Partitions))}
			return nil
		})
		if err == nil {
			err = commit.Wait(d.alive)
		}
		if err != nil {
			return 0, err
		}
	}
}

// copiesJobs keeps dead letters from being a way to read a topic. A queue's own
// dead-letter topic is exempt, so as not to depend on its creator's account.
func (d *Dispatcher) copiesJobs(config *settings.ShareGroup) (bool, error) {
	source, isQueue := d.partition.TopicName(), d.partition.Config().Queue
	own := isQueue && d.group == source && config.DeadLetterTopic == d.engine.DeadLetterTopicOf(source)
	switch {
	case !config.CopyDeadLetters:
		return false, nil
	case own || d.engine.authorizer.MayCopyDeadLetter(config.DeadLetterNamer, source):
		return true, nil
	case isQueue: // settling would erase the only copy
		return false, fmt.Errorf("%w: whoever named the dead-letter topic may not read the queue", kerr.TopicAuthorizationFailed)
	}
	return false, nil
}

func (d *Dispatcher) letter(try ledger.Try, job *protocol.Record) protocol.Batch {
	headers := slices.DeleteFunc(decodeHeaders(job.Headers), func(h kmsg.Header) bool { return strings.HasPrefix(h.Key, deadPrefix) })
	add := func(key, value string) { headers = append(headers, kmsg.Header{Key: key, Value: []byte(value)}) }
	add(deadTopicHeader, d.partition.TopicName())
	add(deadPartitionHeader, strconv.Itoa(int(d.partition.ID().Index)))
	add(deadOffsetHeader, strconv.FormatInt(try.Offset, 10))
	add(deadGroupHeader, d.group)
	add(deadAttemptsHeader, strconv.Itoa(int(try.Attempts)))
	add(deadMessageHeader, causeMessage(try.Cause))
	if try.Reason != "" {
		add(deadReasonHeader, try.Reason)
	}
	return protocol.NewBatch([]protocol.Record{{Timestamp: time.Now().UnixMilli(), Key: job.Key, Value: job.Value, Headers: protocol.EncodeHeaders(headers)}})
}

func (e *Engine) deadLetterTopic(ctx context.Context, name string) (*cluster.Topic, error) {
	if e.cluster.Image().Topic(name) == nil && e.cluster.Settings().ShareGroups.AutoCreateDeadLetters {
		wanted := cluster.NewTopic{Name: name, Partitions: cluster.Default, ReplicationFactor: cluster.Default, Configs: map[string]string{settings.DeadLettersConfig: "true"}}
		if err := e.cluster.CreateTopics(ctx, []cluster.NewTopic{wanted}, false)[0].Err; err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return nil, err
		}
	}
	if topic := e.cluster.Image().Topic(name); topic != nil {
		return topic, nil
	}
	return nil, fmt.Errorf("%w: the dead-letter topic %s does not exist", kerr.UnknownTopicOrPartition, name)
}

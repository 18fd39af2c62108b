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
	"splav/queue/queuepb"
)

// Stats adds up a queue's partitions. Jobs on their way to the dead-letter topic count as dead.
func (e *Engine) Stats(ctx context.Context, name string) (stats Stats, err error) {
	topic, err := e.queue(name)
	if err != nil {
		return Stats{}, err
	}
	// The dead letters come first, so that none is counted again as it arrives.
	if dead := e.deadLettersOf(name); dead != nil {
		for index := range int32(len(dead.Partitions)) {
			reply, err := e.ask(ctx, dead, index, dead.Name, &queuepb.Request{Kind: &queuepb.Request_Stats{}})
			if err != nil {
				return Stats{}, err
			}
			stats.Dead += reply.Counts.Unsettled
		}
	}
	for index := range int32(len(topic.Partitions)) {
		reply, err := e.ask(ctx, topic, index, name, &queuepb.Request{Kind: &queuepb.Request_Stats{}})
		if err != nil {
			return Stats{}, err
		}
		c := reply.Counts
		stats.Ready, stats.Delayed, stats.Running, stats.Dead = stats.Ready+c.Ready, stats.Delayed+c.Delayed, stats.Running+c.Running, stats.Dead+c.Dying
		if c.OldestMs > 0 {
			stats.OldestAge = max(stats.OldestAge, time.Since(time.UnixMilli(c.OldestMs)))
		}
	}
	return stats, nil
}

// askAbout asks the leader of one job's partition.
func (e *Engine) askAbout(ctx context.Context, name string, id JobID, request *queuepb.Request) (*queuepb.Reply, error) {
	topic, err := e.queue(name)
	if err != nil {
		return nil, err
	}
	if id.Partition < 0 || int(id.Partition) >= len(topic.Partitions) {
		return nil, fmt.Errorf("%w: %s has no job %s", kerr.OffsetOutOfRange, name, id)
	}
	return e.ask(ctx, topic, id.Partition, name, request)
}

// Show reports on one job.
func (e *Engine) Show(ctx context.Context, name string, id JobID) (Job, error) {
	reply, err := e.askAbout(ctx, name, id, &queuepb.Request{Kind: &queuepb.Request_Show{Show: id.Offset}})
	if err != nil {
		return Job{}, err
	}
	return jobOf(reply.Jobs[0]), nil
}

// Cancel settles a job that is not running, and makes no dead letter of it.
func (e *Engine) Cancel(ctx context.Context, name string, id JobID) error {
	reply, err := e.askAbout(ctx, name, id, &queuepb.Request{Kind: &queuepb.Request_Cancel{Cancel: &queuepb.Cancel{Offsets: []int64{id.Offset}}}})
	if err != nil {
		return err
	}
	return errorOf(reply.Results[0].Failure)
}

// deadLettersOf returns a queue's dead-letter topic, or nil. The group of that
// topic's name has settled the dead letters that were retried.
func (e *Engine) deadLettersOf(name string) *cluster.Topic {
	if dead := e.cluster.Image().Topic(e.Config(name).DeadLetterTopic); e.configOf(dead).TakesDeadLetters {
		return dead
	}
	return nil
}

// DeadLetters lists up to most of a queue's, by id from one on. It returns none only at the end.
func (e *Engine) DeadLetters(ctx context.Context, name string, from JobID, most int) (letters []Job, err error) {
	if _, err := e.queue(name); err != nil {
		return nil, err
	}
	if most < 1 || most > MaxReceive {
		return nil, fmt.Errorf("%w: 1 to %d dead letters are listed at once", kerr.InvalidRequest, MaxReceive)
	}
	for dead := e.deadLettersOf(name); dead != nil && len(letters) == 0 && int(from.Partition) < len(dead.Partitions); {
		reply, err := e.ask(ctx, dead, from.Partition, dead.Name, &queuepb.Request{Kind: &queuepb.Request_List{List: &queuepb.List{From: from.Offset, Most: int32(most)}}})
		if err != nil {
			return nil, err
		}
		if len(reply.Jobs) == 0 {
			from = JobID{Partition: from.Partition + 1}
		}
		for _, listed := range reply.Jobs {
			from.Offset = listed.Offset + 1
			if letter := letterOf(listed); header(letter.Headers, deadTopicHeader) == name {
				letters = append(letters, letter)
			}
		}
	}
	return letters, nil
}

// RetryDead sends dead letters to their group again, as new jobs that are due at once
// and do not expire. With no ids it takes all there are now. It returns how many went.
func (e *Engine) RetryDead(ctx context.Context, name string, ids []JobID) (retried int, err error) {
	if len(ids) > MaxSend {
		return 0, fmt.Errorf("%w: at most %d dead letters can be named at once", kerr.InvalidRequest, MaxSend)
	}
	var letters []Job
	for _, id := range ids {
		found, err := e.DeadLetters(ctx, name, id, 1)
		if err == nil && (len(found) == 0 || found[0].ID != id) {
			err = fmt.Errorf("%w: %s has no dead letter %s", kerr.OffsetOutOfRange, name, id)
		}
		if err == nil {
			err = e.retry(ctx, name, found, &retried)
		}
		if err != nil {
			return retried, err
		}
	}
	if _, err := e.queue(name); err != nil || len(ids) > 0 {
		return retried, err
	}
	dead := e.deadLettersOf(name)
	for index := int32(0); dead != nil && int(index) < len(dead.Partitions); index++ {
		// A job that dies again at once must not keep this going.
		reply, err := e.ask(ctx, dead, index, dead.Name, &queuepb.Request{Kind: &queuepb.Request_Progress{}})
		for from := (JobID{Partition: index}); err == nil; from.Offset = letters[len(letters)-1].ID.Offset + 1 {
			letters, err = e.DeadLetters(ctx, name, from, MaxReceive)
			letters = slices.DeleteFunc(letters, func(l Job) bool { return l.ID.Partition != index || l.ID.Offset >= reply.Counts.End })
			if len(letters) == 0 {
				break
			}
			err = e.retry(ctx, name, letters, &retried)
		}
		if err != nil {
			return retried, err
		}
	}
	return retried, nil
}

// retry sends dead letters of one partition, and then settles them. Their tokens
// keep a second go from making a second job.
func (e *Engine) retry(ctx context.Context, name string, letters []Job, retried *int) (failure error) {
	topic, err := e.queue(name)
	dead := e.deadLettersOf(name)
	if err != nil || dead == nil {
		return errors.Join(err, fmt.Errorf("%w: the dead letters of %s are gone", kerr.UnknownTopicOrPartition, name))
	}
	if !e.Config(name).CopyDeadLetters {
		return fmt.Errorf("%w: the dead letters of %s do not hold their jobs, as errors.deadletterqueue.copy.record.enable is false", kerr.PolicyViolation, name)
	}
	sent, byPartition := make([]Sent, len(letters)), map[int32][]outgoing{}
	for i, letter := range letters {
		index := letter.Origin.Partition % int32(len(topic.Partitions))
		byPartition[index] = append(byPartition[index], outgoing{
			record: protocol.Record{Timestamp: nowMs(), Key: letter.Key, Value: letter.Value, Headers: protocol.EncodeHeaders(revived(letter.Headers))},
			token:  ledger.NewToken(tokenOfRetry, fmt.Appendf(nil, "%x %s", dead.ID, letter.ID)), sent: &sent[i],
		})
	}
	for index, jobs := range byPartition {
		e.sendTo(ctx, topic, index, jobs)
	}
	done := new(queuepb.Cancel)
	for i, letter := range letters {
		if sent[i].Err == nil {
			done.Offsets = append(done.Offsets, letter.ID.Offset)
		} else if failure == nil {
			failure = sent[i].Err
		}
	}
	*retried += len(done.Offsets)
	reply, err := e.ask(ctx, dead, letters[0].ID.Partition, dead.Name, &queuepb.Request{Kind: &queuepb.Request_Cancel{Cancel: done}})
	for _, result := range reply.GetResults() {
		if refusal := errorOf(result.Failure); refusal != nil && !errors.Is(refusal, kerr.InvalidRecordState) {
			err = refusal
		}
	}
	return errors.Join(failure, err)
}

// revived returns a dead letter's headers as those of a new job for the group that gave it up.
func revived(headers []kmsg.Header) []kmsg.Header {
	group := kmsg.Header{Key: ledger.GroupHeader, Value: []byte(header(headers, deadGroupHeader))}
	return append(slices.DeleteFunc(slices.Clone(headers), func(h kmsg.Header) bool {
		return strings.HasPrefix(h.Key, deadPrefix) || ledger.IsTerm([]byte(h.Key)) && !strings.EqualFold(h.Key, ledger.PriorityHeader)
	}), group)
}

func letterOf(listed *queuepb.Job) Job {
	letter := jobOf(listed)
	get := func(key string) string { return header(letter.Headers, key) }
	letter.State, letter.Reason = Dead, deathReason(get(deadMessageHeader), get(deadReasonHeader))
	letter.Attempts, _ = strconv.Atoi(get(deadAttemptsHeader))
	letter.Origin, _ = ParseJobID(get(deadPartitionHeader) + "-" + get(deadOffsetHeader))
	return letter
}

func deathReason(message, reason string) string {
	if reason == "" {
		return message
	}
	return strings.TrimSuffix(message, ".") + ": " + reason
}

package doctor

import (
	"fmt"
	"slices"

	"splav/observe"
)

// A partition is hot if it takes hotRate records a second, and hotFactor times the mean of the others.
const hotRate, hotFactor = 100, 4

// gather makes one finding of all the partitions that describe has words for, a line for each topic.
func gather(topics []*Topic, f Finding, describe func(*Topic, Partition) string) *Finding {
	total := 0
	for _, topic := range topics {
		affected, example := 0, ""
		for index, p := range topic.Partitions {
			if words := describe(topic, p); words != "" {
				if affected++; affected == 1 {
					example = fmt.Sprintf("Partition %d %s", index, words)
				}
			}
		}
		if total += affected; affected > 0 {
			f.Topic = topic.Name
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s: %d of %s. %s.", topic.Name, affected, count(len(topic.Partitions), "partition"), example))
		}
	}
	if total == 0 {
		return nil
	}
	if len(f.Evidence) > 1 {
		f.Topic = ""
	}
	f.What = fmt.Sprintf(f.What, count(total, "partition")+" of "+count(len(f.Evidence), "topic"))
	return &f
}

func offline(topics []*Topic) *Finding {
	return gather(topics, Finding{
		Kind: Offline, Severity: Critical, What: "There is no leader for %s, so nothing can be written or read there.",
		Fix: "Bring back a majority of each partition's replicas. If they are gone for good, see `splav recover --help`.",
	}, func(_ *Topic, p Partition) string {
		if p.Leader >= 0 {
			return ""
		}
		return fmt.Sprintf("has replicas on nodes %v", p.Replicas)
	})
}

func underReplicated(topics []*Topic) *Finding {
	refusing := false
	f := gather(topics, Finding{
		Kind: UnderReplicated, Severity: Warning, What: "Replicas are missing or behind in %s.",
		Fix: "Start the nodes that are down. One that is up and stays behind has a slow disk or network; its log says more.",
	}, func(topic *Topic, p Partition) string {
		if p.Leader < 0 || len(p.InSync) >= len(p.Replicas) {
			return ""
		}
		refusing = refusing || len(p.InSync) < topic.Config.RequiredReplicas(len(p.Replicas))
		return fmt.Sprintf("lacks nodes %v", slices.DeleteFunc(slices.Clone(p.Replicas), func(node int32) bool { return slices.Contains(p.InSync, node) }))
	})
	if refusing {
		f.Severity, f.What = Critical, f.What+" Some have too few to take acks=all writes."
	}
	return f
}

// noRedundancy spares a single node, whose owner knows.
func (e *Evidence) noRedundancy(topics []*Topic) *Finding {
	if e.ClusterSize < 2 {
		return nil
	}
	return gather(topics, Finding{
		Kind: NoRedundancy, Severity: Warning, What: "The failure of one node would stop writes to %s.",
		Fix: "A partition needs a majority of its replicas, so give it three, on three nodes, with `splav topic alter TOPIC --replicas 3`. Keep min.insync.replicas below their number.",
	}, func(topic *Topic, p Partition) string {
		switch replicas := len(p.Replicas); {
		case replicas < 3:
			return "has " + count(replicas, "replica")
		case topic.Config.RequiredReplicas(replicas) >= replicas:
			return fmt.Sprintf("needs all its %d replicas, by min.insync.replicas", replicas)
		}
		return ""
	})
}

func (e *Evidence) hotPartition(topic *Topic) *Finding {
	// These are written by the nodes themselves, which does not wake the sampling.
	if topic.Internal || topic.Config.Queue || topic.Config.TakesDeadLetters || len(topic.Partitions) < 2 {
		return nil
	}
	var total, most float64
	var hottest observe.Partition
	for _, p := range topic.Partitions {
		if p.Log.Written.Span < e.Window {
			return nil // its rate is not known yet, so the mean would be too low
		}
		rate := p.Log.Written.PerSecond()
		if total += rate; rate > most {
			most, hottest = rate, p.Log
		}
	}
	others := (total - most) / float64(len(topic.Partitions)-1)
	if most < hotRate || most < hotFactor*others {
		return nil
	}
	return &Finding{
		Kind: HotPartition, Severity: Warning, Topic: topic.Name,
		What: fmt.Sprintf("Partition %d of %s takes %.0f%% of the topic's records.", hottest.Partition, topic.Name, 100*most/total),
		Evidence: []string{fmt.Sprintf("Over %s it took %.0f records a second, and the other %d took %.1f on average.",
			about(hottest.Written.Span), most, len(topic.Partitions)-1, others)},
		Fix: "One key probably carries most records, and only one consumer can read it. Choose a key with more values, or none if order does not matter. More partitions will not help.",
	}
}

func (e *Evidence) longTransaction(t observe.Transaction) *Finding {
	if t.Age < e.Window {
		return nil
	}
	f := &Finding{
		Kind: LongTransaction, Severity: Warning,
		What:     fmt.Sprintf("Transaction %s has been open for %s, and read_committed consumers wait behind it.", quote(t.ID), about(t.Age)),
		Evidence: []string{fmt.Sprintf("It will be aborted in about %s, when its time-out of %s ends.", about(t.Timeout-t.Age), about(t.Timeout))},
		Fix:      fmt.Sprintf("Restart its producer, which aborts it, or run `splav transaction abort %s`. A lower transaction.timeout.ms bounds the wait.", argument(t.ID, "ID")),
	}
	for _, topic := range t.Topics {
		f.Evidence = append(f.Evidence, "It holds up "+topic+".")
	}
	return f
}

func deadLetters(q *Queue) *Finding {
	if q.Dead == 0 {
		return nil
	}
	f := &Finding{
		Kind: DeadLetters, Severity: Warning, Queue: q.Name, What: fmt.Sprintf("Queue %s has %s.", q.Name, count(q.Dead, "dead letter")),
		Fix: fmt.Sprintf("Read them with `splav queue dead list %[1]s`. Mend the cause, then run `splav queue dead retry %[1]s --execute`.", argument(q.Name, "QUEUE")),
	}
	if sampled := len(q.Reasons); sampled == 0 {
		f.Evidence = append(f.Evidence, "Their reasons need Read on the queue's topic, group and dead-letter topic.")
	} else if int64(sampled) < q.Dead {
		f.Evidence = append(f.Evidence, fmt.Sprintf("These are the reasons of the first %d.", sampled))
	}
	reasons := map[string]int{}
	for _, reason := range q.Reasons {
		reasons[quote(reason)]++
	}
	for _, reason := range commonestFirst(reasons) {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s: %s", count(reasons[reason], "job"), reason))
	}
	return f
}

package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// soon makes a forecast critical.
const soon = time.Hour

// threat is a partition in which a group will lose records, or has.
type threat struct {
	topic    string
	in       time.Duration
	lost     int64
	evidence string
}

func (e *Evidence) lagToRetention(g *Group) *Finding {
	var threats []threat
	var lost int64
	for i, lag := range g.Lags {
		topic := e.Topics[lag.Topic]
		if topic == nil || !lag.Known || int(lag.Partition) >= len(topic.Partitions) || !topic.Config.Delete {
			continue
		}
		t := cmp.Or(alreadyLost(g, i), e.byAge(g, i, topic), e.bySize(g, i, topic))
		if t.evidence != "" {
			t.topic, t.evidence = lag.Topic, fmt.Sprintf("%s partition %d: %s.", lag.Topic, lag.Partition, t.evidence)
			threats, lost = append(threats, t), lost+t.lost
		}
	}
	if len(threats) == 0 {
		return nil
	}
	slices.SortFunc(threats, func(a, b threat) int {
		return cmp.Or(cmp.Compare(b.lost, a.lost), cmp.Compare(a.in, b.in), cmp.Compare(a.evidence, b.evidence))
	})
	first := threats[0]
	f := &Finding{
		Kind: LagToRetention, Severity: Warning, Group: g.ID, Topic: first.topic,
		What: fmt.Sprintf("Group %s will start to lose unread records to retention in about %s.", quote(g.ID), about(first.in)),
		Fix:  "Buy time by raising the topic's retention.ms or retention.bytes. Then add consumers, or make them faster.",
	}
	switch {
	case lost > 0:
		f.What = fmt.Sprintf("%d records were deleted before group %s read them.", lost, quote(g.ID))
	case first.in == 0:
		f.What = fmt.Sprintf("Group %s has unread records that retention may delete at any moment.", quote(g.ID))
	}
	if g.Members == 0 {
		f.Fix = fmt.Sprintf("The group has no members. Start them, or raise the topic's retention; if it is no longer used, run `splav group delete %s`.", argument(g.ID, "GROUP"))
	} else if first.in <= soon {
		f.Severity = Critical
	}
	for _, t := range threats {
		f.Evidence = append(f.Evidence, t.evidence)
	}
	return f
}

func alreadyLost(g *Group, i int) threat {
	lag := g.Lags[i]
	// A consumer that has read everything often stands before a transaction's marker.
	if lag.Start-lag.Committed <= 1 {
		return threat{}
	}
	return threat{lost: lag.Start - lag.Committed, evidence: fmt.Sprintf("the group is at offset %d, and the log starts at %d", lag.Committed, lag.Start)}
}

// hasTrend is false while the group's members are too new to judge.
func (e *Evidence) hasTrend(g *Group, i int) bool {
	return g.Members == 0 || g.Offsets[i].Moved.Span >= e.Window && g.EarlierLags[i].Known
}

func (e *Evidence) byAge(g *Group, i int, topic *Topic) threat {
	lag, retention := g.Lags[i], topic.Config.Retention
	if retention < 0 || seconds(lag.Seconds) < e.Window || !e.hasTrend(g, i) {
		return threat{}
	}
	// The oldest unread record ages by a second each second, less the log's time that the group gets through.
	ageing := 1.0
	if moved := g.Offsets[i].Moved; moved.By > 0 {
		ageing -= (g.EarlierLags[i].Seconds - lag.Seconds) / moved.Span.Seconds()
	}
	in := seconds((retention.Seconds() - lag.Seconds) / ageing)
	if ageing <= 0 || in > retention/2 {
		return threat{}
	}
	return threat{in: in, evidence: fmt.Sprintf("the oldest of %s is %s old, retention is %s, and the group falls behind by %.0f seconds a minute",
		count(lag.Records, "unread record"), about(seconds(lag.Seconds)), about(retention), 60*ageing)}
}

func (e *Evidence) bySize(g *Group, i int, topic *Topic) threat {
	lag, limit, log := g.Lags[i], float64(topic.Config.RetentionBytes), topic.Partitions[g.Lags[i].Partition].Log
	if limit < 0 || log.End <= log.Start || log.Written.Span < e.Window || !e.hasTrend(g, i) {
		return threat{}
	}
	recordBytes := float64(log.Bytes) / float64(log.End-log.Start)
	unread, growth := float64(lag.Records)*recordBytes, (log.Written.PerSecond()-g.Offsets[i].Moved.PerSecond())*recordBytes
	if growth <= 0 || unread < limit/2 {
		return threat{}
	}
	return threat{in: seconds((limit - unread) / growth), evidence: fmt.Sprintf("about %s is unread, retention.bytes is %s, and the lag grows by %s a second",
		size(unread), size(limit), size(growth))}
}

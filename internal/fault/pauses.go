package fault

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// PacedProducer is the idempotent producer whose waits a Result of Resize lists.
	PacedProducer = "paced"
	// StageWithoutMetadata also takes the majority of some shards, so its pause is as long as it is.
	StageWithoutMetadata = "stop the metadata's majority"
)

// Pause is the longest that a record sent during one stage waited for its acknowledgement.
type Pause struct {
	Stage   string
	Longest time.Duration
	began   time.Duration
}

func (t *Trial) beginStage(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pauses = append(t.pauses, Pause{Stage: name, began: t.Now()})
}

func (t *Trial) noteWait(w Write) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, pause := range slices.Backward(t.pauses) {
		if w.Producer == PacedProducer && pause.began <= w.Begin {
			t.pauses[i].Longest = max(pause.Longest, w.End-w.Begin)
			return
		}
	}
}

// writeAndRead uses one node alone, since others may be down.
func (t *Trial) writeAndRead(ctx context.Context, p Partition, node int32) error {
	record := NewRecord(t.random(fmt.Sprint(t.Now())), p, fmt.Sprint("alone at ", t.Now()), 0)
	w := Write{Partition: p, Content: ContentOf(record), Span: Span{Begin: t.Now()}}
	response, err := produceRequest(p.Topic, []*kgo.Record{record}).RequestWith(ctx, t.admin.Node(node))
	if err == nil {
		answer := response.Topics[0].Partitions[0]
		w.Offset, err = answer.BaseOffset, kerr.ErrorForCode(answer.ErrorCode)
	}
	w.End, w.Outcome = t.Now(), outcomeOf(err, produceRefusals...)
	if t.AddWrite(w); err != nil {
		return err
	}
	records, err := t.readPartition(ctx, t.admin.Node(node), p)
	if err == nil && !slices.ContainsFunc(records, func(r Record) bool { return r.Offset == w.Offset }) {
		err = fmt.Errorf("offset %d was acknowledged, and is not read", w.Offset)
	}
	return err
}

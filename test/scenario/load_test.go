package scenario

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	loadKeys       = 64
	loadValueBytes = 200
	// A burst each millisecond keeps requests in flight and the history small.
	loadBurst      = 4
	maxTicksMadeUp = 50
)

// load is an idempotent producer of keyed, numbered records that runs until it is stopped.
type load struct {
	c        *cluster
	stopping chan struct{}
	stopped  chan struct{}
	sent     int

	mu           sync.Mutex
	acknowledged history
	failure      error
}

// startLoad returns once every partition has taken records.
func (c *cluster) startLoad() *load {
	c.t.Helper()
	client := c.newClient(
		kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0), kgo.MaxBufferedRecords(2000),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		// By default it would answer a lost sequence with a new epoch, and hide it.
		kgo.StopProducerOnDataLossDetected(),
	)
	l := &load{c: c, stopping: make(chan struct{}), stopped: make(chan struct{})}
	go l.run(client)
	l.awaitMore(200)
	return l
}

func (l *load) run(client *kgo.Client) {
	defer close(l.stopped)
	ticker := time.NewTicker(time.Millisecond)
	defer ticker.Stop()
	for last := time.Now(); ; {
		select {
		case <-ticker.C:
		case <-l.c.ctx.Done():
			return
		case <-l.stopping:
			l.finish(nil, client.Flush(l.c.ctx))
			return
		}
		// A busy machine drops ticks, and would stretch every wait for records.
		ticks := min(max(time.Since(last).Milliseconds(), 1), maxTicksMadeUp)
		last = time.Now()
		for range ticks * loadBurst {
			key, value := fmt.Sprint(keyPrefix, l.sent%loadKeys), fmt.Sprintf("%0*d", loadValueBytes, l.sent)
			client.Produce(l.c.ctx, kgo.KeyStringRecord(key, value), l.finish)
			l.sent++
		}
	}
}

func (l *load) finish(record *kgo.Record, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil && l.failure == nil {
		l.failure = err
	}
	if err == nil && record != nil {
		l.acknowledged.add(record)
	}
}

func (l *load) progress() history {
	l.c.t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure != nil {
		l.c.t.Fatalf("the producer failed: %v", l.failure)
	}
	return l.acknowledged
}

// awaitMore waits until every partition has acknowledged this many further records.
func (l *load) awaitMore(each int) {
	l.c.t.Helper()
	before := l.progress()
	l.c.await("every partition takes more records", func() (err error) {
		for p, entries := range l.progress() {
			if more := len(entries) - len(before[p]); more < each {
				err = errors.Join(err, fmt.Errorf("partition %d took %d of %d", p, more, each))
			}
		}
		return err
	})
}

// stopAndVerify checks that every record was acknowledged and is stored once,
// where its acknowledgement said, and that each key kept its partition and order.
func (l *load) stopAndVerify() history {
	l.c.t.Helper()
	close(l.stopping)
	<-l.stopped
	written := l.progress()
	equal(l.c, "records acknowledged", l.sent, written.size())
	l.c.expectLog(topic, written)

	partitionOf, lastValue := map[string]int{}, map[string]string{}
	for p, entries := range written {
		for i, e := range entries {
			if e.Offset != int64(i) {
				l.c.t.Fatalf("record %d of partition %d has offset %d", i, p, e.Offset)
			}
			if earlier, seen := partitionOf[e.Key]; seen && earlier != p {
				l.c.t.Fatalf("key %s is in partitions %d and %d", e.Key, earlier, p)
			}
			if e.Value <= lastValue[e.Key] {
				l.c.t.Fatalf("key %s has record %s after %s", e.Key, strings.TrimLeft(e.Value, "0"), strings.TrimLeft(lastValue[e.Key], "0"))
			}
			partitionOf[e.Key], lastValue[e.Key] = p, e.Value
		}
	}
	return written
}

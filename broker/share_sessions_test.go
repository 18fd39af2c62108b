package broker

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

func TestShareSessionOutlivesItsConnectionBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := &shareSessions{limit: 1}
		defer all.close()
		enter := func(id string, epoch int32, want error) (superseded <-chan struct{}, hangUp func()) {
			t.Helper()
			connection, hangUp := context.WithCancel(t.Context())
			s, superseded, err := all.enter(connection, shareMember{"g", id}, epoch)
			if err == nil {
				err = s.update(false, []*shareAnswer{{}}, nil)
			}
			if !errors.Is(err, want) {
				t.Fatalf("%s at epoch %d: got %v, want %v", id, epoch, err, want)
			}
			return superseded, hangUp
		}
		superseded, hangUp := enter("a", openingEpoch, nil)
		enter("b", openingEpoch, kerr.ShareSessionLimitReached)

		hangUp()
		time.Sleep(reconnectGrace / 2)
		_, hangUp = enter("a", 1, nil)
		<-superseded
		time.Sleep(time.Hour)
		enter("b", openingEpoch, kerr.ShareSessionLimitReached)

		hangUp()
		time.Sleep(2 * reconnectGrace)
		enter("a", 2, kerr.ShareSessionNotFound)
		if left := all.partitions.Load(); left != 0 {
			t.Errorf("%d partitions are still counted", left)
		}
		all.partitions.Store(maxSharePartitions)
		enter("b", openingEpoch, kerr.ShareSessionLimitReached)
		all.partitions.Store(0)

		all.byMember[shareMember{"g", "b"}].epoch = math.MaxInt32
		enter("b", math.MaxInt32, nil)
		enter("b", 1, nil)
	})
}

func TestAcknowledgementsKeepEachOffsetsType(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var batches []kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch
		want, next := map[int64]int8{}, int64(0)
		for _, types := range rapid.SliceOf(rapid.SliceOfN(rapid.Int8Range(0, 4), 1, 5)).Draw(t, "types") {
			first, count := next+rapid.Int64Range(0, 2).Draw(t, "gap"), int64(len(types))
			if count == 1 {
				count = rapid.Int64Range(1, 4).Draw(t, "count")
			}
			for i := range count {
				want[first+i] = types[i%int64(len(types))]
			}
			next = first + count
			batches = append(batches, kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{FirstOffset: first, LastOffset: next - 1, AcknowledgeTypes: types})
		}
		acks, err := parseAcknowledgements(batches, true)
		for _, ack := range acks {
			for offset := ack.First; offset <= ack.Last; offset++ {
				if kind, wanted := want[offset]; !wanted || kind != int8(ack.Outcome) {
					t.Fatalf("offset %d is wrong in %+v", offset, acks)
				}
				delete(want, offset)
			}
		}
		if err != nil || len(want) > 0 {
			t.Fatalf("%v, and %v are missing", err, want)
		}
	})
}

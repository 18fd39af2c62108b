package wire

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// keepForever saves records stamped in 1970 from retention.
const keepForever = "retention.ms=-1"

// wantListed checks the answer to ListOffsets for partition 0.
func (c *conn) wantListed(tp topic, asked, offset, timestamp int64) {
	c.t.Helper()
	reply := c.listOffset(tp, 0, asked)
	wantCode(c.t, "ListOffsets", reply.ErrorCode, nil)
	wantEqual(c.t, fmt.Sprint("offset and timestamp for ", asked), [2]int64{reply.Offset, reply.Timestamp}, [2]int64{offset, timestamp})
}

func exerciseListOffsets(t *testing.T, c cluster, version int16) {
	tp := c.newTopic(1, keepForever)
	node := tp.leader(0).pin(kmsg.ListOffsets, version)
	node.wantStored(tp, 0, batchAt(10, 30, 20), 0)
	node.wantListed(tp, earliest, 0, -1)
	node.wantListed(tp, latest, 3, -1)
	node.wantListed(tp, 11, 1, 30)
	if version >= 4 {
		for _, asked := range []int64{latest, 11} {
			wantEqual(t, "leader epoch", node.listOffset(tp, 0, asked).LeaderEpoch, tp.partition(0).LeaderEpoch)
		}
	}
	for _, special := range []struct {
		since                    int16
		asked, offset, timestamp int64
	}{{7, maxTimestamp, 1, 30}, {8, earliestLocal, 0, -1}, {9, latestTiered, -1, -1}} {
		if version >= special.since {
			node.wantListed(tp, special.asked, special.offset, special.timestamp)
		} else {
			wantCode(t, fmt.Sprint("ListOffsets for ", special.asked), node.listOffset(tp, 0, special.asked).ErrorCode, kerr.UnsupportedVersion)
		}
	}
}

func TestOffsetForATime(t *testing.T) {
	c := parallel(t)
	layouts := map[string][]batch{"a batch each": {batchAt(2), batchAt(4), batchAt(6), batchAt(8)}}
	for _, codec := range codecs {
		layouts["one batch, "+codec.Name] = []batch{batchAt(2, 4, 6, 8).compressed(codec)}
	}
	for name, batches := range layouts {
		c.run(name, func(_ *testing.T, c cluster) {
			tp := c.newTopic(1, keepForever)
			node := tp.leader(0)
			for i, b := range batches {
				node.wantStored(tp, 0, b, int64(i))
			}
			node.wantListed(tp, 0, 0, 2)
			node.wantListed(tp, 3, 1, 4)
			node.wantListed(tp, 8, 3, 8)
			node.wantListed(tp, 9, -1, -1)
			node.wantListed(tp, maxTimestamp, 3, 8)
		})
	}
}

func TestOffsetForATimeWithTimestampsOutOfOrder(t *testing.T) {
	tp := parallel(t).newTopic(1, keepForever)
	node := tp.leader(0)
	node.wantStored(tp, 0, batchAt(40, 20), 0)
	node.wantStored(tp, 0, batchAt(30, 90, 90, 50).compressed(gzipCodec), 2)
	node.wantStored(tp, 0, batchAt(10, 60, 90), 6)
	node.wantListed(tp, 10, 0, 40)
	node.wantListed(tp, 41, 3, 90)
	node.wantListed(tp, 60, 3, 90)
	node.wantListed(tp, 91, -1, -1)
	node.wantListed(tp, maxTimestamp, 3, 90)
}

// Some clients leave a batch's greatest timestamp for the node to fill in.
func TestOffsetForATimeDespiteAWrongMaxTimestamp(t *testing.T) {
	c := parallel(t)
	for _, codec := range []codec{uncompressed, gzipCodec} {
		tp := c.newTopic(1, keepForever)
		node := tp.leader(0)
		careless := batchAt(2, 4).compressed(codec)
		careless.MaxTimestamp = -1
		node.wantStored(tp, 0, careless, 0)
		node.wantListed(tp, 3, 1, 4)
		wantEqual(t, "stored greatest timestamp", only(t, decodeBatches(t, node.fetch(tp, 0, 0).RecordBatches)).MaxTimestamp, 4)
	}
}

func TestOffsetsOfAnEmptyOrUnknownPartition(t *testing.T) {
	c := parallel(t)
	tp := c.newTopic(1)
	node := tp.leader(0)
	node.wantListed(tp, earliest, 0, -1)
	node.wantListed(tp, latest, 0, -1)
	node.wantListed(tp, 0, -1, -1)
	node.wantListed(tp, maxTimestamp, -1, -1)
	for _, reply := range []listed{node.listOffset(tp, 1, latest), node.listOffset(c.unknown(), 0, latest)} {
		wantCode(t, "ListOffsets", reply.ErrorCode, kerr.UnknownTopicOrPartition)
		wantEqual(t, "offset", reply.Offset, -1)
	}
}

func TestLogAppendTimeReplacesTheProducersTimestamps(t *testing.T) {
	tp := parallel(t).newTopic(1, "message.timestamp.type=LogAppendTime")
	node := tp.leader(0)
	before := time.Now().UnixMilli()
	stamped := node.produce(tp, 0, batchAt(2, 4).compressed(gzipCodec)).LogAppendTime
	if stamped < before || stamped > time.Now().UnixMilli() {
		t.Fatalf("append time %d is not the time of the request, which began at %d", stamped, before)
	}
	stored := only(t, decodeBatches(t, node.fetch(tp, 0, 0).RecordBatches))
	wantEqual(t, "timestamp type", stored.Attributes&logAppendTimeBit, logAppendTimeBit)
	wantEqual(t, "stored timestamp", stored.MaxTimestamp, stamped)
	node.wantListed(tp, 3, 0, stamped)
}

func exerciseOffsetForLeaderEpoch(t *testing.T, c cluster, version int16) {
	tp := c.newTopic(1)
	node := tp.leader(0).pin(kmsg.OffsetForLeaderEpoch, version)
	epoch := tp.partition(0).LeaderEpoch
	node.wantEpochEnd(tp, epoch, epoch, 0)
	node.wantStored(tp, 0, batchOf("a", "b"), 0)
	node.wantEpochEnd(tp, epoch, epoch, 2)
	node.wantEpochEnd(tp, epoch+1, -1, -1)
	node.wantEpochEnd(tp, -1, -1, -1)
	wantCode(t, "unknown topic", node.epochEnd(c.unknown(), -1, 0).ErrorCode, kerr.UnknownTopicOrPartition)
}

// wantEpochCheck sends each request that can carry the client's idea of the
// current epoch of partition 0.
func (c *conn) wantEpochCheck(tp topic, current int32, want *kerr.Error) {
	c.t.Helper()
	wanted := fetchPartition(0, 0)
	wanted.CurrentLeaderEpoch = current
	wantCode(c.t, "Fetch", only(c.t, c.allFetched(call(c, fetchRequest(tp, wanted)))).ErrorCode, want)
	req := listOffsetsRequest(tp, 0, latest)
	req.Topics[0].Partitions[0].CurrentLeaderEpoch = current
	wantCode(c.t, "ListOffsets", call(c, req).Topics[0].Partitions[0].ErrorCode, want)
	wantCode(c.t, "OffsetForLeaderEpoch", c.epochEnd(tp, current, 0).ErrorCode, want)
}

func TestFutureLeaderEpochIsRefused(t *testing.T) {
	tp := parallel(t).newTopic(1)
	node, epoch := tp.leader(0), tp.partition(0).LeaderEpoch
	node.wantEpochCheck(tp, epoch, nil)
	node.wantEpochCheck(tp, epoch+1, kerr.UnknownLeaderEpoch)
}

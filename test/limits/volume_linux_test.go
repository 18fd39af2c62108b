package limits

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/bench/launch"
	"splav/protocol"
)

const volumeBytes = 96 << 20

// onSmallVolume starts a cluster whose last node has a volume to itself, and returns that.
func onSmallVolume(t *testing.T, nodes int) (c *cluster, volume string) {
	dir := t.TempDir()
	volume = filepath.Join(dir, fmt.Sprint("node-", nodes))
	if err := os.Mkdir(volume, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mount("tmpfs", volume, "tmpfs", 0, fmt.Sprint("size=", volumeBytes)); errors.Is(err, syscall.EPERM) {
		t.Skip("mounting a small volume needs root; the root package has this test on a simulated disk")
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := syscall.Unmount(volume, 0); err != nil {
			t.Error(err)
		}
	})
	return newCluster(t, launch.Options{Dir: dir, Nodes: nodes, Settings: map[string]string{"log.retention.check.interval.ms": "200"}}), volume
}

// produceError is what the leader answers to a single Produce, which no client retries.
func (c *cluster) produceError(topic kadm.TopicDetail, partition int32) error {
	request := kmsg.NewPtrProduceRequest()
	batch := protocol.NewBatch([]protocol.Record{{Timestamp: time.Now().UnixMilli(), Value: make([]byte, 256<<10)}})
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic: topic.Topic, TopicID: topic.ID, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}},
	}}
	response, err := request.RequestWith(c.ctx, c.client.SeedBrokers()[topic.Partitions[partition].Leader-1])
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

func (c *cluster) fillToWatermark(topic kadm.TopicDetail) {
	c.t.Helper()
	for i := range int32(2 * volumeBytes / (256 << 10)) {
		if err := c.produceError(topic, i%int32(len(topic.Partitions))); errors.Is(err, kerr.KafkaStorageError) {
			return
		} else if err != nil {
			c.t.Fatal(err)
		}
	}
	c.t.Fatal("no produce was refused")
}

func (c *cluster) commit(offset int64) {
	c.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, offset, -1)
	c.must(c.admin.CommitAllOffsets(c.ctx, "readers", offsets))
}

func TestAtTheWatermarkOnlyProducersWait(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			c, volume := onSmallVolume(t, nodes)
			c.createTopic("orders", 1, int16(nodes), nil)
			c.write("orders", 0, 0, 10)
			c.createTopic("bulk", 3, int16(nodes), nil)
			c.fillToWatermark(c.awaitInSync("bulk"))

			c.read("orders", 0, 0, 10)
			// Each takes a block of write-ahead log, which makes more than the reserve in all.
			for offset := range int64(3000) {
				c.commit(offset)
			}
			_, err := c.admin.DeleteTopic(c.ctx, "bulk")
			c.must(err)
			c.write("orders", 0, 10, 20)

			c.createTopic("expiring", 1, int16(nodes), nil)
			expiring := c.awaitInSync("expiring")
			c.await("the deleted topic is freed", func() error { return wantFree(volume, volumeBytes/2) })
			c.await("writes resume", func() error { return c.produceError(expiring, 0) })
			c.fillToWatermark(expiring)
			altered, err := c.admin.AlterTopicConfigs(c.ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new("1")}}, "expiring")
			c.must(err)
			c.must(altered[0].Err)
			c.await("retention frees the disk", func() error { return wantFree(volume, volumeBytes/2) })
			c.write("orders", 0, 20, 30)
			c.read("orders", 0, 0, 30)
			if log := c.logOf(int32(nodes)); strings.Contains(log, syscall.ENOSPC.Error()) {
				t.Error("a write failed")
			}
		})
	}
}

func freeBytes(volume string) int64 {
	var status syscall.Statfs_t
	if syscall.Statfs(volume, &status) != nil {
		return -1
	}
	return int64(status.Bavail) * status.Bsize
}

func wantFree(volume string, bytes int64) error {
	if free := freeBytes(volume); free < bytes {
		return fmt.Errorf("%d bytes are free", free)
	}
	return nil
}

func TestANodeRestartsWithNoByteFreeAndDeletesATopic(t *testing.T) {
	c, volume := onSmallVolume(t, 1)
	c.createTopic("orders", 1, 1, nil)
	c.write("orders", 0, 0, 10)
	c.createTopic("bulk", 3, 1, nil)
	bulk := c.awaitInSync("bulk")
	c.fillToWatermark(bulk)
	c.Kill()
	if err := os.WriteFile(filepath.Join(volume, "filler"), make([]byte, volumeBytes), 0o600); !errors.Is(err, syscall.ENOSPC) || freeBytes(volume) != 0 {
		t.Fatalf("%d bytes are free after %v", freeBytes(volume), err)
	}

	c.start(1)
	c.read("orders", 0, 0, 10)
	c.commit(10)
	c.client = c.newClient() // the old one's connection for producing is dead
	if err := c.produceError(bulk, 0); !errors.Is(err, kerr.KafkaStorageError) {
		t.Errorf("a produce got %v", err)
	}
	_, err := c.admin.DeleteTopic(c.ctx, "bulk")
	c.must(err)
	c.write("orders", 0, 10, 20)
	c.read("orders", 0, 0, 20)
}

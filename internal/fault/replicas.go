package fault

import (
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/disk"
	"splav/log"
	"splav/protocol"
)

// logDirName ends in the partition, the topic's id and, if it was ever moved or replaced, numbers.
var logDirName = regexp.MustCompile(`-(\d+)-([\w-]{22})(\+[0-9a-f]+)?(\.\d+)?$`)

type storedLog struct {
	dir   string
	topic [16]byte
	index int32
}

func list(files disk.FS, dir string) []string {
	names, _ := files.List(dir) // what should be there is missed by the caller
	for i, name := range names {
		names[i] = filepath.Join(dir, name)
	}
	return names
}

func storedLogs(files disk.FS, dataDir string) (logs []storedLog) {
	for _, group := range list(files, filepath.Join(dataDir, "groups")) {
		if _, err := strconv.Atoi(filepath.Base(group)); err != nil {
			continue // a damaged replica that was set aside
		}
		for _, dir := range list(files, filepath.Join(group, "state")) {
			if parts := logDirName.FindStringSubmatch(dir); parts != nil {
				index, _ := strconv.Atoi(parts[1])
				id, _ := base64.RawURLEncoding.DecodeString(parts[2])
				logs = append(logs, storedLog{dir, [16]byte(id), int32(index)})
			}
		}
	}
	return logs
}

// compareReplicas reads the files of the stopped nodes. If they agree, it gives them
// to the checker, which knows what compaction and retention may have taken from each.
func (t *Trial) compareReplicas(listed []kmsg.MetadataResponseTopic) error {
	logs := map[int32][]storedLog{}
	for _, node := range Nodes {
		logs[node] = storedLogs(t.cluster.Disk(node))
		for _, stored := range logs[node] {
			if t.deleted[stored.topic] {
				return fmt.Errorf("node %d still has %s, of a deleted topic", node, stored.dir)
			}
		}
	}
	readings := map[Reader][]Record{}
	for _, described := range listed {
		for _, placed := range described.Partitions {
			copies := map[int32]replicaCopy{}
			var err error
			for _, node := range Nodes {
				if err == nil {
					copies[node], err = t.readCopy(node, logs[node], described.TopicID, placed.Partition)
				}
			}
			if err == nil {
				err = agree(copies, t.topics[described.TopicID])
			}
			if err != nil {
				return fmt.Errorf("the replicas of %s-%d disagree: %w", *described.Topic, placed.Partition, err)
			}
			for node, c := range copies {
				if topic := t.topics[described.TopicID]; topic != nil {
					readings[Reader{Partition: Partition{topic, placed.Partition}, Name: fmt.Sprint("the disk of node ", node), FinishedAt: t.Now()}] = c.records
				}
			}
		}
	}
	for reader, records := range readings {
		t.AddRecords(reader, records...)
		t.Count("replicas compared", 1)
		if reader.Topic.isCompacted() && len(records) > 0 && int64(len(records)) <= records[len(records)-1].Offset {
			t.Count("replicas compacted", 1)
		}
	}
	return nil
}

type replicaCopy struct {
	records []Record
	end     int64 // zero if the log has no batches
}

func (t *Trial) readCopy(node int32, logs []storedLog, topic [16]byte, index int32) (c replicaCopy, err error) {
	logs = slices.DeleteFunc(slices.Clone(logs), func(l storedLog) bool { return l.topic != topic || l.index != index })
	if len(logs) == 0 {
		return c, nil
	}
	if len(logs) > 1 {
		return c, fmt.Errorf("node %d has both %s and %s", node, logs[0].dir, logs[1].dir)
	}
	files, _ := t.cluster.Disk(node)
	report, err := log.Inspect(files, logs[0].dir, nil, func(_ string, batch protocol.Batch) error {
		fetched, _ := decode(&kmsg.FetchResponseTopicPartition{RecordBatches: batch}, 0)
		c.records = append(c.records, RecordsOf(fetched.Records, t.Now())...)
		return fetched.Err
	})
	if err := errors.Join(append(report.Damage, err)...); err != nil {
		return c, fmt.Errorf("node %d: %w", node, err)
	}
	c.end = report.End
	return c, nil
}

// agree takes a nil topic for one that the workloads did not create.
func agree(copies map[int32]replicaCopy, topic *Topic) error {
	known, end := map[int64]Record{}, int64(0)
	for _, c := range copies {
		end = max(end, c.end)
	}
	for node, c := range copies {
		// Retention may have come to one node first.
		if hasExpired := c.end == 0 && topic != nil && topic.shrinks(); c.end != end && !hasExpired {
			return fmt.Errorf("the log of node %d ends at %d, and another at %d", node, c.end, end)
		}
		for _, record := range c.records {
			record.At = 0
			if other, ok := known[record.Offset]; ok && other != record {
				return fmt.Errorf("node %d has %+v, and another has %+v", node, record, other)
			}
			known[record.Offset] = record
		}
	}
	return nil
}

package console

import "time"

// TopicsPath is where topics and their records are served.
const TopicsPath = APIPrefix + "topics"

// TopicList is a page of topics, by name. Total counts all that match.
type TopicList struct {
	Total  int            `json:"total"`
	Topics []TopicSummary `json:"topics"`
}

// TopicSummary is a topic in sum. Records and Bytes are of one replica, and
// leave out partitions without a leader.
type TopicSummary struct {
	Name     string `json:"name"`
	Internal bool   `json:"internal"`
	Queue    bool   `json:"queue"`
	Replicas int    `json:"replicas"`
	PartitionHealth
	Records int64 `json:"records"`
	Bytes   int64 `json:"bytes"`
}

// TopicDetail is a topic with a page of its partitions.
type TopicDetail struct {
	TopicSummary
	Page []TopicPartition `json:"page"`
}

// TopicPartition has Leader -1 if it is offline. The figures are null if its leader did not answer.
type TopicPartition struct {
	Partition int32   `json:"partition"`
	Leader    int32   `json:"leader"`
	Replicas  []int32 `json:"replicas"`
	InSync    []int32 `json:"in_sync"`
	Start     *int64  `json:"start"`
	End       *int64  `json:"end"`
	Bytes     *int64  `json:"bytes"`
}

// NewTopic is a topic to create. What is left out gets the cluster's default.
type NewTopic struct {
	Name       string            `json:"name"`
	Partitions int32             `json:"partitions,omitempty"`
	Replicas   int16             `json:"replicas,omitempty"`
	Configs    map[string]string `json:"configs,omitempty"`
}

// TopicConfig is one config. Set is false if the topic follows the default.
type TopicConfig struct {
	Name          string `json:"name"`
	Value         string `json:"value"`
	Set           bool   `json:"set"`
	Documentation string `json:"documentation,omitempty"`
}

// ConfigChange sets some configs, and returns others to their defaults.
type ConfigChange struct {
	Set   map[string]string `json:"set,omitempty"`
	Reset []string          `json:"reset,omitempty"`
}

// PartitionCount is how many partitions a topic is to have.
type PartitionCount struct {
	Partitions int32 `json:"partitions"`
}

// RecordQuery asks for a page of records.
type RecordQuery struct {
	// From is earliest, latest, an offset or a time such as "2h ago", and reads
	// forwards. Without it, the newest records come first.
	From string `json:"from,omitempty"`
	// Cursor is a page's Next or Tail, and takes the place of From.
	Cursor     string  `json:"cursor,omitempty"`
	Partitions []int32 `json:"partitions,omitempty"`
	// Key must equal the key, and Contains occur in the key, the value or a
	// header. Both see the bytes and the decoded form.
	Key      *string `json:"key,omitempty"`
	Contains string  `json:"contains,omitempty"`
	// Limit is 50 by default, and at most 500.
	Limit int `json:"limit,omitempty"`
	// Uncommitted also shows the records of open and aborted transactions.
	Uncommitted bool `json:"uncommitted,omitempty"`
}

// RecordPage is what one bounded scan found. It may be short, or empty, and still have a Next.
type RecordPage struct {
	Records []Record `json:"records"`
	// Scanned counts the offsets that this page has passed.
	Scanned int64 `json:"scanned"`
	// Next goes on in the same direction, and is absent at the end.
	Next string `json:"next,omitempty"`
	// Tail reads forwards from where this page leaves off, or from the end if the newest came first.
	Tail string `json:"tail"`
	// Unavailable are the partitions whose leader did not answer.
	Unavailable []int32 `json:"unavailable,omitempty"`
}

// Record is a stored record. A key or value that is null is absent.
type Record struct {
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Time      time.Time `json:"time"`
	KeyValue
	Headers []KeyValue `json:"headers"`
	// The decoded forms are JSON in a string, so that large numbers stay exact.
	KeySchemaID   int32  `json:"key_schema_id,omitempty"`
	KeyDecoded    string `json:"key_decoded,omitempty"`
	ValueSchemaID int32  `json:"value_schema_id,omitempty"`
	ValueDecoded  string `json:"value_decoded,omitempty"`
	DecodeError   string `json:"decode_error,omitempty"`
	// Bytes is the size of the whole record. Truncated says that a part was cut to 64 KiB.
	Bytes     int  `json:"bytes"`
	Truncated bool `json:"truncated,omitempty"`
}

// NewRecord is a record to produce. Without Partition, its key decides.
type NewRecord struct {
	KeyValue
	Headers   []KeyValue `json:"headers,omitempty"`
	Partition *int32     `json:"partition,omitempty"`
}

// Produced is where a record was stored.
type Produced struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

package console

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
	"splav/queue"
)

// QueuesPath is where the queues are served.
const QueuesPath = APIPrefix + "queues"

// A queue is a topic and a share group of one name, and a dead-letter topic. Its
// routes need the ACLs that the same work needs in the Kafka protocol.
const (
	ofTopic = kmsg.ACLResourceTypeTopic
	ofGroup = kmsg.ACLResourceTypeGroup
)

// NewQueue is a queue to create. What is left out gets its default.
type NewQueue struct {
	Name       string `json:"name"`
	Partitions int32  `json:"partitions,omitempty"`
	Replicas   int16  `json:"replicas,omitempty"`
	// Retry is the back-offs: three mean four attempts.
	Retry []Wait `json:"retry"`
	// Timeout is how long a worker has a job, unless it extends the lock.
	Timeout    Wait  `json:"timeout,omitempty"`
	MaxLength  int64 `json:"max_length,omitempty"`
	OrderByKey bool  `json:"order_by_key"`
}

// Queue is a queue that exists.
type Queue struct {
	NewQueue
	Attempts        int    `json:"attempts"`
	DeadLetterTopic string `json:"dead_letter_topic"`
}

// QueueStats counts a queue's unsettled jobs and its dead letters.
type QueueStats struct {
	Queue       string `json:"queue"`
	Ready       int64  `json:"ready"`
	Delayed     int64  `json:"delayed"`
	Running     int64  `json:"running"`
	Dead        int64  `json:"dead"`
	OldestAgeMs int64  `json:"oldest_age_ms"`
}

func (s *Server) queueRoutes() []Route {
	const path = QueuesPath + "/{queue}"
	return append([]Route{
		JSON(Route{
			Method: http.MethodPost, Path: QueuesPath, Summary: "Create a queue", Status: http.StatusCreated,
			Needs: CheckedByHandler("Create on the cluster, or on the topic and the dead-letter topic; Read on the former, Write on the latter; AlterConfigs on the group"),
		}, s.createQueue),
		JSON(Route{Method: http.MethodGet, Path: QueuesPath, Summary: "List the queues", Needs: CheckedByHandler("Describe on each topic")}, s.listQueues),
		JSON(Route{Method: http.MethodGet, Path: path, Summary: "Describe a queue", Needs: OnTopic(kmsg.ACLOperationDescribe, "queue")}, s.describeQueue),
		JSON(Route{
			Method: http.MethodDelete, Path: path, Summary: "Delete a queue with its jobs and dead letters",
			Needs: CheckedByHandler("Delete on the topic, the group and the dead-letter topic"),
		}, s.deleteQueue),
		JSON(Route{Method: http.MethodGet, Path: path + "/stats", Summary: "Count a queue's jobs", Needs: CheckedByHandler("Describe on the topic and the group")}, s.queueStats),
	}, s.jobRoutes(path)...)
}

// queueFor returns the queue that the path names, if the caller may do this to its topic and its group.
func queueFor(call *Call, operation kmsg.ACLOperation) (string, error) {
	name := call.PathValue("queue")
	return name, cmp.Or(call.Require(operation, ofTopic, name), call.Require(operation, ofGroup, name))
}

// deadLettersFor is queueFor with the dead-letter topic as well.
func (s *Server) deadLettersFor(call *Call, operation kmsg.ACLOperation) (string, error) {
	name, err := queueFor(call, operation)
	if err != nil {
		return name, err
	}
	info, err := s.Queues.Describe(name)
	if err != nil {
		return name, err
	}
	return name, call.Require(operation, ofTopic, info.DeadLetterTopic)
}

func newQueue(info queue.Info) Queue {
	retry := make([]Wait, len(info.Retry))
	for i, wait := range info.Retry {
		retry[i] = Wait(wait)
	}
	return Queue{NewQueue{info.Name, info.Partitions, info.Replicas, retry, Wait(info.Timeout), info.MaxLength, info.OrderByKey}, info.Attempts, info.DeadLetterTopic}
}

func (s *Server) createQueue(ctx context.Context, call *Call, q NewQueue) (Queue, error) {
	var err error
	dead := s.Queues.DeadLetterTopicOf(q.Name)
	if !call.Allows(kmsg.ACLOperationCreate, kmsg.ACLResourceTypeCluster, auth.ClusterName) {
		err = cmp.Or(call.Require(kmsg.ACLOperationCreate, ofTopic, q.Name), call.Require(kmsg.ACLOperationCreate, ofTopic, dead))
	}
	// Dead letters are copied from the one topic to the other on the creator's behalf.
	if err = cmp.Or(err, call.Require(kmsg.ACLOperationAlterConfigs, ofGroup, q.Name),
		call.Require(kmsg.ACLOperationRead, ofTopic, q.Name), call.Require(kmsg.ACLOperationWrite, ofTopic, dead)); err != nil {
		return Queue{}, err
	}
	spec := queue.Spec{Name: q.Name, Partitions: q.Partitions, Replicas: q.Replicas, Timeout: time.Duration(q.Timeout), MaxLength: q.MaxLength, OrderByKey: q.OrderByKey}
	if s.Authorizer.Enforced() {
		spec.Namer = call.Caller.Namer()
	}
	for _, wait := range q.Retry {
		spec.Retry = append(spec.Retry, time.Duration(wait))
	}
	if err := s.Queues.Create(ctx, spec); err != nil {
		return Queue{}, err
	}
	info, err := s.Queues.Describe(q.Name)
	return newQueue(info), err
}

func (s *Server) listQueues(_ context.Context, call *Call, _ None) ([]Queue, error) {
	queues := []Queue{}
	for _, info := range s.Queues.List() {
		if call.Allows(kmsg.ACLOperationDescribe, ofTopic, info.Name) {
			queues = append(queues, newQueue(info))
		}
	}
	return queues, nil
}

func (s *Server) describeQueue(_ context.Context, call *Call, _ None) (Queue, error) {
	info, err := s.Queues.Describe(call.PathValue("queue"))
	return newQueue(info), err
}

func (s *Server) deleteQueue(ctx context.Context, call *Call, _ None) (None, error) {
	name, err := s.deadLettersFor(call, kmsg.ACLOperationDelete)
	if err != nil {
		return None{}, err
	}
	return None{}, s.Queues.Delete(ctx, name)
}

func (s *Server) queueStats(ctx context.Context, call *Call, _ None) (QueueStats, error) {
	name, err := queueFor(call, kmsg.ACLOperationDescribe)
	if err != nil {
		return QueueStats{}, err
	}
	stats, err := s.Queues.Stats(ctx, name)
	return QueueStats{name, stats.Ready, stats.Delayed, stats.Running, stats.Dead, stats.OldestAge.Milliseconds()}, err
}

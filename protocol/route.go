package protocol

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Route is one served API. It has either a Handle or a NewPipeline.
type Route struct {
	Key                    kmsg.Key
	MinVersion, MaxVersion int16
	// MaxBytes caps a request's frame, and so what decoding it may allocate.
	MaxBytes int

	// Handle runs once all earlier requests of the connection are answered, and
	// before any later one starts. It may block; ctx ends if the client goes away,
	// or if waiting requests hold too much memory.
	Handle func(ctx context.Context, client Client, request kmsg.Request) Reply
	// NewPipeline is called once for each connection that uses the route.
	NewPipeline func() Pipeline
}

func (r *Route) serves(version int16) bool { return version >= r.MinVersion && version <= r.MaxVersion }

// listsState reports an API whose reply grows with what the cluster holds, however small the request.
func listsState(key kmsg.Key) bool {
	switch key {
	case kmsg.Metadata, kmsg.DescribeTopicPartitions, kmsg.DescribeConfigs, kmsg.DescribeLogDirs, kmsg.DescribeProducers,
		kmsg.ListGroups, kmsg.DescribeGroups, kmsg.ConsumerGroupDescribe, kmsg.ShareGroupDescribe, kmsg.OffsetFetch,
		kmsg.ListTransactions, kmsg.DescribeTransactions, kmsg.DescribeClientQuotas,
		kmsg.DescribeACLs, kmsg.DescribeUserSCRAMCredentials, kmsg.ListConfigResources:
		return true
	}
	return false
}

// Client is who sent a request.
type Client struct {
	// ID is whatever the client calls itself.
	ID string
	// Host is its address, without the port.
	Host string
	// Principal is who it has proved to be, such as "User:alice", or else Anonymous.
	Principal string
	// Listener is the name of the listener that it connected to.
	Listener string
	// Connection ends when the client is gone.
	Connection context.Context
}

// Anonymous is the principal of a client that has not authenticated.
const Anonymous = "User:ANONYMOUS"

// Reply answers a request. The server sets Body's version and closes Records.
type Reply struct {
	Body kmsg.Response
	// Records is for Fetch: one for each partition of Body, in order, nil where
	// there are none. They are sent in place of the partitions' RecordBatches.
	Records []Records
}

func (r Reply) discard() {
	for _, records := range r.Records {
		if records != nil {
			records.Close()
		}
	}
}

// Pipeline serves requests that overlap: the next is started while the earlier
// ones still await their replies.
type Pipeline interface {
	// Start is called in arrival order. The request's byte fields are valid only
	// during the call. An error closes the connection.
	Start(ctx context.Context, client Client, request kmsg.Request) (Pending, error)
}

// Pending is a started request. Its methods are called in arrival order, beside
// the Start of later requests.
type Pending interface {
	// Ready reports that Wait would not block.
	Ready() bool
	// Wait is called exactly once, and must return when Start's ctx ends. A nil
	// response sends nothing, and an error closes the connection.
	Wait() (kmsg.Response, error)
}

package protocol

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Quotas meter clients' bytes. As in Kafka, a client past its quota is answered
// at once and told how long to pause, and its connection is not read meanwhile.
type Quotas interface {
	// Charge counts the bytes of a Produce request or a fetch reply, and returns the pause.
	Charge(client Client, key kmsg.Key, bytes int) time.Duration
	// Allowance is the most that the client's next fetch should return.
	Allowance(client Client) int32
}

// charge returns the pause in milliseconds.
func (c *connection) charge(key kmsg.Key, bytes int) int32 {
	if c.server.limits.Quotas == nil {
		return 0
	}
	c.pause = c.server.limits.Quotas.Charge(c.client, key, bytes)
	return int32(min(c.pause.Milliseconds(), math.MaxInt32))
}

func (c *connection) limitFetch(request kmsg.Request) {
	if c.server.limits.Quotas == nil {
		return
	}
	switch fetch := request.(type) {
	case *kmsg.FetchRequest:
		fetch.MaxBytes = min(fetch.MaxBytes, c.server.limits.Quotas.Allowance(c.client))
	case *kmsg.ShareFetchRequest:
		fetch.MaxBytes = min(fetch.MaxBytes, c.server.limits.Quotas.Allowance(c.client))
	}
}

func (c *connection) chargeFetch(reply Reply) {
	bytes := 0
	switch response := reply.Body.(type) {
	case *kmsg.FetchResponse:
		for _, records := range reply.Records {
			if records != nil {
				bytes += records.Len()
			}
		}
		response.ThrottleMillis = c.charge(kmsg.Fetch, bytes)
	case *kmsg.ShareFetchResponse:
		for _, topic := range response.Topics {
			for i := range topic.Partitions {
				bytes += len(topic.Partitions[i].Records)
			}
		}
		response.ThrottleMillis = c.charge(kmsg.Fetch, bytes)
	}
}

// sitOut waits for the pause that the last request earned.
func (c *connection) sitOut() {
	if c.pause == 0 {
		return
	}
	select {
	case <-time.After(min(c.pause, c.server.limits.Idle)):
	case <-c.serving.Done():
	}
	c.pause = 0
}

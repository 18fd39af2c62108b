package console

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"splav/queue"
)

// queuesAtOnce keeps a queue without a leader from holding up the others.
const queuesAtOnce = 16

type queueDepth struct {
	name string
	queue.Stats
	err error
}

// scrapeQueues covers the queues whose first partition this node leads, so that
// each is reported by one node.
func (s *Server) scrapeQueues(sc *scrape) {
	var depths []*queueDepth
	var asking errgroup.Group
	asking.SetLimit(queuesAtOnce)
	for _, info := range s.Queues.List() {
		if _, err := s.Cluster.Local(s.Cluster.Image().Topic(info.Name), 0); err != nil ||
			!sc.Allows(kmsg.ACLOperationDescribe, ofTopic, info.Name) || !sc.Allows(kmsg.ACLOperationDescribe, ofGroup, info.Name) {
			continue
		}
		d := &queueDepth{name: info.Name}
		depths = append(depths, d)
		asking.Go(func() error {
			d.Stats, d.err = s.Queues.Stats(sc.Context(), d.name)
			return nil
		})
	}
	_ = asking.Wait() // each error is with its queue
	depths = slices.DeleteFunc(depths, func(d *queueDepth) bool { return d.err != nil })
	for _, d := range largest(sc, "queues", depths, func(d *queueDepth) int64 { return d.Ready + d.Dead }) {
		put(sc, "splav_queue_jobs", d.Ready, d.name, "ready")
		put(sc, "splav_queue_jobs", d.Delayed, d.name, "delayed")
		put(sc, "splav_queue_jobs", d.Running, d.name, "running")
		put(sc, "splav_queue_jobs", d.Dead, d.name, "dead")
		put(sc, "splav_queue_oldest_job_seconds", d.OldestAge.Seconds(), d.name)
	}
}

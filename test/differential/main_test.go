// Package differential sends the same seeded sequences of requests to splav and to
// Apache Kafka, and compares the replies. Every difference must be in
// allowed_test.go, and so in docs/compatibility.md.
//
//	go test ./differential
//	go test ./differential -seeds 200                  # search further
//	go test ./differential -run '/groups/seed=7$' -v   # print one sequence
package differential

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"splav/test/target"
)

var seeds = flag.Uint64("seeds", 20, "sequences of each kind")

// Kafka would otherwise assign partitions later, at a moment of its choosing.
var settings = map[string]string{
	"group.initial.rebalance.delay.ms":       "0",
	"group.consumer.assignment.interval.ms":  "0",
	"group.consumer.assignor.offload.enable": "false",
}

var (
	splav = target.Shared{Nodes: 1, Settings: settings}
	kafka = target.Shared{Nodes: 1, Settings: settings, Oracle: true}
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4")
	os.Exit(target.Run(m, &splav, &kafka))
}

// A script draws its requests from the side's seed and from earlier replies, so two
// sides that are answered alike send alike.
var scripts = map[string]func(*side){
	"log":             logScript,
	"idempotence":     idempotenceScript,
	"sessions":        sessionScript,
	"topics":          topicScript,
	"configs":         configScript,
	"groups":          classicGroupScript,
	"consumer-groups": consumerGroupScript,
	"transactions":    transactionScript,
}

func TestRepliesMatchKafka(t *testing.T) {
	ours, theirs := prepare(t, splav.Brokers(t)[0], false), prepare(t, kafka.Brokers(t)[0], true)
	// Both are spoken to at the versions that both serve.
	ours.versions = shared(ours.versions, theirs.versions)
	theirs.versions = ours.versions
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range *seeds {
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
					p := plan{seed: seed, prefix: fmt.Sprintf("d%08x", rand.Uint32()), began: time.Now().UnixMilli()}
					got, want := ours.newSide(p), theirs.newSide(p)
					var running sync.WaitGroup
					running.Go(func() { got.play(script) })
					running.Go(func() { want.play(script) })
					running.Wait()
					compare(t, got, want)
				})
			}
		})
	}
}

package cluster

import (
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster/clusterpb"
)

func TestTableWritesAreSerialInForceAtOnceAndSurviveRestarts(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		const key, writesEach = "any\xffbytes", 4
		var writers sync.WaitGroup
		for _, n := range c.nodes {
			for range writesEach {
				writers.Go(func() {
					if err := n.UpdateTable(t.Context(), "tally", func(table *Table) ([]Record, error) {
						marks, _ := table.Get(key)
						return []Record{{Key: key, Value: []byte(string(marks) + "|")}, {Key: "gone"}, {Key: "gone", Delete: true}}, nil
					}); err != nil {
						t.Error(err)
					}
				})
			}
		}
		writers.Wait()
		for round := range 3 { // then from the log, and from a checkpoint
			if round > 0 {
				c.restart(c.nodes...)
			}
			for _, n := range c.nodes {
				if marks, _ := n.Table("tally").Get(key); len(marks) != writesEach*len(c.nodes) || n.Table("tally").Len() != 1 {
					t.Errorf("round %d: node %d has %d marks and %d keys", round, n.id, len(marks), n.Table("tally").Len())
				}
			}
			time.Sleep(time.Duration(round) * time.Minute)
		}
	})
}

func TestARepeatedTableWriteIsMadeOnce(t *testing.T) {
	withCluster(t, 1, nil, func(t *testing.T, c *testCluster) {
		n, write := c.node(1), &clusterpb.Table{Name: "t", Token: []byte("first"), Records: []*clusterpb.Record{{Key: []byte("k")}}}
		for _, token := range []string{"first", "first", "second"} {
			write.Token = []byte(token)
			reply, err := n.ask(t.Context(), &clusterpb.Request{Table: write})
			if must(t, err); reply.Stale != (token == "second") {
				t.Errorf("the %s write: stale is %v", token, reply.Stale)
			}
		}
		wantError(t, n.UpdateTable(t.Context(), "t", func(*Table) ([]Record, error) {
			return []Record{{Key: "large", Value: make([]byte, MaxTableBytes)}}, nil
		}), kerr.PolicyViolation)
	})
}

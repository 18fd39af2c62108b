package schemas

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"splav/bench/launch"
	"splav/test/target"
)

func ownCluster(t *testing.T, nodes int, settings map[string]string) *launch.Cluster {
	if target.IsKafka() {
		t.Skip("Apache Kafka has no schema registry")
	}
	return target.Start(t, nodes, settings)
}

func registryLeader(ctx context.Context, t *testing.T, cluster *launch.Cluster) *launch.Node {
	client := must(kgo.NewClient(kgo.SeedBrokers(cluster.Brokers()...), kgo.MetadataMinAge(10*time.Millisecond)))(t)
	defer client.Close()
	for ctx.Err() == nil {
		topics := must(kadm.NewClient(client).ListTopicsWithInternal(ctx, "_schemas"))(t)
		if leader := topics["_schemas"].Partitions[0].Leader; leader > 0 {
			return cluster.Node(leader)
		}
		time.Sleep(20 * time.Millisecond)
	}
	t.Fatal("the registry has no leader")
	return nil
}

type registration struct {
	subject, doc string
	id           int
}

func TestIDsSurviveFailoversUnderConcurrentRegistrations(t *testing.T) {
	cluster := ownCluster(t, 3, nil)
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	var nodes []*sr.Client
	for _, node := range cluster.Nodes() {
		nodes = append(nodes, connect(t, node.HTTPURL()))
	}

	writing, stop := context.WithCancel(ctx)
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	acknowledged := make(chan registration)
	for writer := range 6 {
		writers.Go(func() {
			for n := 0; writing.Err() == nil; n++ {
				// Two writers on different nodes race for each schema.
				r := registration{subject: fmt.Sprint("subject-", n%4), doc: fmt.Sprint(writer/2, "-", n)}
				var err error
				if r.id, err = nodes[writer%3].RegisterSchema(writing, r.subject, distinct(r.doc), -1, -1); err != nil {
					time.Sleep(20 * time.Millisecond) // its node is down
					continue
				}
				if _, err := nodes[(writer+1)%3].LookupSchema(writing, r.subject, distinct(r.doc)); codeOf(err)/100 == 404 {
					t.Errorf("%+v is unknown to the next node: %v", r, err)
				}
				select {
				case acknowledged <- r:
				case <-writing.Done():
				}
			}
		})
	}
	var all []registration
	collect := func() {
		for range 60 {
			select {
			case r := <-acknowledged:
				all = append(all, r)
			case <-ctx.Done():
				t.Fatalf("registrations stopped after %d", len(all))
			}
		}
	}
	for round := range 3 {
		collect()
		leader := registryLeader(ctx, t, cluster)
		fail, mend := func() error { leader.Kill(); return nil }, func() error { return leader.Start(ctx) }
		if round == 1 { // it wakes in the belief that it still leads
			fail, mend = leader.Pause, leader.Resume
		}
		must(0, fail())(t)
		collect()
		must(0, mend())(t)
	}
	collect()
	stop()
	writers.Wait()
	cluster.Kill()
	must(0, cluster.Start(ctx))(t)

	ids := map[string]int{}
	for i, r := range all {
		if earlier, seen := ids[r.doc]; seen && earlier != r.id {
			t.Errorf("schema %s has the ids %d and %d", r.doc, earlier, r.id)
		}
		ids[r.doc] = r.id
		if got := must(nodes[i%3].SchemaByID(ctx, r.id))(t); got.Schema != distinct(r.doc).Schema {
			t.Errorf("%+v now means %s", r, got.Schema)
		}
		if got := must(nodes[i%3].LookupSchema(ctx, r.subject, distinct(r.doc)))(t); got.ID != r.id {
			t.Errorf("%+v now has id %d", r, got.ID)
		}
	}
}

package ecosystem

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	application = "paid-orders"
	orderCount  = 900
	customers   = 30
)

// The last payments meet orders, and add to counts, that the surviving
// instance can know only from the changelogs.
func TestStreamsJoinsAndCountsExactlyOnceThroughKills(t *testing.T) {
	s := newScene(t)
	s.createTopics(partitions, nil, "orders", "payments", "paid", "counts")
	classpath := s.compile("streams", "PaidOrders.java")
	victim := s.java(classpath, "PaidOrders", s.bootstrap(), t.TempDir())
	survivor := s.java(classpath, "PaidOrders", s.bootstrap(), t.TempDir())
	coordinator := s.tasksAreShared()

	var orders, payments []*kgo.Record
	var wantPaid []string
	for i, id := range numbered("order-%03d", 0, orderCount) {
		customer := fmt.Sprint("customer-", i%customers)
		orders, payments = append(orders, record("orders", id, customer)), append(payments, record("payments", id, "card"))
		wantPaid = append(wantPaid, id+" "+customer)
	}
	paid, counts := s.read("paid"), s.read("counts")
	uncommitted := s.read("paid", kgo.FetchIsolationLevel(kgo.ReadUncommitted()))
	const third = orderCount / 3
	s.produce(orders...)
	s.produce(payments[:third]...)
	counts.atLeast(third)

	// The kills follow the first new output, which is most likely in an open transaction.
	uncommitted.atLeast(third)
	s.produce(payments[third : 2*third]...)
	check(t, uncommitted.client.PollFetches(s.ctx).Err())
	before := len(survivor.output())
	victim.stop(os.Kill)
	s.cluster.Node(coordinator).Kill()
	s.produce(payments[2*third:]...)

	counts.atLeast(orderCount)
	s.drained(application, "orders", "payments")
	var gotPaid []string
	for _, r := range paid.all() {
		gotPaid = append(gotPaid, string(r.Key)+" "+string(r.Value))
	}
	slices.Sort(gotPaid)
	s.same("the joined orders", wantPaid, gotPaid)
	byCustomer := map[string][]string{}
	for _, r := range counts.all() {
		byCustomer[string(r.Key)] = append(byCustomer[string(r.Key)], string(r.Value))
	}
	for _, customer := range numbered("customer-%d", 0, customers) {
		s.same("the counts of "+customer, numbered("%d", 1, orderCount/customers+1), byCustomer[customer])
	}
	for _, store := range []string{"unpaid", "counts"} {
		if !strings.Contains(survivor.output()[before:], "restored "+store) {
			t.Errorf("the survivor did not restore %s from its changelog", store)
		}
	}
}

// tasksAreShared waits until two instances each have a join and a count, and returns their coordinator.
func (s *scene) tasksAreShared() (coordinator int32) {
	s.eventually("both instances have tasks", func() error {
		groups, err := s.admin.DescribeGroups(s.ctx, application)
		if err != nil {
			return err
		}
		group, busy := groups[application], 0
		for _, member := range group.Members {
			// Its topics are orders, payments and the count's repartition topic.
			if assigned, ok := member.Assigned.AsConsumer(); ok && len(assigned.Topics) == 3 {
				busy++
			}
		}
		if coordinator = group.Coordinator.NodeID; group.State != "Stable" || busy != 2 {
			return fmt.Errorf("the group is %s, and %d of %d members have both tasks", group.State, busy, len(group.Members))
		}
		return nil
	})
	return coordinator
}

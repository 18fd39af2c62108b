package console

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/group"
	"splav/group/rebalance"
)

// scrapeGroups covers the groups that this node coordinates, so that each is
// reported by one node.
func (s *Server) scrapeGroups(sc *scrape) {
	for i, cause := range rebalance.Causes {
		put(sc, "splav_rebalances_total", s.Groups.Rebalances()[i].Load(), string(cause))
	}
	groups, err := s.Groups.Statuses(sc.Context())
	if err != nil {
		return // they are moving between nodes
	}
	type class struct{ protocol, state string }
	counts := map[class]int{}
	for _, g := range groups {
		counts[class{g.Type, g.State}]++
	}
	for c, count := range counts {
		put(sc, "splav_groups", count, c.protocol, c.state)
	}

	groups = slices.DeleteFunc(groups, func(g group.Status) bool {
		return g.Type == "share" || !sc.Allows(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup, g.ID)
	})
	for _, g := range largest(sc, "groups", groups, func(g group.Status) int64 { return int64(g.Members) }) {
		put(sc, "splav_group_members", g.Members, g.ID)
	}
	s.scrapeLag(sc, groups)
}

type topicLag struct {
	group, topic string
	records      int64
	seconds      float64
	// partial would understate the lag.
	partial bool
}

func (s *Server) scrapeLag(sc *scrape, groups []group.Status) {
	var offsets []group.Offset
	var sums, sumOf []*topicLag
	for _, g := range groups {
		byTopic := map[string]*topicLag{}
		for _, o := range g.Offsets {
			if o.Offset < 0 || !sc.Allows(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, o.Topic) {
				continue
			}
			if byTopic[o.Topic] == nil {
				byTopic[o.Topic] = &topicLag{group: g.ID, topic: o.Topic}
				sums = append(sums, byTopic[o.Topic])
			}
			offsets, sumOf = append(offsets, o), append(sumOf, byTopic[o.Topic])
		}
	}
	for i, p := range s.Lag.Measure(sc.Context(), offsets) {
		sum := sumOf[i]
		sum.records, sum.seconds, sum.partial = sum.records+p.Records, max(sum.seconds, p.Seconds), sum.partial || !p.Known
	}
	sums = slices.DeleteFunc(sums, func(sum *topicLag) bool { return sum.partial })
	for _, sum := range largest(sc, "lags", sums, func(sum *topicLag) int64 { return sum.records }) {
		put(sc, "splav_group_lag_records", sum.records, sum.group, sum.topic)
		put(sc, "splav_group_lag_seconds", sum.seconds, sum.group, sum.topic)
	}
}

package console

import (
	"cmp"
	"context"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/admin"
	"splav/group"
	"splav/group/lag"
	"splav/group/rebalance"
	"splav/observe"
)

var groupListParameters = append([]Parameter{searchParameter, {"sort", "name, the default, or lag"}}, pageParameters...)

func (s *Server) groupRoutes() []Route {
	const path = GroupsPath + "/{group}"
	return []Route{
		JSON(Route{
			Method: http.MethodGet, Path: GroupsPath, Summary: "List groups with their lag", Query: groupListParameters,
			Needs: CheckedByHandler("Describe on each group, and on each topic whose lag is counted"),
		}, s.listGroups),
		JSON(Route{
			Method: http.MethodGet, Path: path, Summary: "Describe a group: members, lag and recent rebalances", Query: pageParameters,
			Needs: OnGroup(kmsg.ACLOperationDescribe, "group"),
		}, viaKafka(s, s.describeGroup)),
		JSON(Route{
			Method: http.MethodDelete, Path: path, Summary: "Delete a group and its offsets", Needs: OnGroup(kmsg.ACLOperationDelete, "group"),
		}, viaKafka(s, deleteGroup)),
		JSON(Route{
			Method: http.MethodPost, Path: path + "/replay", Summary: "Count what moving a group would replay or skip, or move it",
			Needs: CheckedByHandler("Describe on the group and the topics; to execute, Read on them"),
		}, viaKafka(s, replayGroup)),
	}
}

// seenGroup is a group as one caller may see it.
type seenGroup struct {
	observe.Group
	coordinator int32
}

// visibleGroups sorts by name. A group that is changing nodes is listed once.
func visibleGroups(call *Call, reports []observe.Report) (groups []seenGroup) {
	for _, report := range reports {
		for _, g := range report.Groups {
			if call.Allows(kmsg.ACLOperationDescribe, ofGroup, g.ID) {
				g.Offsets = slices.DeleteFunc(g.Offsets, func(c observe.Commit) bool { return !call.Allows(kmsg.ACLOperationDescribe, ofTopic, c.Topic) })
				groups = append(groups, seenGroup{g, report.ID})
			}
		}
	}
	slices.SortFunc(groups, func(a, b seenGroup) int { return strings.Compare(a.ID, b.ID) })
	return slices.CompactFunc(groups, func(a, b seenGroup) bool { return a.ID == b.ID })
}

type lagMeter func(context.Context, []group.Offset) []lag.Partition

// measure returns the lag of each group's offsets, or of what they were at the oldest sample.
func measure(ctx context.Context, meter lagMeter, groups []seenGroup, earlier bool) [][]lag.Partition {
	var offsets []group.Offset
	for _, g := range groups {
		for _, c := range g.Offsets {
			if earlier {
				c.Offset -= c.Moved.By
			}
			offsets = append(offsets, group.Offset{Topic: c.Topic, Partition: c.Partition, Offset: c.Offset})
		}
	}
	all, byGroup := meter(ctx, offsets), make([][]lag.Partition, len(groups))
	for i, g := range groups {
		byGroup[i], all = all[:len(g.Offsets)], all[len(g.Offsets):]
	}
	return byGroup
}

func (g *GroupSummary) sum(lags []lag.Partition) {
	records, seconds, known, topics := int64(0), 0.0, true, map[string]bool{}
	for _, p := range lags {
		records, seconds, known, topics[p.Topic] = records+p.Records, max(seconds, p.Seconds), known && p.Known, true
	}
	if g.Topics = append([]string{}, slices.Sorted(maps.Keys(topics))...); known && g.Type != admin.ShareKind {
		g.Lag, g.LagSeconds = &records, &seconds
	}
}

func summarizeGroups(ctx context.Context, meter lagMeter, groups []seenGroup) []GroupSummary {
	summaries := make([]GroupSummary, len(groups))
	for i, lags := range measure(ctx, meter, groups, false) {
		g := groups[i]
		summaries[i] = GroupSummary{Group: g.ID, Type: g.Type, State: g.State, Coordinator: g.coordinator, MemberCount: g.Members}
		summaries[i].sum(lags)
	}
	return summaries
}

func (s *Server) listGroups(ctx context.Context, call *Call, _ None) (list GroupList, err error) {
	if err := checkQuery(call, groupListParameters); err != nil {
		return list, err
	}
	reports, matches := s.Observer.Ask(ctx, observe.Question{Groups: true}), nameFilter(call)
	for _, report := range reports {
		if report.Problem != "" {
			list.Silent = append(list.Silent, report.ID)
		}
	}
	groups := slices.DeleteFunc(visibleGroups(call, reports), func(g seenGroup) bool { return !matches(g.ID) })
	list.Total = len(groups)
	switch order := call.URL.Query().Get("sort"); order {
	case "", "name":
	case "lag":
		lags := map[string]int64{}
		for _, g := range summarizeGroups(ctx, s.Lag.MeasureRecords, groups) {
			lags[g.Group] = *cmp.Or(g.Lag, new(int64(-1)))
		}
		slices.SortStableFunc(groups, func(a, b seenGroup) int { return cmp.Compare(lags[b.ID], lags[a.ID]) })
	default:
		return list, Errorf(http.StatusBadRequest, "sort=%.100q: want name or lag", order)
	}
	groups, err = onePage(call, groups)
	list.Groups = summarizeGroups(ctx, s.Lag.Measure, groups)
	return list, err
}

func (s *Server) describeGroup(ctx context.Context, call *Call, k kafka, _ None) (detail GroupDetail, err error) {
	name := call.PathValue("group")
	g, err := k.Group(ctx, name)
	if err = cmp.Or(err, checkQuery(call, pageParameters)); err != nil {
		return detail, err
	}
	committed, unsettled, err := k.Progress(ctx, name, g.Kind)
	if err != nil {
		return detail, err
	}
	detail = GroupDetail{
		GroupSummary: GroupSummary{Group: name, Type: g.Kind, State: g.State, Coordinator: g.Coordinator, MemberCount: len(g.Members)},
		Assignor:     g.Assignor, Members: []GroupMember{}, Rebalances: []rebalance.Event{},
	}
	for _, seen := range visibleGroups(call, s.Observer.Ask(ctx, observe.Question{Group: name})) {
		detail.Rebalances = append(detail.Rebalances, seen.Rebalances...)
	}
	owners := detail.addMembers(call, g.Members)
	for topic, offsets := range committed {
		for partition := range offsets {
			owners[place{topic, partition}] += ""
		}
	}
	places := slices.SortedFunc(maps.Keys(owners), func(a, b place) int {
		return cmp.Or(strings.Compare(a.topic, b.topic), cmp.Compare(a.partition, b.partition))
	})
	offsets := make([]group.Offset, len(places))
	for i, p := range places {
		// Without a commit, an offset past the end finds the end and adds no lag.
		offsets[i] = group.Offset{Topic: p.topic, Partition: p.partition, Offset: *cmp.Or(committed[p.topic].At(p.partition), new(int64(math.MaxInt64)))}
	}
	lags, rows := s.Lag.Measure(ctx, offsets), make([]GroupPartition, len(places))
	detail.sum(lags)
	for i, p := range places {
		row := GroupPartition{Topic: p.topic, Partition: p.partition, Member: owners[p], Committed: committed[p.topic].At(p.partition)}
		if lags[i].Known {
			row.End = &lags[i].End
		}
		if g.Kind == admin.ShareKind {
			row.Member, row.Lag = "", unsettled[p.topic].At(p.partition) // every member has it
			detail.Lag = new(*cmp.Or(detail.Lag, new(int64)) + max(unsettled[p.topic][p.partition], 0))
		} else if lags[i].Known && row.Committed != nil {
			row.Lag, row.LagSeconds = &lags[i].Records, &lags[i].Seconds
		}
		rows[i] = row
	}
	detail.Partitions = len(rows)
	detail.Page, err = onePage(call, rows)
	return detail, err
}

// addMembers returns the owner of each partition.
func (d *GroupDetail) addMembers(call *Call, members []admin.Member) map[place]string {
	owners := map[place]string{}
	for _, m := range members {
		member := GroupMember{m.ID, m.Client, m.Host, map[string][]int32{}}
		for _, topic := range m.Assigned.Sorted() {
			if !call.Allows(kmsg.ACLOperationDescribe, ofTopic, topic.Topic) {
				continue
			}
			member.Assignment[topic.Topic] = topic.Partitions
			for _, partition := range topic.Partitions {
				owners[place{topic.Topic, partition}] = m.ID
			}
		}
		d.Members = append(d.Members, member)
	}
	return owners
}

func deleteGroup(ctx context.Context, call *Call, k kafka, _ None) (None, error) {
	deleted, err := k.DeleteGroup(ctx, call.PathValue("group"))
	return None{}, admin.Refusal(err, deleted.ErrMessage)
}

func replayGroup(ctx context.Context, call *Call, k kafka, request ReplayRequest) (admin.ResetPlan, error) {
	if err := call.Require(kmsg.ACLOperationDescribe, ofGroup, call.PathValue("group")); err != nil {
		return admin.ResetPlan{}, err
	}
	to, err := admin.ParsePosition(request.To, time.Now().UTC())
	if err != nil {
		return admin.ResetPlan{}, Errorf(http.StatusBadRequest, "to %.500s", err)
	}
	plan, err := k.PlanReset(ctx, admin.Reset{Group: call.PathValue("group"), Topics: request.Topics, Partitions: request.Partitions, To: &to})
	if err == nil && request.Execute {
		err = k.ExecuteReset(ctx, &plan)
	}
	return plan, err
}

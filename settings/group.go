package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Group is the configuration in force for one group under the consumer protocol.
type Group struct {
	SessionTimeout, HeartbeatInterval, AssignmentInterval time.Duration
}

// groupPrefix makes of a group config's name that of the broker setting for its default.
const groupPrefix = "group."

// groupConfigs is all that can be set on a group, whichever kind it turns out to be.
type groupConfigs struct {
	Group
	share ShareGroup
}

var groupTable = slices.Concat(consumerConfigTable, shareConfigTable)

var consumerConfigTable = []row[groupConfigs]{
	{"consumer.session.timeout.ms", "45000", integer(1, func(g *groupConfigs, n int64) { g.SessionTimeout = millis(n) }),
		"A member that is silent for this long is removed."},
	{"consumer.heartbeat.interval.ms", "5000", integer(1, func(g *groupConfigs, n int64) { g.HeartbeatInterval = millis(n) }),
		"How often members are told to send a heartbeat."},
	{"consumer.assignment.interval.ms", "1000", integer(0, func(g *groupConfigs, n int64) { g.AssignmentInterval = millis(n) }),
		"The least time between two assignments."},
}

// Group lays a group's own configs over the broker's defaults. The result is
// always within this node's bounds, and so can be used even with an error: the
// bounds may have changed since the configs were set. Errors wrap kerr.InvalidConfig.
func (b *Broker) Group(overrides map[string]string) (Group, error) {
	configs, err := b.groupConfigs(overrides)
	return configs.Group, err
}

func (b *Broker) groupConfigs(overrides map[string]string) (group groupConfigs, err error) {
	node := b.ConsumerGroups
	group = groupConfigs{Group{node.SessionTimeout.Default, node.HeartbeatInterval.Default, node.AssignmentInterval.Default}, b.ShareGroups.defaults()}
	if len(overrides) == 0 {
		return group, nil
	}
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		if r, known := find(groupTable, name); !known {
			err = unknownName("group config", name, groupTable)
		} else if _, invalid := r.apply(&group, overrides[name]); invalid != nil {
			err = invalid
		}
	}
	confine := func(name string, d *time.Duration, to Bounded) {
		if *d < to.Min || *d > to.Max {
			err = fmt.Errorf("consumer.%[1]s must be between group.consumer.min.%[1]s (%[2]d) and group.consumer.max.%[1]s (%[3]d)",
				name, to.Min.Milliseconds(), to.Max.Milliseconds())
			*d = min(max(*d, to.Min), to.Max)
		}
	}
	confine("session.timeout.ms", &group.SessionTimeout, node.SessionTimeout)
	confine("heartbeat.interval.ms", &group.HeartbeatInterval, node.HeartbeatInterval)
	confine("assignment.interval.ms", &group.AssignmentInterval, node.AssignmentInterval)
	if err == nil && group.HeartbeatInterval >= group.SessionTimeout {
		err = fmt.Errorf("consumer.heartbeat.interval.ms must be less than consumer.session.timeout.ms (%d)", group.SessionTimeout.Milliseconds())
	}
	if err = cmp.Or(err, b.settleShare(&group.share, overrides)); err != nil {
		return group, fmt.Errorf("%w: %w", kerr.InvalidConfig, err)
	}
	return group, nil
}

// DescribeGroup lists the configs of a group with these overrides.
func (b *Broker) DescribeGroup(overrides map[string]string) []Entry {
	entries := make([]Entry, 0, len(groupTable))
	for _, r := range groupTable {
		e := r.entry()
		if _, inherits := find(brokerTable, groupPrefix+r.name); inherits {
			e.Synonyms = b.sources([]synonym{{name: groupPrefix + r.name}})
		} else {
			e.Synonyms = []Synonym{{r.name, &r.initial, kmsg.ConfigSourceDefaultConfig}}
		}
		if text, set := overrides[r.name]; set {
			e.Synonyms = slices.Insert(e.Synonyms, 0, Synonym{r.name, &text, kmsg.ConfigSourceGroupConfig})
		}
		e.Value, e.Source = e.Synonyms[0].Value, e.Synonyms[0].Source
		entries = append(entries, e)
	}
	return entries
}

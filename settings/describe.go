package settings

import (
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Entry is one setting as DescribeConfigs reports it.
type Entry struct {
	Name   string
	Value  *string // nil: unset
	Source kmsg.ConfigSource
	Type   kmsg.ConfigType
	// ReadOnly is true of the broker settings that change only with a restart.
	ReadOnly bool
	Doc      string
	// Synonyms are the places that the value could come from, strongest first.
	Synonyms []Synonym
}

// Synonym is one source of an Entry's value.
type Synonym struct {
	Name   string
	Value  *string
	Source kmsg.ConfigSource
}

// Describe lists the broker's settings. Some defaults depend on the number of
// nodes in the cluster; tools expect a number for them.
func (b *Broker) Describe(nodes int) []Entry {
	factor := int(b.ReplicationFactor(nodes))
	computed := map[string]int{
		"default.replication.factor":       factor,
		"offsets.topic.replication.factor": min(nodes, 3),
		"min.insync.replicas":              factor/2 + 1,
	}
	entries := make([]Entry, 0, len(brokerTable))
	for _, r := range brokerTable {
		e := r.entry()
		e.ReadOnly = !isDynamic(r.name)
		e.Synonyms = b.sources([]synonym{{name: r.name}})
		if text, set := b.given[r.name]; set {
			e.Value, e.Source = &text, e.Synonyms[0].Source
		} else if n, depends := computed[r.name]; depends {
			e.Value = new(strconv.Itoa(n))
		}
		if e.Type == kmsg.ConfigTypePassword {
			e.Value, e.Synonyms = nil, nil
		}
		entries = append(entries, e)
	}
	return entries
}

// DescribeClusterWide lists only what was set at run time for all nodes.
func (b *Broker) DescribeClusterWide() (entries []Entry) {
	for _, r := range brokerTable {
		if text, set := b.clusterWide[r.name]; set {
			e := r.entry()
			e.Value, e.Source = &text, kmsg.ConfigSourceDynamicDefaultBrokerConfig
			e.Synonyms = slices.DeleteFunc(b.sources([]synonym{{name: r.name}}), func(s Synonym) bool {
				return s.Source == kmsg.ConfigSourceDynamicBrokerConfig
			})
			entries = append(entries, e)
		}
	}
	return entries
}

// DescribeTopic lists the configs of a topic with these overrides, which Topic
// has accepted, and this many replicas of each partition.
func (b *Broker) DescribeTopic(overrides map[string]string, replicas int) []Entry {
	entries := make([]Entry, 0, len(topicTable))
	for _, r := range topicTable {
		e := r.entry()
		e.Synonyms = b.sources(synonyms[r.name])
		if text, set := overrides[r.name]; set {
			if canonical, err := r.apply(new(Topic), text); err == nil {
				text = canonical
			}
			e.Value, e.Source = &text, kmsg.ConfigSourceDynamicTopicConfig
			e.Synonyms = slices.Insert(e.Synonyms, 0, Synonym{r.name, e.Value, e.Source})
		} else if text, set := b.topicConfigs[r.name]; set {
			e.Value, e.Source = &text, e.Synonyms[0].Source
		} else if r.name == "min.insync.replicas" {
			e.Value = new(strconv.Itoa(b.topic.RequiredReplicas(replicas)))
		} else if strings.HasPrefix(r.name, "internal.") {
			continue // as in Kafka, listed only when set
		}
		entries = append(entries, e)
	}
	return entries
}

func (r row[T]) entry() Entry {
	e := Entry{Name: r.name, Source: kmsg.ConfigSourceDefaultConfig, Type: r.value.kind, Doc: r.doc}
	if r.hasDefault() {
		e.Value = &r.initial
	}
	if r.value.inert {
		e.Doc = "Has no effect. " + r.doc
	}
	return e
}

func (b *Broker) sources(names []synonym) []Synonym {
	var sources []Synonym
	for _, s := range names {
		add := func(layer map[string]string, source kmsg.ConfigSource) {
			if text, set := layer[s.name]; set {
				sources = append(sources, Synonym{s.name, &text, source})
			}
		}
		add(b.own, kmsg.ConfigSourceDynamicBrokerConfig)
		add(b.clusterWide, kmsg.ConfigSourceDynamicDefaultBrokerConfig)
		add(b.static, kmsg.ConfigSourceStaticBrokerConfig)
	}
	for _, s := range names {
		if r, _ := find(brokerTable, s.name); r.hasDefault() {
			sources = append(sources, Synonym{s.name, &r.initial, kmsg.ConfigSourceDefaultConfig})
		}
	}
	return sources
}

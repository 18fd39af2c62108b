package cluster

import (
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster/clusterpb"
	"splav/settings"
)

// alter judges by the metadata leader's own start-up settings, which the nodes
// of a cluster are expected to share.
func (p *planner) alter(a *clusterpb.Alteration) error {
	resource := Resource{kmsg.ConfigResourceType(a.Kind), string(a.Name)}
	edits := make([]settings.Edit, len(a.Edits))
	for i, edit := range a.Edits {
		edits[i] = settings.Edit{Name: string(edit.Name), Op: kmsg.IncrementalAlterConfigOp(edit.Op), Value: string(edit.Value)}
	}
	edit := func(old map[string]string) (map[string]string, error) {
		if a.Replace {
			old = nil
		}
		return settings.Edited(resource.Kind, old, edits)
	}
	if resource.Kind == kmsg.ConfigResourceTypeTopic {
		return p.alterTopic(resource.Name, edit)
	}
	old := p.image.Configs(resource)
	next, err := edit(old)
	switch {
	case err != nil:
	case resource.Kind == kmsg.ConfigResourceTypeBroker:
		err = p.alterNodes(resource, next)
	default:
		err = p.admitGroup(resource, next)
	}
	if err == nil && !maps.Equal(old, next) {
		p.change.Configs = append(p.change.Configs, encodeConfigs(resource, next))
	}
	return err
}

func (p *planner) alterTopic(name string, edit func(map[string]string) (map[string]string, error)) (err error) {
	if name == "" {
		return fmt.Errorf("%w: the topic name is empty; defaults are broker settings", kerr.InvalidRequest)
	}
	if err := ValidateTopicName(name); err != nil {
		return err
	}
	old := p.image.Topic(name)
	if old == nil {
		return unknownTopic(name)
	}
	topic := *old
	if topic.Configs, err = edit(old.Configs); err != nil {
		return err
	}
	nodes, err := p.nodeSettings()
	if err != nil {
		return err
	}
	for _, node := range nodes {
		config, err := node.Topic(topic.Configs)
		if err != nil {
			return err
		}
		// Tools that replace a topic's configs drop those that they do not know.
		if was, _ := node.Topic(old.Configs); was.Queue && topic.Configs[settings.QueueConfig] == "" {
			return fmt.Errorf("%w: %s is a queue, and without %s retention would remove its unsettled jobs; set that to true or false", kerr.InvalidConfig, name, settings.QueueConfig)
		}
		if topic.Internal && (config.Delete || !config.Compact || topic.Configs["cleanup.policy"] == "") {
			return fmt.Errorf("%w: %s must keep cleanup.policy=compact, or its coordinators would lose their state", kerr.InvalidConfig, name)
		}
	}
	p.touch(old)
	if !maps.Equal(old.Configs, topic.Configs) {
		topic.version = p.nextVersion()
		p.change.Topics = append(p.change.Topics, encodeTopic(&topic))
	}
	return nil
}

// nodeSettings are those of every node, after the alterations planned so far.
func (p *planner) nodeSettings() (_ []*settings.Broker, err error) {
	if p.nodes == nil {
		p.nodes, err = p.settingsWith(AllNodes, p.plannedConfigs(AllNodes))
	}
	return p.nodes, err
}

func (p *planner) plannedConfigs(node Resource) map[string]string {
	if set, planned := p.altered[node]; planned {
		return set
	}
	return p.image.Configs(node)
}

// settingsWith returns each different set of settings that nodes would have.
func (p *planner) settingsWith(altered Resource, set map[string]string) (nodes []*settings.Broker, _ error) {
	configs := func(r Resource) map[string]string {
		if r == altered {
			return set
		}
		return p.plannedConfigs(r)
	}
	layers := []map[string]string{nil}
	for _, node := range p.placer.candidates {
		if own := configs(NodeResource(node.Node)); len(own) > 0 {
			layers = append(layers, own)
		}
	}
	for _, own := range layers {
		node, err := p.placer.settings.With(configs(AllNodes), own)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

func (p *planner) alterNodes(resource Resource, set map[string]string) error {
	nodes, err := p.settingsWith(resource, set)
	if err != nil {
		return err
	}
	for _, topic := range p.image.byID {
		for _, node := range nodes {
			if _, err := node.Topic(topic.Configs); err != nil {
				return fmt.Errorf("%w (with the configs of topic %q)", err, topic.Name)
			}
		}
	}
	p.nodes, p.altered[resource] = nodes, set
	for _, s := range p.image.shards {
		p.touched[uint32(s.ID)] = true
	}
	return nil
}

func (p *planner) admitGroup(group Resource, set map[string]string) error {
	if len(group.Name) > MaxConfiguredGroupIDSize {
		return fmt.Errorf("%w: a group with configs has an id of at most %d bytes", kerr.InvalidRequest, MaxConfiguredGroupIDSize)
	}
	if len(set) > 0 && p.image.Configs(group) == nil && len(p.image.configs)+len(p.change.Configs) >= MaxConfiguredGroups {
		return fmt.Errorf("%w: at most %d groups can have configs; delete those of groups that are gone", kerr.PolicyViolation, MaxConfiguredGroups)
	}
	_, err := p.placer.settings.Group(set)
	return err
}

func encodeConfigs(of Resource, set map[string]string) *clusterpb.Configs {
	return &clusterpb.Configs{Kind: int32(of.Kind), Name: []byte(of.Name), Values: set}
}

func (d *draft) putConfigs(record *clusterpb.Configs) {
	if !d.ownsConfigs {
		shared := d.configs
		d.configs, d.ownsConfigs = make(map[Resource]map[string]string, len(shared)+1), true
		maps.Copy(d.configs, shared)
	}
	resource := Resource{kmsg.ConfigResourceType(record.Kind), string(record.Name)}
	if d.configs[resource] = record.Values; len(record.Values) == 0 {
		delete(d.configs, resource)
	}
}

// alterConfigs has every shard go over all its topics if their defaults may have changed.
func (d *draft) alterConfigs(record *clusterpb.Configs) {
	d.putConfigs(record)
	if kmsg.ConfigResourceType(record.Kind) == kmsg.ConfigResourceTypeBroker {
		d.settingsVersion = d.version
		for i := range d.shards {
			d.shards[i].version = d.version
		}
	}
}

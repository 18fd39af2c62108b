package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster/clusterpb"
	"splav/settings"
)

// Limits on groups with configs of their own, which need not exist and never expire.
const (
	MaxConfiguredGroups      = 50_000
	MaxConfiguredGroupIDSize = 1024
)

// Resource is a topic, a node or a group. A node is named by its id, and all
// nodes together by the empty name.
type Resource struct {
	Kind kmsg.ConfigResourceType
	Name string
}

// AllNodes holds the settings that nodes have unless they have their own.
var AllNodes = Resource{Kind: kmsg.ConfigResourceTypeBroker}

// NodeResource names one node.
func NodeResource(id int32) Resource {
	return Resource{kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(id))}
}

// GroupResource names one group.
func GroupResource(id string) Resource { return Resource{kmsg.ConfigResourceTypeGroupConfig, id} }

// Configs is what is set on a node or a group, without the defaults.
func (i *Image) Configs(of Resource) map[string]string { return i.configs[of] }

// Configured lists the nodes and groups that have something set.
func (i *Image) Configured() []Resource {
	return slices.SortedFunc(maps.Keys(i.configs), func(a, b Resource) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
}

// Settings are this node's, with the changes made at run time.
func (c *Cluster) Settings() *settings.Broker { return c.current.Load() }

// GroupConfig is what is in force for a group now.
func (c *Cluster) GroupConfig(id string) settings.Group {
	group, _ := c.Settings().Group(c.Image().Configs(GroupResource(id))) // usable in any case
	return group
}

// adoptSettings runs before an Image is published, so that whoever sees the
// Image also sees its settings in force.
func (c *Cluster) adoptSettings(next *Image) {
	if last := c.Image(); last.version > 0 && next.settingsVersion == last.settingsVersion {
		next.defaults = last.defaults
		return
	}
	current, err := c.settings.With(next.Configs(AllNodes), next.Configs(NodeResource(c.self.ID)))
	if err != nil {
		c.logger.Error("The broker settings made at run time do not fit those that this node started with, so its topics keep their configs", "cause", err)
		next.defaults = nil
		return
	}
	next.defaults = current
	c.current.Store(current)
	c.store.Configure(current)
}

// Alteration changes the configs of one resource, wholly or not at all.
type Alteration struct {
	Resource
	Edits []settings.Edit
	// Replace drops all that is set first.
	Replace bool
}

// AlterConfigs makes one change of the alterations, which must be of different
// resources. It returns a result for each once they are in force on every reachable node.
func (c *Cluster) AlterConfigs(ctx context.Context, alterations []Alteration, validateOnly bool) []error {
	errs := make([]error, len(alterations))
	request := &clusterpb.Request{ValidateOnly: validateOnly}
	var asked []int
	for i, a := range alterations {
		if errs[i] = c.CheckResource(a.Resource); errs[i] != nil {
			continue
		}
		encoded := &clusterpb.Alteration{Kind: int32(a.Kind), Name: []byte(a.Name), Replace: a.Replace}
		for _, edit := range a.Edits {
			encoded.Edits = append(encoded.Edits, &clusterpb.Edit{Name: []byte(edit.Name), Op: int32(edit.Op), Value: []byte(edit.Value)})
		}
		request.Alterations, asked = append(request.Alterations, encoded), append(asked, i)
	}
	if len(asked) == 0 {
		return errs
	}
	reply, err := c.change(ctx, request)
	for at, i := range asked {
		if errs[i] = err; err == nil {
			errs[i] = errorOf(reply.Outcomes[at])
		}
	}
	return errs
}

// CheckResource refuses what has no configs here. As in Kafka, a node speaks only for itself.
func (c *Cluster) CheckResource(r Resource) error {
	switch r.Kind {
	case kmsg.ConfigResourceTypeTopic:
		return nil
	case kmsg.ConfigResourceTypeBroker:
		if r != AllNodes && r != NodeResource(c.self.ID) {
			return fmt.Errorf("%w: this is broker %d, and cannot answer for broker %.100q", kerr.InvalidRequest, c.self.ID, r.Name)
		}
		return nil
	case kmsg.ConfigResourceTypeGroupConfig:
		if r.Name == "" {
			return fmt.Errorf("%w: the group id is empty", kerr.InvalidRequest)
		}
		return nil
	}
	return fmt.Errorf("%w: topics, brokers and groups have configs, and resource type %d has none", kerr.InvalidRequest, r.Kind)
}

package share

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
)

// Adopt notes topics that the group is about to have state in, so that the
// state can be listed, and deleted with the group. With an error nothing has changed.
func (g *Group) Adopt(step *coordinator.Step, topics []Topic) error {
	added := 0
	for _, topic := range topics {
		if _, known := g.topics[topic.ID]; !known {
			added++
		}
	}
	if added == 0 {
		return nil
	}
	if len(g.liveTopics())+added > MaxTopics {
		return fmt.Errorf("%w: a share group may have offsets in at most %d topics", kerr.InvalidRequest, MaxTopics)
	}
	maps.DeleteFunc(g.topics, func(id [16]byte, _ Topic) bool { return g.config.Deleted(id) })
	for _, topic := range topics {
		g.topics[topic.ID] = topic
	}
	if g.epoch == firstEpoch {
		g.storeEpoch(step) // the group may be new
	}
	g.storeTopics(step)
	return nil
}

// Disown forgets topics whose state has been deleted, unless a member has been assigned them since.
func (g *Group) Disown(step *coordinator.Step, topics []Topic) {
	if !g.Idle() {
		return
	}
	for _, topic := range topics {
		delete(g.topics, topic.ID)
	}
	g.storeTopics(step)
}

// Orphaned tells whether the group was a queue's, and has outlived both it and its members.
func (g *Group) Orphaned() bool {
	for id, topic := range g.topics {
		if topic.Name != g.id || !g.config.Deleted(id) {
			return false
		}
	}
	return g.Idle() && len(g.topics) > 0
}

func (g *Group) liveTopics() []Topic {
	var topics []Topic
	for id, topic := range g.topics {
		if !g.config.Deleted(id) {
			topics = append(topics, topic)
		}
	}
	slices.SortFunc(topics, func(a, b Topic) int { return strings.Compare(a.Name, b.Name) })
	return topics
}

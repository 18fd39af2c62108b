package classic

import (
	"bytes"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/coordinator"
	"splav/group/rebalance"
)

// A group's record is Kafka's GroupMetadataKey and GroupMetadataValue.
const (
	// KeyVersion tells a classic group's record from others in the topic.
	KeyVersion         = 2
	valueVersion       = 3
	newestValueVersion = 4
)

// Key is the key of a group's record.
func Key(id string) []byte {
	key := kmsg.GroupMetadataKey{Version: KeyVersion, Group: id}
	return key.AppendTo(nil)
}

func (g *Group) store(step *coordinator.Step) {
	value := kmsg.GroupMetadataValue{
		Version:               valueVersion,
		ProtocolType:          g.protocolType,
		Generation:            g.generation,
		CurrentStateTimestamp: g.since.UnixMilli(),
		Members:               make([]kmsg.GroupMetadataValueMember, 0, len(g.members)),
	}
	if g.state == Stable {
		value.Protocol, value.Leader = &g.protocol, &g.leader.id
	}
	for _, m := range g.bySeniority() {
		value.Members = append(value.Members, kmsg.GroupMetadataValueMember{
			MemberID:               m.id,
			InstanceID:             m.instanceID,
			ClientID:               m.clientID,
			ClientHost:             m.clientHost,
			RebalanceTimeoutMillis: int32(m.rebalanceTimeout.Milliseconds()),
			SessionTimeoutMillis:   int32(m.sessionTimeout.Milliseconds()),
			Subscription:           m.metadata(g.protocol),
			Assignment:             m.assignment,
		})
	}
	step.Write(Key(g.id), value.AppendTo(nil))
}

// Restore rebuilds a group from its record's value. Call Resume before using it.
func Restore(id string, config *Config, data []byte) (*Group, error) {
	var value kmsg.GroupMetadataValue
	if err := value.ReadFrom(data); err != nil {
		return nil, err
	}
	if value.Version < 0 || value.Version > newestValueVersion {
		return nil, fmt.Errorf("its version %d is unknown to this release", value.Version)
	}
	g := New(id, config)
	g.protocolType, g.generation = value.ProtocolType, value.Generation
	if value.CurrentStateTimestamp > 0 {
		g.since = time.UnixMilli(value.CurrentStateTimestamp)
	}
	if len(value.Members) == 0 {
		return g, nil
	}
	if value.Protocol == nil || value.Leader == nil {
		return nil, fmt.Errorf("it has %d members but no protocol or leader", len(value.Members))
	}
	g.state, g.protocol = Stable, *value.Protocol
	for _, stored := range value.Members {
		if g.members[stored.MemberID] != nil || stored.InstanceID != nil && g.instances[*stored.InstanceID] != nil {
			return nil, fmt.Errorf("it lists member %q twice", stored.MemberID)
		}
		g.add(&member{
			id:         stored.MemberID,
			instanceID: stored.InstanceID,
			assignment: bytes.Clone(stored.Assignment),
			profile: profile{
				clientID:         stored.ClientID,
				clientHost:       stored.ClientHost,
				sessionTimeout:   time.Duration(stored.SessionTimeoutMillis) * time.Millisecond,
				rebalanceTimeout: time.Duration(stored.RebalanceTimeoutMillis) * time.Millisecond,
				protocols:        []Protocol{{g.protocol, bytes.Clone(stored.Subscription)}},
			},
		})
	}
	if g.leader = g.members[*value.Leader]; g.leader == nil {
		return nil, fmt.Errorf("its leader %q is not a member", *value.Leader)
	}
	return g, nil
}

// Resume gives each restored member a whole session to find the new coordinator.
func (g *Group) Resume(step *coordinator.Step) {
	g.readSubscriptions()
	for _, m := range g.members {
		g.keepAlive(step.Now, m)
	}
	if len(g.members) > g.config.MaxSize {
		step.Note(slog.LevelWarn, "a group is above group.max.size", slog.String("group", g.id), slog.Int("members", len(g.members)))
		g.rebalance(step, rebalance.Event{Cause: rebalance.Other, Reason: "the group has more members than group.max.size"})
	}
}

package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"splav/cluster"
	"splav/group"
	"splav/group/share"
)

// A share group is in two places: its members are with its coordinator, and its
// progress is with each partition. This file joins the two. It also shows a queue
// as a share group, although the coordinator hears of it only when a member joins.

// maxLeaderCalls is how many partitions one request asks about at once.
const maxLeaderCalls = 32

func (b *Broker) isQueue(name string) bool {
	_, err := b.queues.Describe(name)
	return err == nil
}

func (b *Broker) describeShares(ctx context.Context, ids []string) ([]share.Description, []error) {
	descriptions, errs := b.groups.DescribeShares(ctx, ids)
	for i, id := range ids {
		topic := b.cluster.Image().Topic(id)
		if topic == nil || !b.isQueue(id) {
			continue
		}
		if errors.Is(errs[i], kerr.GroupIDNotFound) {
			descriptions[i].State, errs[i] = share.Empty, nil
		}
		if !slices.ContainsFunc(descriptions[i].Topics, func(known share.Topic) bool { return known.ID == topic.ID }) {
			descriptions[i].Topics = append(descriptions[i].Topics, share.Topic{ID: topic.ID, Name: id})
		}
	}
	return descriptions, errs
}

func (b *Broker) describeShare(ctx context.Context, id string) (share.Description, error) {
	descriptions, errs := b.describeShares(ctx, []string{id})
	return descriptions[0], errs[0]
}

// withQueues adds the queues that this node would coordinate to its groups, which are sorted.
func (b *Broker) withQueues(listings []group.Listing) []group.Listing {
	offsets, known := b.cluster.Image().Topic(cluster.OffsetsTopic), len(listings)
	for _, info := range b.queues.List() {
		responsible := b.cluster.Controller()
		if offsets != nil {
			node, err := b.coordinatorNode(offsets, info.Name)
			if err != nil {
				continue
			}
			responsible = node.ID
		}
		_, listed := slices.BinarySearchFunc(listings[:known], info.Name, func(l group.Listing, id string) int { return cmp.Compare(l.ID, id) })
		if responsible == b.cluster.Self() && !listed {
			listings = append(listings, group.Listing{ID: info.Name, Type: "share", ProtocolType: share.ProtocolType, State: string(share.Empty)})
		}
	}
	return listings
}

// deleteGroupsWithProgress deletes a share group's progress before the group,
// so that a failure leaves the group there to be deleted again.
func (b *Broker) deleteGroupsWithProgress(ctx context.Context, ids []string, answer func(id string, err error)) {
	ctx, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()
	descriptions, errs := b.describeShares(ctx, ids)
	var cleared []string
	for i, id := range ids {
		err := errs[i]
		if errors.Is(err, kerr.GroupIDNotFound) || errors.Is(err, kerr.InvalidGroupID) {
			err = nil // of another kind, or of none
		} else if err == nil && descriptions[i].State != share.Empty {
			err = fmt.Errorf("%w: group %q has members", kerr.NonEmptyGroup, id)
		} else if err == nil && b.isQueue(id) {
			err = errQueueNeedsGroup(id)
		}
		for _, known := range descriptions[i].Topics {
			if topic := b.cluster.Image().TopicByID(known.ID); topic != nil && err == nil {
				err = b.deleteProgress(ctx, id, topic)
			}
		}
		if err != nil {
			answer(id, err)
		} else {
			cleared = append(cleared, id)
		}
	}
	for i, err := range b.groups.Delete(ctx, cleared) {
		answer(cleared[i], err)
	}
}

func errQueueNeedsGroup(name string) error {
	return fmt.Errorf("%w: without its offsets, queue %q would run its finished jobs again; reset them, or delete the queue", kerr.PolicyViolation, name)
}

func (b *Broker) deleteProgress(ctx context.Context, id string, topic *cluster.Topic) error {
	var calls errgroup.Group
	calls.SetLimit(maxLeaderCalls)
	for index := range int32(len(topic.Partitions)) {
		calls.Go(func() error { return b.queues.DeleteOffset(ctx, id, topic, index) })
	}
	return calls.Wait()
}

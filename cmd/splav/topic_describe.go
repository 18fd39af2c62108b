package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
)

type listedTopic struct {
	Topic      string `json:"topic"`
	Partitions int    `json:"partitions"`
	Replicas   int    `json:"replicas"`
}

type topicList []listedTopic

func (l topicList) print(p *page) {
	p.row("TOPIC", "PARTITIONS", "REPLICAS")
	for _, t := range l {
		p.row(t.Topic, number(t.Partitions), number(t.Replicas))
	}
}

func newTopicListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List topics", Args: arguments(0, 0),
		Example: "  splav topic list",
	}
	internal := cmd.Flags().Bool("internal", false, "include the cluster's own topics")
	return reporting(cmd, func(ctx context.Context, s *session, _ []string) (report, error) {
		topics, err := s.ListTopicsWithInternal(ctx)
		list := topicList{}
		for _, t := range topics.Sorted() {
			if *internal || !t.IsInternal {
				list = append(list, listedTopic{t.Topic, len(t.Partitions), t.Partitions.NumReplicas()})
			}
		}
		return list, err
	})
}

type describedTopic struct {
	Topic      string               `json:"topic"`
	ID         string               `json:"id"`
	Partitions []describedPartition `json:"partitions"`
	Configs    []describedConfig    `json:"configs"`
}

type describedPartition struct {
	Partition int32   `json:"partition"`
	Leader    *int32  `json:"leader"`
	Replicas  []int32 `json:"replicas"`
	InSync    []int32 `json:"isr"`
	Start     *int64  `json:"start_offset"`
	End       *int64  `json:"end_offset"`
}

type describedConfig struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Source string `json:"source"`
}

func (t describedTopic) print(p *page) {
	p.row("Topic", t.Topic)
	p.row("ID", t.ID)
	p.line("")
	p.row("PARTITION", "LEADER", "REPLICAS", "IN-SYNC", "START", "END")
	for _, d := range t.Partitions {
		p.row(number(d.Partition), cmp.Or(optional(d.Leader), "none"), numbers(d.Replicas), numbers(d.InSync), optional(d.Start), optional(d.End))
	}
	p.line("")
	p.row("CONFIG", "VALUE", "SOURCE")
	for _, c := range t.Configs {
		p.row(c.Name, c.Value, c.Source)
	}
}

// mainConfigs decide what is kept, so they are shown even at their defaults.
var mainConfigs = []string{"cleanup.policy", "min.insync.replicas", "retention.bytes", "retention.ms"}

func newTopicDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "describe NAME", Short: "Show a topic's partitions, leaders, offsets and configs", Args: arguments(1, 1),
		Example:           "  splav topic describe orders",
		ValidArgsFunction: completeNames(topicNames),
	}
	all := cmd.Flags().Bool("all-configs", false, "show every config, not only the main and the changed ones")
	return reporting(cmd, func(ctx context.Context, s *session, args []string) (report, error) {
		topic, err := s.Topic(ctx, args[0])
		if err != nil {
			return nil, err
		}
		configs, err := s.topicConfigs(ctx, topic.Topic)
		if err != nil && !errors.Is(err, kerr.TopicAuthorizationFailed) { // the rest needs only Describe
			return nil, err
		}
		described := describedTopic{Topic: topic.Topic, ID: base64.RawURLEncoding.EncodeToString(topic.ID[:])}
		e := s.AvailableExtent(ctx, topic.Topic)
		for _, d := range topic.Partitions.Sorted() {
			described.Partitions = append(described.Partitions, describedPartition{
				d.Partition, known(d.Leader), d.Replicas, append([]int32{}, d.ISR...), e.Start.At(d.Partition), e.End.At(d.Partition),
			})
		}
		for _, c := range configs {
			source := sourceName(c.Source)
			if *all || source != "default" || slices.Contains(mainConfigs, c.Key) {
				described.Configs = append(described.Configs, describedConfig{c.Key, c.MaybeValue(), source})
			}
		}
		slices.SortFunc(described.Configs, func(a, b describedConfig) int { return cmp.Compare(a.Name, b.Name) })
		return described, nil
	})
}

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"splav/admin"
	"splav/settings"
)

func newTopicCommand() *cobra.Command {
	return newParentCommand("topic", "Create, inspect and delete topics",
		newTopicCreateCommand(), newTopicListCommand(), newTopicDescribeCommand(),
		newTopicAlterCommand(), newTopicAddPartitionsCommand(), newTopicTrimCommand(), newTopicDeleteCommand())
}

func topicNames(ctx context.Context, s *session) ([]string, error) {
	topics, err := s.ListTopics(ctx)
	return topics.Names(), err
}

type createdTopic struct {
	Topic      string `json:"topic"`
	Partitions int32  `json:"partitions"`
	Replicas   int16  `json:"replicas"`
	asked      int16
}

func (t createdTopic) print(p *page) {
	p.line(fmt.Sprintf("Created topic %s with %s and %s of each.", t.Topic, count(t.Partitions, "partition"), count(t.Replicas, "replica")))
	if t.asked > 0 && t.asked != t.Replicas {
		p.line(fmt.Sprintf("You asked for %d, but a majority of %d replicas survives no failure.", t.asked, t.asked))
	}
}

func newTopicCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Create a topic", Args: arguments(1, 1),
		Example: `  splav topic create orders --partitions 4
  splav topic create prices --set cleanup.policy=compact`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	partitions := cmd.Flags().Int32P("partitions", "p", -1, "how many partitions; -1 is the cluster's default")
	replicas := cmd.Flags().Int16P("replicas", "r", -1, "copies of each partition; -1 is the cluster's default")
	assignments := cmd.Flags().StringArray("set", nil, "a topic config, as `name=value`; repeatable")
	setVariable(cmd, "set", "SPLAV_TOPIC_SET") // SPLAV_SET holds broker settings
	return reporting(cmd, func(ctx context.Context, s *session, args []string) (report, error) {
		values, err := parseAssignments(*assignments)
		if err != nil {
			return nil, err
		}
		configs := make(map[string]*string, len(values))
		for name, value := range values {
			configs[name] = &value
		}
		created, err := s.CreateTopic(ctx, *partitions, *replicas, configs, args[0])
		if err != nil {
			return nil, admin.Refusal(err, created.ErrMessage)
		}
		return createdTopic{args[0], created.NumPartitions, created.ReplicationFactor, *replicas}, nil
	})
}

type addedPartitions struct {
	Topic    string `json:"topic"`
	From     int    `json:"from"`
	To       int    `json:"to"`
	Warning  string `json:"warning"`
	Executed bool   `json:"executed"`
}

func (a addedPartitions) print(p *page) {
	verb := "would go"
	if a.Executed {
		verb = "went"
	}
	p.line(fmt.Sprintf("Topic %s %s from %d to %d partitions.", a.Topic, verb, a.From, a.To))
	p.line(a.Warning)
	if !a.Executed {
		p.line(executeHint)
	}
}

func newTopicAddPartitionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add-partitions NAME --total N", Short: "Give a topic more partitions", Args: arguments(1, 1),
		Long: `Give a topic more partitions. This cannot be undone, and keys will move: producers
choose a key's partition from the number of partitions.`,
		Example:           "  splav topic add-partitions orders --total 8 --execute",
		ValidArgsFunction: completeNames(topicNames),
	}
	total := cmd.Flags().Int32("total", 0, "how many partitions the topic has afterwards")
	execute := addExecuteFlag(cmd)
	return reporting(cmd, func(ctx context.Context, s *session, args []string) (report, error) {
		topic, err := s.Topic(ctx, args[0])
		if err != nil {
			return nil, err
		}
		if int(*total) <= len(topic.Partitions) {
			return nil, fmt.Errorf("topic %q has %s; give a greater --total", topic.Topic, count(len(topic.Partitions), "partition"))
		}
		update := s.ValidateUpdatePartitions
		if *execute {
			update = s.UpdatePartitions
		}
		replies, err := update(ctx, int(*total), topic.Topic)
		if err != nil {
			return nil, err
		}
		if reply, err := replies.On(topic.Topic, nil); err != nil || reply.Err != nil {
			return nil, errors.Join(err, admin.Refusal(reply.Err, reply.ErrMessage))
		}
		const warning = "Keys will move: a key's new records may go to another partition than its old ones, and be read before them."
		return addedPartitions{topic.Topic, len(topic.Partitions), int(*total), warning, *execute}, nil
	})
}

type deletedTopic struct {
	Topic      string `json:"topic"`
	Partitions int    `json:"partitions"`
	Records    *int64 `json:"records"` // nil if a partition is offline
	Queue      bool   `json:"queue"`
	Executed   bool   `json:"executed"`
}

func (d deletedTopic) print(p *page) {
	records := "an unknown number of records"
	if d.Records != nil {
		records = count(*d.Records, "record")
	}
	if d.Queue {
		p.line("This is a queue's topic. Unlike `splav queue delete`, deleting it leaves the queue's dead letters behind.")
	}
	what := fmt.Sprintf("topic %s, with %s in %s.", d.Topic, records, count(d.Partitions, "partition"))
	p.deletion(what, d.Executed)
}

func newTopicDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete NAME", Short: "Delete a topic and its records", Args: arguments(1, 1),
		Example:           "  splav topic delete orders --execute",
		ValidArgsFunction: completeNames(topicNames),
	}
	execute := addExecuteFlag(cmd)
	return reporting(cmd, func(ctx context.Context, s *session, args []string) (report, error) {
		topic, err := s.Topic(ctx, args[0])
		if err != nil {
			return nil, err
		}
		plan := deletedTopic{Topic: topic.Topic, Partitions: len(topic.Partitions), Executed: *execute}
		configs, _ := s.topicConfigs(ctx, topic.Topic) // whoever may delete it need not be allowed to see them
		plan.Queue = slices.ContainsFunc(configs, func(c kadm.Config) bool { return c.Key == settings.QueueConfig && c.MaybeValue() == "true" })
		if e := s.AvailableExtent(ctx, topic.Topic); len(e.End) == len(topic.Partitions) {
			plan.Records = new(e.Records())
		}
		if *execute {
			if deleted, err := s.DeleteTopic(ctx, topic.Topic); err != nil {
				return nil, admin.Refusal(err, deleted.ErrMessage)
			}
		}
		return plan, nil
	})
}

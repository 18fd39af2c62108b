package broker

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/protocol"
	"splav/settings"
)

const deadLetterConfigPrefix = "errors.deadletterqueue."

// vetDeadLetters keeps a group's dead letters from being a way to write to one
// topic, or to read another. The group's sources are not all known yet, so it
// also has the alteration record who asked, for the queue to check each one.
func (b *Broker) vetDeadLetters(client protocol.Client, a *cluster.Alteration) error {
	if a.Kind != kmsg.ConfigResourceTypeGroupConfig {
		return nil
	}
	// Dropped and not refused, since tools send back all that they were shown.
	a.Edits = slices.DeleteFunc(a.Edits, func(e settings.Edit) bool { return e.Name == settings.DeadLetterNamerConfig })
	image := b.cluster.Image()
	target, concerned := "", false
	if !a.Replace {
		target = image.Configs(a.Resource)[settings.DeadLetterTopicConfig]
	}
	namer := settings.Edit{Name: settings.DeadLetterNamerConfig, Op: kmsg.IncrementalAlterConfigOpDelete}
	for _, edit := range a.Edits {
		concerned = concerned || strings.HasPrefix(edit.Name, deadLetterConfigPrefix)
		if edit.Name != settings.DeadLetterTopicConfig {
			continue
		}
		if target = strings.TrimSpace(edit.Value); edit.Op == kmsg.IncrementalAlterConfigOpDelete || target == "" {
			a.Edits = append(a.Edits, namer)
			return nil
		}
	}
	if !concerned || target == "" {
		return nil
	}
	if b.authorizer.Enforced() {
		namer.Op, namer.Value = kmsg.IncrementalAlterConfigOpSet, callerOf(client).Namer()
	}
	a.Edits = append(a.Edits, namer)
	if err := b.authorize(client, topicWrite, target); err != nil || image.Topic(a.Name) == nil {
		return err
	}
	return b.authorize(client, topicRead, a.Name)
}

package access

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

func (s *server) tryDeadLetters(t *testing.T) {
	if target.IsKafka() {
		t.Skip("these checks are splav's own")
	}
	const (
		topicConfig = "errors.deadletterqueue.topic.name"
		copyConfig  = "errors.deadletterqueue.copy.record.enable"
		namerConfig = "splav.deadletter.named.by"
	)
	root, user := s.as(t, admin), s.as(t, allowed)
	source := root.newSubject()
	letters := "dlq." + source.name
	set := func(name, value string) *kmsg.IncrementalAlterConfigsRequest {
		return setConfig(kmsg.ConfigResourceTypeGroupConfig, source.name, name, value)
	}
	wantNamer := func(what, want string) {
		t.Helper()
		got := call(root, &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: source.name, ConfigNames: []string{namerConfig}},
		}}).Resources[0].Configs[0].Value
		if got == nil {
			got = new("")
		}
		if *got != want {
			t.Errorf("%s: named by %q, want %q", what, *got, want)
		}
	}

	root.allow(source.name, need{alterConfigs, group}, need{read, topic})
	wantError(t, "without Write on the letters", user.send(set(topicConfig, letters)), kerr.TopicAuthorizationFailed)
	root.must(set(topicConfig, letters))
	wantError(t, "copying into the admin's topic", user.send(set(copyConfig, "true")), kerr.TopicAuthorizationFailed)
	wantError(t, "another config", user.send(set("share.delivery.count.limit", "3")), nil)
	wantNamer("after refusals", "127.0.0.1 User:admin")

	root.allow(source.name, need{alterConfigs, group})
	root.grant(acl(allowed, need{write, topic}, letters))
	wantError(t, "without Read on the source", user.send(set(topicConfig, letters)), kerr.TopicAuthorizationFailed)
	root.grant(acl(allowed, need{read, topic}, source.name))
	wantError(t, "with both", user.send(set(topicConfig, letters)), nil)
	user.must(set(namerConfig, "127.0.0.1 User:admin"))
	wantNamer("after a client set it", "127.0.0.1 User:allowed")
	user.must(set(topicConfig, ""))
	wantNamer("with no topic", "")
}

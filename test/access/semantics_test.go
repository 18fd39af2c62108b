package access

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

func (s *server) tryPatterns(t *testing.T) {
	root, user := s.as(t, admin), s.as(t, allowed)
	subject := root.newSubject()
	type edit = func(*kmsg.CreateACLsRequestCreation)
	type creation = kmsg.CreateACLsRequestCreation
	var (
		same     = func(*creation) {}
		deny     = func(a *creation) { a.PermissionType = kmsg.ACLPermissionTypeDeny }
		wildcard = func(a *creation) { a.ResourceName = "*" }
		shorter  = func(a *creation) { a.ResourceName = a.ResourceName[:5] }
		prefixed = func(a *creation) { a.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed }
	)
	from := func(host string) edit { return func(a *creation) { a.Host = host } }
	to := func(operation kmsg.ACLOperation) edit { return func(a *creation) { a.Operation = operation } }
	for name, test := range map[string]struct {
		acls    [][]edit // each starts from Describe on the topic
		allowed bool
	}{
		"a prefix":                      {[][]edit{{prefixed, shorter}}, true},
		"the whole name as a prefix":    {[][]edit{{prefixed}}, true},
		"a prefix as a literal":         {[][]edit{{shorter}}, false},
		"the wildcard":                  {[][]edit{{wildcard}}, true},
		"the wildcard as a prefix":      {[][]edit{{wildcard, prefixed}}, false},
		"this host":                     {[][]edit{{from("127.0.0.1")}}, true},
		"this host's range":             {[][]edit{{from("127.0.0.0/8")}}, true},
		"another host":                  {[][]edit{{from("192.0.2.1")}}, false},
		"a wider denial":                {[][]edit{{same}, {deny, wildcard}}, false},
		"a denial of all":               {[][]edit{{same}, {deny, to(all)}}, false},
		"a denial to another host":      {[][]edit{{same}, {deny, from("192.0.2.1")}}, true},
		"Write, which implies it":       {[][]edit{{to(write)}}, true},
		"Create, which does not":        {[][]edit{{to(create)}}, false},
		"AlterConfigs, which does not":  {[][]edit{{to(alterConfigs)}}, false},
		"a denial, which implies none":  {[][]edit{{same}, {deny, to(read)}}, true},
		"a denial of what was implied":  {[][]edit{{to(read)}, {deny}}, false},
		"a denied Read that is allowed": {[][]edit{{to(read)}, {deny, to(read)}}, true},
	} {
		root.allow(subject.name)
		for _, edits := range test.acls {
			a := acl(allowed, need{describe, topic}, subject.name)
			for _, edit := range edits {
				edit(&a)
			}
			root.grant(a)
		}
		want := kerr.TopicAuthorizationFailed
		if test.allowed {
			want = nil
		}
		wantError(t, name, user.send(at(12, metadata(subject))), want)
	}
	root.grant(acl("*", need{describe, topic}, subject.name))
	wantError(t, "everyone", s.as(t, anonymous).send(at(12, metadata(subject))), nil)
}

func (s *server) tryCreation(t *testing.T) {
	root, user, missing := s.as(t, admin), s.as(t, allowed), subject{name: target.UniqueName(t)}
	request := at(12, metadata(missing))
	root.allow(missing.name, need{write, topic})
	wantError(t, "only looking", user.send(request), kerr.UnknownTopicOrPartition)
	request.AllowAutoTopicCreation = true
	wantError(t, "without Create", user.send(request), kerr.TopicAuthorizationFailed)
	wantError(t, "afterwards", root.send(at(12, metadata(missing))), kerr.UnknownTopicOrPartition)
	root.allow(missing.name, need{write, topic}, need{create, topic})
	user.must(request)

	root.allow("", need{create, cluster})
	created := call(user, at(7, createTopics(subject{name: target.UniqueName(t)}))).Topics[0]
	if created.ErrorCode != 0 || len(created.Configs) > 0 || created.ConfigErrorCode != kerr.TopicAuthorizationFailed.Code {
		t.Errorf("with Create on the cluster, and no DescribeConfigs: %+v", created)
	}
}

func (s *server) tryPartialRequests(t *testing.T) {
	root, user := s.as(t, admin), s.as(t, allowed)
	own, other := root.newSubject(), root.newSubject()
	root.allow(own.name, need{write, topic}, need{describe, group})

	request := at(9, produce(other))
	request.Topics = append(request.Topics, produce(own).Topics...)
	for _, answer := range call(user, request).Topics {
		if refused := answer.Partitions[0].ErrorCode != 0; refused != (answer.Topic == other.name) {
			t.Errorf("producing to %s: %+v", answer.Topic, answer)
		}
	}
	for subject, want := range map[subject]int64{own: 1, other: 0} {
		if end := call(root, at(4, listOffsets(subject))).Topics[0].Partitions[0].Offset; end != want {
			t.Errorf("%s ends at %d, want %d", subject.name, end, want)
		}
	}

	both := at(8, commit(own))
	both.Topics = append(both.Topics, commit(other).Topics...)
	root.must(both)
	if listed := user.must(&kmsg.OffsetFetchRequest{Version: 7, Group: own.name}); !mentions(listed, own) || mentions(listed, other) {
		t.Errorf("all of a group's offsets: %+v", listed)
	}

	root.allow(own.name, need{describe, transaction}, need{describe, topic})
	producer := root.must(at(4, initTransactions(own))).(*kmsg.InitProducerIDResponse)
	root.must(&kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: own.name, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: own.name, Partitions: first}, {Topic: other.name, Partitions: first}},
	})
	state := call(user, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{own.name}}).TransactionStates[0]
	if len(state.Topics) != 1 || state.Topics[0].Topic != own.name {
		t.Errorf("a transaction's topics: %+v", state)
	}

	byID := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: other.id}}}
	deletion := &kmsg.DeleteTopicsRequest{Version: 6, TimeoutMillis: 60_000, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: other.id}}}
	for _, request := range []kmsg.Request{byID, deletion, at(13, produce(other))} {
		if response := user.send(request); mentions(response, other) {
			t.Errorf("a refusal gives away the name behind an id: %+v", response)
		}
	}
}

func (s *server) tryAuthorizedOperations(t *testing.T) {
	root, user := s.as(t, admin), s.as(t, allowed)
	subject := root.newSubject()
	withGroup(root, subject)
	want := func(what string, got int32, operations ...kmsg.ACLOperation) {
		t.Helper()
		var bits int32
		for _, operation := range operations {
			bits |= 1 << operation
		}
		if got != bits {
			t.Errorf("%s: got %b, want %b", what, got, bits)
		}
	}
	describeCluster := &kmsg.DescribeClusterRequest{IncludeClusterAuthorizedOperations: true, EndpointType: 1}
	root.allow(subject.name, need{create, cluster})
	want("the cluster, without Describe", call(user, describeCluster).ClusterAuthorizedOperations)

	root.allow(subject.name, need{write, topic}, need{alterConfigs, topic}, need{read, group}, need{alter, cluster})
	want("the cluster", call(user, describeCluster).ClusterAuthorizedOperations, alter, describe)
	request := at(10, metadata(subject))
	request.IncludeTopicAuthorizedOperations = true
	want("the topic", call(user, request).Topics[0].AuthorizedOperations, write, describe, alterConfigs, describeConfigs)
	groups := &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{subject.name}, IncludeAuthorizedOperations: true}
	want("the group", call(user, groups).Groups[0].AuthorizedOperations, read, describe)
}

func (s *server) tryFetchSessions(t *testing.T) {
	root, user := s.as(t, admin), s.as(t, allowed)
	subject := root.newSubject()
	root.allow(subject.name, need{read, topic})
	request := at(12, fetch(subject))
	request.SessionEpoch = 0
	request.SessionID = call(user, request).SessionID
	request.Topics, request.SessionEpoch = nil, 1

	// Kafka lets another user into the session, and refuses its partitions.
	if !target.IsKafka() {
		wantError(t, "another user", s.as(t, stranger).send(request), kerr.FetchSessionIDNotFound)
	}
	wantError(t, "its owner", user.send(request), nil)
	root.allow(subject.name)
	request.SessionEpoch++
	wantError(t, "after the ACL is gone", user.send(request), kerr.TopicAuthorizationFailed)

	root.must(at(9, produce(subject)))
	root.allow(subject.name, need{read, topic})
	request.SessionEpoch++
	if topics := call(user, request).Topics; len(topics) != 1 || len(topics[0].Partitions[0].RecordBatches) == 0 {
		t.Errorf("after it is back: %+v", topics)
	}
}

func (s *server) tryRegularExpressions(t *testing.T) {
	root, user, name := s.as(t, admin), s.as(t, allowed), target.UniqueName(t)
	seen, hidden := root.createTopic(name+"-seen"), root.createTopic(name+"-hidden")
	root.allow(name, need{read, group})
	root.grant(acl(allowed, need{describe, topic}, seen.name))

	request := at(1, joinConsumers(subject{name: name}))
	request.SubscribedTopicNames, request.SubscribedTopicRegex = nil, new(name+".*")
	var assigned [][16]byte
	await := func(s subject) {
		eventually(t, s.name+" is assigned", func() bool {
			reply := user.must(request).(*kmsg.ConsumerGroupHeartbeatResponse)
			if request.MemberEpoch = reply.MemberEpoch; reply.Assignment != nil {
				request.Topics, assigned = []kmsg.ConsumerGroupHeartbeatRequestTopic{}, nil
				for _, topic := range reply.Assignment.Topics {
					assigned = append(assigned, topic.TopicID)
					request.Topics = append(request.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic(topic))
				}
			}
			return slices.Contains(assigned, s.id)
		})
	}
	if await(seen); len(assigned) != 1 {
		t.Errorf("%d topics are assigned, want only the one that the member may see", len(assigned))
	}
	if !target.IsKafka() { // which looks again only every ten minutes
		root.grant(acl(allowed, need{describe, topic}, hidden.name))
		await(hidden)
	}
}

package consumer

import (
	"slices"
	"testing"
)

func TestARegularExpressionNeverAssignsWhatAMemberMayNotSee(t *testing.T) {
	w := newWorld(t, 2)
	type reader struct {
		HeartbeatRequest
		topics []string
	}
	member := func(id string, maySee func(string) bool) *reader {
		return &reader{HeartbeatRequest: HeartbeatRequest{MemberID: id, Regex: new(".*"), Owned: []TopicPartitions{}, RebalanceTimeout: rebalanceTimeout, MaySee: maySee}}
	}
	secret := "salaries"
	clerk, boss := member("clerk", func(topic string) bool { return topic != secret }), member("boss", func(string) bool { return true })
	settle := func() {
		for range 4 {
			for _, r := range []*reader{boss, clerk} {
				w.is(r.Prepare(w.config), nil)
				result, err := w.ConsumerHeartbeat(&w.step, &r.HeartbeatRequest, plenty)
				w.is(err, nil)
				if r.Epoch, r.Regex = result.Epoch, nil; result.Assignment != nil {
					r.Owned, r.topics = result.Assignment, nil
					for _, topic := range result.Assignment {
						r.topics = append(r.topics, w.current.names[topic.ID])
					}
				}
				if slices.Contains(clerk.topics, secret) {
					t.Fatalf("the clerk was given %v", clerk.topics)
				}
			}
		}
	}
	settle()
	w.setTopic("salaries", 8) // the boss's heartbeat runs the assignor before the clerk is heard
	settle()
	w.failOver()
	settle()
	if !slices.Equal(clerk.topics, []string{"orders"}) || len(boss.Owned) != 1 || len(boss.Owned[0].Partitions) != 8 {
		t.Errorf("the clerk has %v, and the boss %v", clerk.topics, boss.Owned)
	}
	secret = ""
	if settle(); !slices.Contains(clerk.topics, "salaries") {
		t.Errorf("once it may see all, the clerk has %v", clerk.topics)
	}
}

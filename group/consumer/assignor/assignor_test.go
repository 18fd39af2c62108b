package assignor

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func drawTopics(t *rapid.T) []Topic {
	topics := make([]Topic, rapid.IntRange(1, 5).Draw(t, "topics"))
	for i := range topics {
		topics[i] = Topic{ID: [16]byte{byte(i + 1)}, Partitions: rapid.Int32Range(1, 12).Draw(t, "partitions")}
	}
	return topics
}

// drawMembers gives them previous targets that overlap, and name what does not exist.
func drawMembers(t *rapid.T, topics []Topic) []Member {
	subscriptions := make([]Subscription, rapid.IntRange(1, 5).Draw(t, "subscriptions"))
	for i := range subscriptions {
		subscriptions[i].Topics = slices.DeleteFunc(slices.Clone(topics), func(Topic) bool { return rapid.Bool().Draw(t, "skip") })
	}
	partition := rapid.Custom(func(t *rapid.T) Partition {
		return Partition{[16]byte{rapid.ByteRange(0, 5).Draw(t, "topic")}, rapid.Int32Range(-1, 12).Draw(t, "index")}
	})
	members := make([]Member, rapid.IntRange(1, 9).Draw(t, "members"))
	for i := range members {
		members[i] = Member{&subscriptions[rapid.IntRange(0, len(subscriptions)-1).Draw(t, "subscription")], rapid.SliceOf(partition).Draw(t, "previous")}
	}
	return members
}

func subscribes(m Member, p Partition) bool {
	return slices.ContainsFunc(m.Subscription.Topics, func(t Topic) bool { return t.ID == p.Topic && 0 <= p.Index && p.Index < t.Partitions })
}

func checkComplete(t *rapid.T, members []Member, targets [][]Partition) {
	owners := map[Partition]int{}
	for m, target := range targets {
		for _, p := range target {
			if owners[p]++; !subscribes(members[m], p) || !slices.IsSortedFunc(target, Compare) {
				t.Fatalf("member %d got %v", m, target)
			}
		}
	}
	for _, m := range members {
		for _, topic := range m.Subscription.Topics {
			for index := range topic.Partitions {
				if p := (Partition{topic.ID, index}); owners[p] != 1 {
					t.Fatalf("%v has %d owners", p, owners[p])
				}
			}
		}
	}
}

// adopt makes the targets the previous ones, and counts the partitions that left a member.
func adopt(members []Member, targets [][]Partition) (moved int) {
	for m := range members {
		for _, p := range members[m].Previous {
			if !slices.Contains(targets[m], p) {
				moved++
			}
		}
		members[m].Previous = targets[m]
	}
	return moved
}

func TestUniformIsCompleteBalancedAndAtRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := drawMembers(t, drawTopics(t))
		targets := Uniform(members)
		checkComplete(t, members, targets)
		for heavy, target := range targets {
			for light := range members {
				if len(target) > len(targets[light])+1 && slices.ContainsFunc(target, func(p Partition) bool { return subscribes(members[light], p) }) {
					t.Fatalf("member %d could relieve member %d in %v", light, heavy, targets)
				}
			}
		}
		adopt(members, targets)
		if moved := adopt(members, Uniform(members)); moved > 0 {
			t.Fatalf("%d partitions moved though nothing changed", moved)
		}
	})
}

func TestUniformMovesNoMoreThanItMust(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := &Subscription{drawTopics(t)}
		members := []Member{{Subscription: all}}
		adopt(members, Uniform(members))
		total := len(members[0].Previous)
		for _, joins := range rapid.SliceOf(rapid.Bool()).Draw(t, "joins") {
			want := 0
			if at := rapid.IntRange(0, len(members)-1).Draw(t, "at"); joins {
				members = slices.Insert(members, at, Member{Subscription: all})
				want = total / len(members)
			} else if len(members) > 1 {
				members = slices.Delete(members, at, at+1)
			}
			if moved := adopt(members, Uniform(members)); moved != want {
				t.Fatalf("%d partitions left members that stayed, want %d", moved, want)
			}
		}
	})
}

func TestUniformGivesANewcomerSomeOfEachTopic(t *testing.T) {
	all := &Subscription{[]Topic{{ID: [16]byte{1}, Partitions: 2}, {ID: [16]byte{2}, Partitions: 2}}}
	members := []Member{{Subscription: all}}
	adopt(members, Uniform(members))
	if got := Uniform(append(members, Member{Subscription: all}))[1]; got[0].Topic == got[1].Topic {
		t.Fatalf("the newcomer got %v", got)
	}
}

func TestRangeGivesEachSubscriberOneEvenRunInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		topics := drawTopics(t)
		members := drawMembers(t, topics)
		targets := Range(members)
		checkComplete(t, members, targets)
		for _, topic := range topics {
			var indexes []int32
			var sizes []int
			for m, target := range targets {
				if subscribes(members[m], Partition{Topic: topic.ID}) {
					before := len(indexes)
					for _, p := range target {
						if p.Topic == topic.ID {
							indexes = append(indexes, p.Index)
						}
					}
					sizes = append(sizes, len(indexes)-before)
				}
			}
			slices.Reverse(sizes)
			if !slices.IsSorted(indexes) || !slices.IsSorted(sizes) || len(sizes) > 0 && sizes[len(sizes)-1] > sizes[0]+1 {
				t.Fatalf("topic %d is cut into %v as %v", topic.ID[0], sizes, indexes)
			}
		}
	})
}

// BenchmarkOneJoins has 10 partitions for each member, over 100 topics.
func BenchmarkOneJoins(b *testing.B) {
	for _, name := range []string{"uniform", "range"} {
		for _, size := range []int{1000, 10_000} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				all := &Subscription{}
				for i := range 100 {
					all.Topics = append(all.Topics, Topic{ID: [16]byte{byte(i)}, Partitions: int32(size / 10)})
				}
				members := slices.Repeat([]Member{{Subscription: all}}, size)
				adopt(members[1:], Named(name)(members[1:]))
				for b.Loop() {
					Named(name)(members)
				}
			})
		}
	}
}

package consumer

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"splav/group/consumer/assignor"
)

// subscription is what members ask to read. Members that ask for the same share one.
type subscription struct {
	key     string
	names   []string // sorted
	pattern pattern
	// hidden is the topics, sorted, that the pattern matches and the members may not
	// see. It is not stored: each heartbeat works it out before it assigns anything.
	hidden  []string
	members int
	// resolved is the topics that exist, by id.
	resolved assignor.Subscription
}

// pattern is a regular expression over whole topic names. The zero value matches none.
type pattern struct {
	text         string
	regexp       *regexp.Regexp
	instructions int
}

func compilePattern(text string) (pattern, error) {
	if text == "" {
		return pattern{}, nil
	}
	invalid := func(cause error) (pattern, error) {
		return pattern{}, fmt.Errorf("%w: the subscription %.200q is not a usable RE2 expression: %w", kerr.InvalidRegularExpression, text, cause)
	}
	if len(text) > MaxNameBytes {
		return invalid(fmt.Errorf("it has more than %d bytes", MaxNameBytes))
	}
	text = strings.Clone(text)
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return invalid(err)
	}
	size := instructions(parsed)
	if size > MaxRegexInstructions {
		return invalid(fmt.Errorf("it expands to more than %d steps", MaxRegexInstructions))
	}
	// The text itself may end in an open \Q, which would swallow the anchor.
	whole, err := regexp.Compile(`^(?:` + parsed.String() + `)$`)
	if err != nil {
		return invalid(err)
	}
	return pattern{text, whole, size}, nil
}

// instructions estimates the size of an expression's program without building it.
func instructions(re *syntax.Regexp) int {
	size := 1 + len(re.Rune)
	for _, sub := range re.Sub {
		size += instructions(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size
}

func (p pattern) matches(topic string) bool { return p.regexp != nil && p.regexp.MatchString(topic) }

// subscriptionTo returns the subscription that members already share, or a new
// one, which is not the group's until it is retained.
func (g *Group) subscriptionTo(names []string, p pattern) *subscription {
	return g.subscriptionWithout(names, p, nil)
}

// screen returns the subscription that leaves out just the matches which a member may not see.
func (g *Group) screen(s *subscription, maySee func(topic string) bool) *subscription {
	if maySee == nil || s.pattern.regexp == nil {
		return s
	}
	var hidden []string
	for _, name := range s.hidden {
		if _, exists := g.catalog.byName[name]; exists && !maySee(name) {
			hidden = append(hidden, name)
		}
	}
	for _, topic := range s.resolved.Topics {
		if _, named := slices.BinarySearch(s.names, topic.Name); !named && !maySee(topic.Name) {
			hidden = append(hidden, topic.Name)
		}
	}
	if slices.Sort(hidden); slices.Equal(hidden, s.hidden) {
		return s
	}
	return g.subscriptionWithout(s.names, s.pattern, hidden)
}

func (g *Group) subscriptionWithout(names []string, p pattern, hidden []string) *subscription {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	key := kbin.AppendCompactString(nil, p.text)
	for _, name := range names {
		key = kbin.AppendCompactString(key, name)
	}
	if len(hidden) > 0 {
		digest := sha256.Sum256([]byte(strings.Join(hidden, " ")))
		key = append(kbin.AppendCompactNullableString(key, nil), digest[:]...)
	}
	if shared := g.subscriptions[string(key)]; shared != nil {
		return shared
	}
	for i := range names {
		names[i] = strings.Clone(names[i])
	}
	s := &subscription{key: string(key), names: names, pattern: p, hidden: hidden}
	if g.catalog != nil {
		s.resolve(g.catalog, nil)
	}
	return s
}

// resolve finds the topics. Those that it saw in the previous catalog are not matched again.
func (s *subscription) resolve(catalog, previous *Catalog) {
	var topics []assignor.Topic
	for _, name := range s.names {
		if topic, exists := catalog.byName[name]; exists {
			topics = append(topics, topic)
		}
	}
	if s.pattern.regexp != nil {
		for name, topic := range catalog.byName {
			if _, hidden := slices.BinarySearch(s.hidden, name); hidden {
				continue
			}
			seen := previous != nil && previous.names[topic.ID] != ""
			if seen && s.includes(topic.ID) || !seen && s.pattern.matches(name) {
				topics = append(topics, topic)
			}
		}
	}
	slices.SortFunc(topics, func(a, b assignor.Topic) int { return bytes.Compare(a.ID[:], b.ID[:]) })
	s.resolved.Topics = slices.Compact(topics)
}

func (s *subscription) includes(id [16]byte) bool {
	_, found := slices.BinarySearchFunc(s.resolved.Topics, id, func(t assignor.Topic, id [16]byte) int { return bytes.Compare(t.ID[:], id[:]) })
	return found
}

func (s *subscription) bytes() int {
	return len(s.key) + nameOverheadBytes*(len(s.names)+len(s.hidden)+len(s.resolved.Topics)) + instructionBytes*s.pattern.instructions
}

func (s *subscription) partitions() int {
	total := 0
	for _, topic := range s.resolved.Topics {
		total += int(topic.Partitions)
	}
	return total
}

// interest sums up a group's subscriptions.
type interest struct {
	names      map[string]int // how many subscriptions have each
	topics     map[[16]byte]int
	partitions int
	// hash changes when a topic comes, goes or grows.
	hash  int64
	bytes int
}

// count adds a subscription (+1) or takes it away (-1).
func (in *interest) count(s *subscription, sign int) {
	in.bytes += sign * s.bytes()
	for _, name := range s.names {
		tally(&in.names, name, sign)
	}
	for _, topic := range s.resolved.Topics {
		if tally(&in.topics, topic.ID, sign) {
			hash := fnv.New64a()
			hash.Write(binary.BigEndian.AppendUint32(topic.ID[:], uint32(topic.Partitions)))
			in.hash += int64(sign) * int64(hash.Sum64())
			in.partitions += sign * int(topic.Partitions)
		}
	}
}

// tally changes a count by one, and reports whether the key came or went.
func tally[K comparable](counts *map[K]int, key K, sign int) bool {
	if *counts == nil {
		*counts = map[K]int{}
	}
	count := (*counts)[key] + sign
	if (*counts)[key] = count; count == 0 {
		delete(*counts, key)
	}
	return count == 0 || count == sign
}

func (g *Group) retain(s *subscription) {
	if s.members++; s.members == 1 {
		g.subscriptions[s.key] = s
		g.interest.count(s, +1)
	}
}

func (g *Group) release(s *subscription) {
	if s.members--; s.members == 0 {
		delete(g.subscriptions, s.key)
		g.interest.count(s, -1)
	}
}

// followTopics resolves the subscriptions anew if the cluster's topics have changed.
func (g *Group) followTopics() {
	catalog := g.config.Topics()
	if catalog == g.catalog {
		return
	}
	g.interest = interest{}
	for _, s := range g.subscriptions {
		s.resolve(catalog, g.catalog)
		g.interest.count(s, +1)
	}
	g.catalog = catalog
}

// MayRead tells whether a member subscribes to the topic.
func (g *Group) MayRead(topic string) bool {
	g.followTopics()
	return g.interest.names[topic] > 0 || g.interest.topics[g.catalog.byName[topic].ID] > 0
}

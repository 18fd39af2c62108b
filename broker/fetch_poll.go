package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/partition"
	"splav/protocol"
)

// sourceBytes is about what a source costs, with its entries in maps.
const sourceBytes = 512

// poll is the partitions that a client reads, for one Fetch or for all of a
// session. It works only on the pending ones: those that have changed, failed or
// have records left. The others cost nothing until the watcher names them.
type poll struct {
	broker    *Broker
	client    protocol.Client
	byID      bool
	committed bool
	// checked is the metadata, and so the ACLs, that all sources were last held against.
	checked *cluster.Image

	sources  map[sourceKey]*source
	pending  []*source
	news     []*source // for the next reply; a new source always is
	nextTurn uint64
	bytes    int // of memory

	watcher *partition.Watcher // nil until something has to be waited for
	watched map[*partition.Partition]*source
}

// pollLimits say when a poll is answered, and with how much.
type pollLimits struct {
	minBytes, maxBytes int
	wait               time.Duration
}

func newPoll(b *Broker, client protocol.Client, request *kmsg.FetchRequest) *poll {
	count := 0
	for _, topic := range request.Topics {
		count += len(topic.Partitions)
	}
	return &poll{
		broker: b, client: client, byID: usesTopicIDs(request),
		sources: make(map[sourceKey]*source, count), pending: make([]*source, 0, count),
	}
}

// update takes in what a request asks for.
func (p *poll) update(request *kmsg.FetchRequest) {
	committed, image := request.IsolationLevel == readCommitted, p.broker.cluster.Image()
	if committed != p.committed || image != p.checked && p.broker.authorizer.Enforced() {
		p.committed, p.checked = committed, image
		for _, s := range p.sources {
			p.attend(s)
		}
	}
	for _, topic := range request.Topics {
		for i := range topic.Partitions {
			asked := &topic.Partitions[i]
			key := sourceKey{fetchedTopic{topic.Topic, topic.TopicID}, asked.Partition}
			s := p.sources[key]
			if s == nil {
				s = &source{key: key, turn: p.lastTurn(), told: toldNothing}
				p.sources[key] = s
				p.bytes += sourceBytes + len(key.topic.name)
			}
			s.offset, s.maxBytes, s.leaderEpoch = asked.FetchOffset, asked.PartitionMaxBytes, asked.CurrentLeaderEpoch
			p.attend(s)
		}
	}
}

func (p *poll) forget(topics []kmsg.FetchRequestForgottenTopic) {
	if len(topics) == 0 {
		return
	}
	for _, topic := range topics {
		for _, index := range topic.Partitions {
			if s := p.sources[sourceKey{fetchedTopic{topic.Topic, topic.TopicID}, index}]; s != nil {
				s.pending = false
				p.detach(s)
				delete(p.sources, s.key)
				p.bytes -= sourceBytes + len(s.key.topic.name)
			}
		}
	}
	p.dropSettled()
	p.takeChanges() // or the watcher's list could grow with each partition that comes and goes
}

func (p *poll) lastTurn() uint64 {
	p.nextTurn++
	return p.nextTurn
}

func (p *poll) attend(s *source) {
	if !s.pending {
		s.pending = true
		p.pending = append(p.pending, s)
	}
}

func (p *poll) dropSettled() {
	p.pending = slices.DeleteFunc(p.pending, func(s *source) bool { return !s.pending })
}

// run reads until there is enough, the time is up, or stop is closed.
func (p *poll) run(ctx context.Context, limits pollLimits, stop <-chan struct{}) {
	var proven barriers
	if p.read(ctx, limits, &proven) || limits.wait <= 0 {
		return
	}
	if p.watch() && p.read(ctx, limits, &proven) {
		return
	}
	timeout := time.NewTimer(limits.wait)
	defer timeout.Stop()
	for {
		select {
		case <-p.watcher.Woken():
			if p.read(ctx, limits, &proven) {
				return
			}
		case <-timeout.C:
			return
		case <-stop:
			return
		case <-ctx.Done():
			return
		}
	}
}

// watch begins to watch every source, unless that is done. They must then be read
// again, for what came meanwhile.
func (p *poll) watch() (began bool) {
	if p.watcher != nil {
		return false
	}
	p.watcher, p.watched = partition.NewWatcher(), make(map[*partition.Partition]*source, len(p.sources))
	for _, s := range p.sources {
		if s.partition != nil {
			p.watchSource(s)
		}
		p.attend(s)
	}
	return true
}

func (p *poll) watchSource(s *source) {
	p.watcher.Watch(s.partition)
	p.watched[s.partition] = s
}

func (p *poll) takeChanges() {
	if p.watcher == nil {
		return
	}
	p.watcher.Changed(func(changed *partition.Partition) {
		if s := p.watched[changed]; s != nil {
			p.attend(s)
		}
	})
}

// read replaces what the pending sources hold, and reports whether to answer now.
func (p *poll) read(ctx context.Context, limits pollLimits, proven *barriers) (enough bool) {
	p.takeChanges()
	slices.SortFunc(p.pending, byTurn)
	total := 0
	for _, s := range p.pending {
		// The first batch is sent whatever its size, or a consumer could be stuck behind it.
		p.readSource(ctx, s, min(int(s.maxBytes), limits.maxBytes-total), total == 0, proven)
		if s.records != nil {
			total += s.records.Len()
		}
		enough = enough || s.err != nil || total > 0 && s.hasBacklog(p.committed)
		s.pending = s.records != nil || s.err != nil || s.behind(p.committed)
		if !s.listed && s.hasNews() {
			s.listed, p.news = true, append(p.news, s)
		}
	}
	p.dropSettled()
	return enough || total >= limits.minBytes || len(p.sources) == 0
}

func (p *poll) readSource(ctx context.Context, s *source, maxBytes int, atLeastOne bool, proven *barriers) {
	if s.partition != nil && !p.broker.allows(p.client, topicRead, s.topic.Name) {
		s.discard()
		p.detach(s) // attaching it again gives the refusal
	}
	if s.partition == nil && !p.attach(s) {
		return
	}
	if s.read(p.committed, maxBytes, atLeastOne); errors.Is(s.err, kerr.OffsetOutOfRange) {
		// This error makes a consumer skip or repeat records, so only a proven leader may give it.
		if *proven == nil {
			*proven = barriers{}
		}
		ctx, cancel := context.WithTimeout(ctx, defaultWait)
		defer cancel()
		if s.err = proven.pass(ctx, s.partition); s.err == nil {
			s.read(p.committed, maxBytes, atLeastOne)
		}
	}
	if s.err != nil {
		p.detach(s) // the handle may have failed for good
	}
}

func (p *poll) attach(s *source) (found bool) {
	called := topicName{p.byID, s.key.topic.name, s.key.topic.id}
	if s.topic, s.err = p.broker.permittedTopic(p.client, topicRead, p.broker.cluster.Image(), called); s.err != nil {
		return false
	}
	if s.partition, s.err = p.broker.cluster.Local(s.topic, s.key.index); s.err != nil {
		return false
	}
	if p.watcher != nil {
		p.watchSource(s)
	}
	return true
}

func (p *poll) detach(s *source) {
	if p.watcher != nil && s.partition != nil {
		p.watcher.Unwatch(s.partition)
		delete(p.watched, s.partition)
	}
	s.partition = nil
}

// takeNews returns the sources that the reply covers, in their turns.
func (p *poll) takeNews() []*source {
	news := p.news
	p.news = nil
	slices.SortFunc(news, byTurn)
	return news
}

func byTurn(a, b *source) int { return cmp.Compare(a.turn, b.turn) }

// deliver notes that the client is being told of a source, and gives up its records.
// In an incremental reply, a source that had some goes last, so that none can
// starve the others. After a full one the client's order stands.
func (p *poll) deliver(s *source, incremental bool) protocol.Records {
	records := s.records
	s.records, s.aborted, s.told, s.listed = nil, nil, s.offsets, false
	if s.err != nil {
		s.told = toldNothing
	}
	if records != nil && incremental {
		s.turn = p.lastTurn()
	}
	return records
}

func (p *poll) close() {
	if p.watcher != nil {
		p.watcher.Close()
	}
}

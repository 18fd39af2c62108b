package classic

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"splav/coordinator"
)

// Protocol is an assignor that a member offers, with its subscription.
type Protocol struct {
	Name     string
	Metadata []byte
}

type member struct {
	id         string
	instanceID *string
	seniority  int
	profile
	assignment []byte

	isNew    bool // has not finished its first join
	owesSync bool
	join     *coordinator.Reply[JoinResult]
	sync     *coordinator.Reply[SyncResult]
}

// profile is what a member says of itself at each join.
type profile struct {
	clientID         string
	clientHost       string
	sessionTimeout   time.Duration
	rebalanceTimeout time.Duration
	protocols        []Protocol // most preferred first
}

// profileOf copies from the request, whose memory is the connection's.
func profileOf(request *JoinRequest) profile {
	p := profile{
		clientID:         strings.Clone(request.ClientID),
		clientHost:       strings.Clone(request.ClientHost),
		sessionTimeout:   request.SessionTimeout,
		rebalanceTimeout: request.RebalanceTimeout,
	}
	for _, offered := range request.Protocols {
		if !p.offers(offered.Name) {
			p.protocols = append(p.protocols, Protocol{strings.Clone(offered.Name), bytes.Clone(offered.Metadata)})
		}
	}
	return p
}

func (p *profile) offers(name string) bool {
	return slices.ContainsFunc(p.protocols, func(offered Protocol) bool { return offered.Name == name })
}

func (p *profile) metadata(name string) []byte {
	for _, offered := range p.protocols {
		if offered.Name == name {
			return offered.Metadata
		}
	}
	return nil
}

func (p *profile) sameProtocols(other *profile) bool {
	return slices.EqualFunc(p.protocols, other.protocols, func(a, b Protocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
}

func (m *member) bytes() int {
	total := memberOverheadBytes + len(m.id) + len(m.clientID) + len(m.clientHost)
	if m.instanceID != nil {
		total += len(*m.instanceID)
	}
	for _, offered := range m.protocols {
		total += protocolOverheadBytes + len(offered.Name) + len(offered.Metadata)
	}
	return total
}

// add makes m the group's most junior member.
func (g *Group) add(m *member) {
	if g.members == nil {
		g.members, g.instances, g.support = map[string]*member{}, map[string]*member{}, map[string]int{}
	}
	g.admitted++
	m.seniority = g.admitted
	g.register(m)
}

// register and unregister keep the indexes and totals in step with the members.
func (g *Group) register(m *member) {
	g.members[m.id] = m
	if m.instanceID != nil {
		g.instances[*m.instanceID] = m
	}
	for _, offered := range m.protocols {
		g.support[offered.Name]++
	}
	g.memberBytes += m.bytes()
	g.assignmentBytes += len(m.assignment)
}

func (g *Group) unregister(m *member) {
	delete(g.members, m.id)
	if m.instanceID != nil {
		delete(g.instances, *m.instanceID)
	}
	for _, offered := range m.protocols {
		if g.support[offered.Name]--; g.support[offered.Name] == 0 {
			delete(g.support, offered.Name)
		}
	}
	g.memberBytes -= m.bytes()
	g.assignmentBytes -= len(m.assignment)
}

func (g *Group) update(m *member, id string, p profile) {
	g.unregister(m)
	m.id, m.profile = id, p
	g.register(m)
}

// remove takes m out. The caller starts or continues the rebalance.
func (g *Group) remove(step *coordinator.Step, m *member, answer error) {
	g.dismiss(step, m, answer)
	g.settleSync(m)
	g.unregister(m)
	if g.leader == m {
		g.leader = nil
	}
}

// dismiss ends the session of m's present id, and fails its waiting requests.
func (g *Group) dismiss(step *coordinator.Step, m *member, answer error) {
	g.answerJoin(step, m, JoinResult{Err: answer, MemberID: m.id})
	g.answerSync(step, m, SyncResult{Err: answer})
	g.sessions.Remove(m.id)
}

func pendingBytes(id string) int { return memberOverheadBytes + len(id) }

func (g *Group) addPending(id string, deadline time.Time) {
	if g.pending == nil {
		g.pending = map[string]struct{}{}
	}
	g.pending[id] = struct{}{}
	g.memberBytes += pendingBytes(id)
	g.sessions.Set(id, deadline)
}

// removePending reports whether id was pending.
func (g *Group) removePending(id string) bool {
	if _, pending := g.pending[id]; !pending {
		return false
	}
	delete(g.pending, id)
	g.memberBytes -= pendingBytes(id)
	g.sessions.Remove(id)
	return true
}

package quota

import (
	"hash/maphash"
	"maps"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

const (
	// burst is how much unused quota a client can save up. Kafka's windows come to the same.
	burst = 10 * time.Second
	// maxPause bounds a debt, so that one huge batch is not paid for all day.
	maxPause = 10 * time.Minute
	// maxMeters bounds what clients can cost by making up ids. Past it, new ones share a meter.
	maxMeters = 100_000
)

// account is what the clients that share a meter have in common.
type account struct {
	user, clientID string
	key            kmsg.Key
}

// meters holds, for each account, the time when all that it has sent will be paid for.
type meters struct {
	mu      sync.Mutex
	seed    maphash.Seed
	paidAt  map[uint64]time.Time
	sweptAt time.Time
}

// rate finds a client's quota in Kafka's order: its user before the default user
// before none, and within each, its id before the default id before none.
func (q *Quotas) rate(client protocol.Client, key kmsg.Key) (float64, account) {
	all := q.All()
	if len(all) == 0 {
		return 0, account{}
	}
	name := strings.TrimPrefix(client.Principal, "User:")
	ids := []Name{{Text: client.ID}, {Default: true}, {}}
	if client.ID == "" {
		ids = ids[1:]
	}
	for _, user := range [...]Name{{Text: name}, {Default: true}, {}} {
		for _, id := range ids {
			rate := all[Entity{user, id}].of(key)
			if rate == 0 {
				continue
			}
			shared := account{key: key}
			if user != (Name{}) {
				shared.user = name
			}
			if id != (Name{}) {
				shared.clientID = client.ID
			}
			return rate, shared
		}
	}
	return 0, account{}
}

func (r Rates) of(key kmsg.Key) float64 {
	if key == kmsg.Produce {
		return r.Produce
	}
	return r.Fetch
}

// Charge counts bytes, and returns how long the client must pause to be within its quota.
func (q *Quotas) Charge(client protocol.Client, key kmsg.Key, bytes int) time.Duration {
	rate, shared := q.rate(client, key)
	if rate == 0 {
		return 0
	}
	cost := min(float64(bytes)/rate, (maxPause + burst).Seconds())
	return max(0, q.meters.add(shared, time.Duration(cost*float64(time.Second)), time.Now())-burst)
}

// Allowance keeps a fetch from running up a long pause. A client in debt, which
// has come by another connection, gets a single batch.
func (q *Quotas) Allowance(client protocol.Client) int32 {
	rate, shared := q.rate(client, kmsg.Fetch)
	if rate == 0 {
		return math.MaxInt32
	}
	credit := burst - q.meters.add(shared, 0, time.Now())
	return int32(max(1, min((credit+time.Second).Seconds()*rate, math.MaxInt32)))
}

// add returns how far ahead of now the account has spent.
func (m *meters) add(shared account, cost time.Duration, now time.Time) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.paidAt == nil {
		m.seed, m.paidAt = maphash.MakeSeed(), map[uint64]time.Time{}
	}
	if now.Sub(m.sweptAt) > burst {
		maps.DeleteFunc(m.paidAt, func(_ uint64, paidAt time.Time) bool { return paidAt.Before(now) })
		m.sweptAt = now
	}
	id := maphash.Comparable(m.seed, shared)
	if _, metered := m.paidAt[id]; !metered && len(m.paidAt) >= maxMeters {
		id = uint64(shared.key)
	}
	ahead := min(max(0, m.paidAt[id].Sub(now))+cost, maxPause+burst)
	m.paidAt[id] = now.Add(ahead)
	return ahead
}

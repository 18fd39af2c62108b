// Package quota limits how fast clients produce and fetch. The quotas are a table
// in the metadata; each node meters its own traffic against them, as in Kafka.
package quota

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"google.golang.org/protobuf/proto"

	"splav/auth"
	"splav/cluster"
	"splav/quota/quotapb"
)

// Kafka's names for the rates, in bytes a second, and for the parts of an entity.
const (
	ProduceRate = "producer_byte_rate"
	FetchRate   = "consumer_byte_rate"

	User     = "user"
	ClientID = "client-id"
)

const (
	table        = "quotas"
	maxEntities  = 10_000
	maxNameBytes = 1024
)

// Name is one part of an entity. Its zero value is a part that is absent.
type Name struct {
	Text string
	// Default stands for each name that has no quota of its own.
	Default bool
}

// Entity is whom a quota is for: a user, a client id, or both together.
type Entity struct{ User, ClientID Name }

// Rates are bytes a second. Zero is no quota.
type Rates struct{ Produce, Fetch float64 }

// Quotas are those of the whole cluster, and this node's meters for them.
type Quotas struct {
	tables auth.Tables
	view   cluster.View[map[Entity]Rates]
	meters meters
}

// New reads and writes the quotas in the metadata.
func New(tables auth.Tables) *Quotas {
	q := &Quotas{tables: tables}
	q.view.Build = decode
	return q
}

// All returns a map that must not be changed.
func (q *Quotas) All() map[Entity]Rates { return q.view.Of(q.tables.Table(table)) }

// Change sets some of an entity's rates, by their names. Nil removes one.
type Change struct {
	Entity Entity
	Rates  map[string]*float64
}

// Check returns what Alter would refuse the change for, short of the table being full.
func (c Change) Check() error {
	if c.Entity == (Entity{}) {
		return fmt.Errorf("%w: the entity has neither a user nor a client id", kerr.InvalidRequest)
	}
	for _, name := range []string{c.Entity.User.Text, c.Entity.ClientID.Text} {
		if len(name) > maxNameBytes || !utf8.ValidString(name) {
			return fmt.Errorf("%w: a name is UTF-8 of at most %d bytes", kerr.InvalidRequest, maxNameBytes)
		}
	}
	for key, rate := range c.Rates {
		if key != ProduceRate && key != FetchRate {
			return fmt.Errorf("%w: the quotas are %s and %s, not %.100q", kerr.InvalidRequest, ProduceRate, FetchRate, key)
		}
		if rate != nil && (*rate < 1 || *rate > math.MaxInt64 || *rate != math.Trunc(*rate)) {
			return fmt.Errorf("%w: %s must be a whole number above 0", kerr.InvalidRequest, key)
		}
	}
	return nil
}

// Alter makes changes that have passed Check, all or none, and returns once they
// are in force on every reachable node.
func (q *Quotas) Alter(ctx context.Context, changes []Change) error {
	return q.tables.UpdateTable(ctx, table, func(current *cluster.Table) (records []cluster.Record, _ error) {
		for _, change := range changes {
			rates := q.view.Of(current)[change.Entity]
			for key, field := range map[string]*float64{ProduceRate: &rates.Produce, FetchRate: &rates.Fetch} {
				if rate, changed := change.Rates[key]; changed {
					*field = *cmp.Or(rate, new(0.0))
				}
			}
			record, err := encode(change.Entity, rates)
			if err != nil {
				return nil, err
			}
			records = append(records, record)
		}
		if current.With(records...).Len() > maxEntities {
			return nil, fmt.Errorf("%w: at most %d entities may have quotas", kerr.PolicyViolation, maxEntities)
		}
		return records, nil
	})
}

func encode(entity Entity, rates Rates) (cluster.Record, error) {
	user, client := entity.User, entity.ClientID
	value, err := proto.Marshal(&quotapb.Quota{
		User:        &quotapb.Name{IsDefault: user.Default, Text: user.Text},
		ClientId:    &quotapb.Name{IsDefault: client.Default, Text: client.Text},
		ProduceRate: rates.Produce, FetchRate: rates.Fetch,
	})
	key := fmt.Sprintf("%t %t %d %s%s", user.Default, client.Default, len(user.Text), user.Text, client.Text)
	return cluster.Record{Key: key, Value: value, Delete: rates == Rates{}}, err
}

func decode(stored *cluster.Table) map[Entity]Rates {
	all := make(map[Entity]Rates, stored.Len())
	for _, value := range stored.All() {
		var q quotapb.Quota
		if proto.Unmarshal(value, &q) == nil {
			entity := Entity{Name{q.User.GetText(), q.User.GetIsDefault()}, Name{q.ClientId.GetText(), q.ClientId.GetIsDefault()}}
			all[entity] = Rates{q.ProduceRate, q.FetchRate}
		}
	}
	return all
}

package quota

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth/authtest"
	"splav/protocol"
)

func setProduceRate(t *testing.T, q *Quotas, entity Entity, rate *float64) {
	t.Helper()
	if err := q.Alter(t.Context(), []Change{{entity, map[string]*float64{ProduceRate: rate}}}); err != nil {
		t.Fatal(err)
	}
}

func TestQuotasApplyInKafkasOrder(t *testing.T) {
	q, ann, app, each := New(new(authtest.Tables)), Name{Text: "ann"}, Name{Text: "app"}, Name{Default: true}
	order := []Entity{{ann, app}, {ann, each}, {User: ann}, {each, app}, {each, each}, {User: each}, {ClientID: app}, {ClientID: each}}
	for i, entity := range order {
		setProduceRate(t, q, entity, new(float64(i+1)))
	}
	for i, entity := range order {
		if rate, _ := q.rate(protocol.Client{Principal: "User:ann", ID: "app"}, kmsg.Produce); rate != float64(i+1) {
			t.Errorf("got rate %v, want that of %v", rate, entity)
		}
		setProduceRate(t, q, entity, nil)
	}
	if left := q.All(); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestAUsersClientsShareOneMeterAndUsersDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New(new(authtest.Tables))
		setProduceRate(t, q, Entity{User: Name{Default: true}}, new(1000.0))
		for i, step := range []struct {
			user, id string
			key      kmsg.Key
			want     time.Duration
		}{
			{"User:ann", "a", kmsg.Produce, 0},
			{"User:ann", "", kmsg.Produce, 6 * time.Second},
			{"User:bob", "a", kmsg.Produce, 0},
			{"User:ann", "a", kmsg.Fetch, 0},
		} {
			if got := q.Charge(protocol.Client{Principal: step.user, ID: step.id}, step.key, 8000); got != step.want {
				t.Errorf("step %d: got a pause of %v, want %v", i, got, step.want)
			}
		}
	})
}

func TestWithoutQuotasNothingIsAllocated(t *testing.T) {
	q := New(new(authtest.Tables))
	if n := testing.AllocsPerRun(10, func() { q.Charge(protocol.Client{}, kmsg.Produce, 1) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

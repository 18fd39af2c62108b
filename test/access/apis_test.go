package access

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

// A row is one use of an API.
type row struct {
	request func(subject) kmsg.Request
	// needs are in the order in which they are checked.
	needs []need
	// gets is what comes of the request at the row's newest version when it is allowed.
	gets *kerr.Error
	// refusal replaces the code that goes with the missing need.
	refusal *kerr.Error
	// lists: nobody is refused, but only with the needs does the reply have the subject's name.
	lists bool
	// prepare is done by the admin.
	prepare func(conn, subject)
	// from and to narrow the versions; 0 does not.
	from, to int16
}

func TestKafkaAPIs(t *testing.T) {
	s := startServer(t)
	t.Run("every API", s.tryEveryAPI)
	t.Run("patterns", s.tryPatterns)
	t.Run("creation", s.tryCreation)
	t.Run("partial requests", s.tryPartialRequests)
	t.Run("authorized operations", s.tryAuthorizedOperations)
	t.Run("fetch sessions", s.tryFetchSessions)
	t.Run("dead letters", s.tryDeadLetters)
	t.Run("regular expressions", s.tryRegularExpressions)
}

func (s *server) tryEveryAPI(t *testing.T) {
	for _, api := range call(s.as(t, anonymous), &kmsg.ApiVersionsRequest{}).ApiKeys {
		key := kmsg.Key(api.ApiKey)
		tried := slices.DeleteFunc(slices.Concat(logRows, groupRows, transactionRows, shareRows, adminRows), func(r row) bool {
			return r.request(subject{}).Key() != api.ApiKey
		})
		if len(tried) == 0 && !target.IsKafka() { // Kafka serves more than splav does
			t.Errorf("%s is advertised, and has no row", key.Name())
		}
		for _, r := range tried {
			r.from, r.to = max(r.from, api.MinVersion), min(cmp.Or(r.to, api.MaxVersion), api.MaxVersion)
			t.Run(key.Name(), func(t *testing.T) { s.tryRow(t, r) })
		}
	}
}

func (s *server) tryRow(t *testing.T, r row) {
	root := s.as(t, admin)
	subject := root.newSubject()
	if r.prepare != nil {
		r.prepare(root, subject)
	}
	if key := kmsg.Key(r.request(subject).Key()); key != kmsg.ApiVersions && key != kmsg.SASLHandshake && key != kmsg.SASLAuthenticate {
		if response, err := dial(t, s.secured).try(at(r.to, r.request(subject))); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("before a login: got %+v and %v, want a closed connection", response, err)
		}
	}
	if len(r.needs) == 0 {
		wantError(t, "anonymous", s.as(t, anonymous).send(at(r.to, r.request(subject))), r.gets)
		return
	}
	r.wantRefused("anonymous", s.as(t, anonymous), subject, r.needs[0])
	r.wantRefused("a stranger", s.as(t, stranger), subject, r.needs[0])
	user := s.as(t, allowed)
	for i, missing := range r.needs {
		root.allow(subject.name, slices.Delete(slices.Clone(r.needs), i, i+1)...)
		root.grant(nearMisses(missing, subject.name)...)
		r.wantRefused(fmt.Sprint("without ", missing.operation, " on the ", missing.resource), user, subject, missing)
	}

	root.allow(subject.name, r.needs...)
	var response kmsg.Response
	eventually(t, "the coordinator is ready", func() bool {
		response = user.send(at(r.to, r.request(subject)))
		errs := errorsIn(response)
		return !slices.Contains(errs, kerr.CoordinatorLoadInProgress) && !slices.Contains(errs, kerr.NotCoordinator)
	})
	if wantError(t, "allowed", response, r.gets); r.lists && !mentions(response, subject) {
		t.Errorf("allowed: the reply leaves it out: %+v", response)
	}
}

// nearMisses allow everything on the resource, and deny just what is needed.
func nearMisses(n need, name string) []kmsg.CreateACLsRequestCreation {
	denial := acl(allowed, n, name)
	denial.PermissionType = kmsg.ACLPermissionTypeDeny
	if n.resource == cluster { // some of its operations stand in for others
		return []kmsg.CreateACLsRequestCreation{denial, acl(allowed, n, name)}
	}
	return []kmsg.CreateACLsRequestCreation{denial, acl(allowed, need{all, n.resource}, name)}
}

func (r row) wantRefused(who string, c conn, existing subject, missing need) {
	c.t.Helper()
	want := cmp.Or(r.refusal, refusals[missing.resource])
	for version := r.from; version <= r.to; version++ {
		response := c.send(at(version, r.request(existing)))
		if r.lists {
			if wantError(c.t, who, response, nil); mentions(response, existing) {
				c.t.Errorf("%s, v%d: the reply lists it: %+v", who, version, response)
			}
			continue
		}
		wantError(c.t, who, response, want)
		if missing == r.needs[0] {
			wantError(c.t, who+", of what does not exist", c.send(at(version, r.request(subject{"absent", existing.id}))), want)
		}
	}
}

func mentions(response kmsg.Response, s subject) bool {
	return bytes.Contains(response.AppendTo(nil), []byte(s.name))
}

package schema

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster"
	"splav/protocol"
	"splav/schema/serde"
	"splav/settings"
)

const (
	keySuffix, valueSuffix = "-key", "-value"

	// maxClaims bounds the different ids in one batch, and admitTimeout the time to look them up.
	maxClaims    = 1000
	admitTimeout = 5 * time.Second
)

// TopicOf is the topic whose ACLs govern a subject.
func TopicOf(subject string) string {
	if topic, ok := strings.CutSuffix(subject, valueSuffix); ok {
		return topic
	}
	return strings.TrimSuffix(subject, keySuffix)
}

// Guards reports whether a topic refuses records without a registered id.
func Guards(topic *cluster.Topic) bool {
	return isOn(topic, settings.ValidateValuesConfig) || isOn(topic, settings.ValidateKeysConfig)
}

func isOn(topic *cluster.Topic, config string) bool {
	text, set := topic.Configs[config]
	return set && strings.EqualFold(strings.TrimSpace(text), "true")
}

// Claim is the first record of a batch to say that an id is in a subject.
type Claim struct {
	subject    string
	id, record int32
}

// Claims lists the ids in a batch for a topic that Guards. Null keys and values need none.
func Claims(topic *cluster.Topic, batch protocol.Batch) (claims []Claim, err error) {
	type part struct {
		on      bool
		subject string
		seen    map[int32]bool
	}
	keys := part{isOn(topic, settings.ValidateKeysConfig), topic.Name + keySuffix, map[int32]bool{}}
	values := part{isOn(topic, settings.ValidateValuesConfig), topic.Name + valueSuffix, map[int32]bool{}}
	index := int32(-1)
	note := func(p part, data []byte) error {
		switch id, ok := serde.ID(data); {
		case !p.on || data == nil || p.seen[id]:
		case !ok:
			return refuse(index, "it does not start with the id of a schema of subject %s", p.subject)
		case len(claims) == maxClaims:
			return refuse(index, "its batch has more than %d different schema ids", maxClaims)
		default:
			p.seen[id], claims = true, append(claims, Claim{p.subject, id, index})
		}
		return nil
	}
	err = batch.Records(func(record protocol.Record) error {
		index++
		if err := note(keys, record.Key); err != nil {
			return err
		}
		return note(values, record.Value)
	})
	return claims, err
}

func refuse(index int32, why string, args ...any) error {
	return &protocol.RecordError{Index: index, Err: fmt.Errorf("%w: record %d is refused: %s", kerr.InvalidRecord, index, fmt.Sprintf(why, args...))}
}

// Admit checks claims. Its errors wrap a *kerr.Error.
func (r *Registry) Admit(ctx context.Context, claims []Claim) error {
	ctx, cancel := context.WithTimeout(ctx, admitTimeout)
	defer cancel()
	for _, claim := range claims {
		_, err := r.ByID(ctx, claim.id, func(subject string) bool { return subject == claim.subject })
		if errors.Is(err, serde.ErrUnknownID) {
			return refuse(claim.record, "schema %d is not registered in subject %s", claim.id, claim.subject)
		}
		if err != nil {
			return fmt.Errorf("%w: cannot look up schema %d: %s", kerr.RequestTimedOut, claim.id, err.Error())
		}
	}
	return nil
}

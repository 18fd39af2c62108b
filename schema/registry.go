// Package schema is the schema registry. Its state is the compacted topic _schemas.
//
// The node that leads that topic's one partition decides everything, after proof
// that it still leads; the others pass their requests on. Only look-ups by id are
// answered from each node's memory, since what an id means does not change.
package schema

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"splav/cluster"
	"splav/coordinator"
	"splav/replication"
	"splav/schema/serde"
)

const (
	askMethod = "schema.ask"

	// requestTimeout bounds a request with its retries. It outlasts an election.
	requestTimeout = 20 * time.Second
	retryPause     = 50 * time.Millisecond
)

// Options are what a Registry runs on.
type Options struct {
	Cluster *cluster.Cluster
	Host    *replication.Host
	Logger  *slog.Logger
}

// Registry is the registry as any node serves it. Its errors are *Error.
type Registry struct {
	cluster *cluster.Cluster
	host    *replication.Host
	leader  *leader
	known   knownIDs
}

// NewRegistry starts serving. The topic is created on first use. Close it before the cluster.
func NewRegistry(options Options) *Registry {
	r := &Registry{cluster: options.Cluster, host: options.Host}
	r.leader = newLeader(coordinator.InternalTopic(options.Cluster, cluster.SchemasTopic), options.Logger.With("topic", cluster.SchemasTopic))
	options.Host.Handle(askMethod, r.serveAsk)
	options.Host.Handle(forgetMethod, r.serveForget)
	return r
}

// Close fails the waiting requests.
func (r *Registry) Close() { r.leader.runtime.Close() }

// Do sees the effect of every request that any node has answered before.
func (r *Registry) Do(ctx context.Context, request Request) (Reply, error) {
	if err := request.validate(); err != nil {
		return Reply{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Deleting "the latest" twice would delete two.
	deletes := request.Op == DeleteVersion || request.Op == DeleteSubject
	for {
		a := r.attempt(ctx, request)
		if deletes && request.Permanent && a.Error == nil && (a.Served || a.Doubtful) {
			r.forgetEverywhere(ctx)
		}
		switch {
		case a.Served && a.Error != nil:
			return Reply{}, a.Error
		case a.Served:
			return a.Reply, nil
		case a.Doubtful && deletes:
			return Reply{}, Errorf(TimedOut, "the registry's leader changed; the deletion may or may not have happened")
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return Reply{}, Errorf(TimedOut, "the leader of %s did not answer in time, which needs a majority of its replicas; a change may or may not have happened", cluster.SchemasTopic)
		}
	}
}

func (r Request) validate() *Error {
	switch r.Op {
	case ListSubjects, ListSchemas, GetID:
		return nil
	case GetSettings, SetConfig, SetMode:
		if r.Subject == "" {
			return nil
		}
	default:
	}
	if r.Subject == "" || len(r.Subject) > maxNameBytes || !utf8.ValidString(r.Subject) || strings.ContainsFunc(r.Subject, unicode.IsControl) {
		return Errorf(InvalidSubject, "a subject must be 1 to %d bytes of UTF-8, without control characters", maxNameBytes)
	}
	if size := len(r.Definition.Text); size > serde.MaxSchemaBytes {
		return Errorf(SchemaTooLarge, "the schema has %d bytes, and the limit is %d", size, serde.MaxSchemaBytes)
	}
	return nil
}

// attempt asks whoever leads now, and gives up when another does.
func (r *Registry) attempt(ctx context.Context, request Request) answer {
	topic, err := r.cluster.EnsureInternalTopic(ctx, cluster.SchemasTopic)
	if err != nil {
		return answer{}
	}
	if !topic.Internal {
		return answer{Served: true, Error: Errorf(StoreFailed, "an ordinary topic has the name %s; the registry can start once it is deleted", topic.Name)}
	}
	changed, node := r.cluster.Changed(), r.leaderNode()
	if node == r.cluster.Self() {
		return r.leader.answer(ctx, request)
	}
	encoded, err := json.Marshal(request)
	if err != nil || node == replication.NoLeader {
		return answer{}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for r.leaderNode() == node {
			select {
			case <-changed:
				changed = r.cluster.Changed()
			case <-ctx.Done():
				return
			}
		}
	}()
	var a answer
	if encoded, err = r.host.Call(ctx, node, askMethod, encoded); err != nil || json.Unmarshal(encoded, &a) != nil {
		return answer{Doubtful: true}
	}
	return a
}

func (r *Registry) leaderNode() int32 {
	return r.cluster.Leadership(r.cluster.Image().Topic(cluster.SchemasTopic).Partitions[0]).Leader
}

func (r *Registry) serveAsk(ctx context.Context, encoded []byte) ([]byte, error) {
	var request Request
	if err := json.Unmarshal(encoded, &request); err != nil {
		return nil, err
	}
	return json.Marshal(r.leader.answer(ctx, request))
}

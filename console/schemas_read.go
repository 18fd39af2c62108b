package console

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/schema"
	"splav/schema/protobuf"
	"splav/schema/serde"
)

func (s *Server) visibleSubjects(ctx context.Context, call *Call, show schema.Show) ([]string, error) {
	prefix := call.URL.Query().Get("subjectPrefix")
	if prefix == ":*:" { // every context, of which there is one
		prefix = ""
	}
	reply, err := s.Schemas.Do(ctx, schema.Request{Op: schema.ListSubjects, Prefix: prefix, Show: show})
	return slices.DeleteFunc(reply.Subjects, func(subject string) bool { return !call.MaySeeSubject(subject) }), err
}

func (s *Server) listSubjects(ctx context.Context, call *Call, _ None) ([]string, error) {
	subjects, err := s.visibleSubjects(ctx, call, call.show())
	return pageOf(call, subjects, err)
}

func (s *Server) listSchemas(ctx context.Context, call *Call, _ None) (_ []schema.Version, err error) {
	request := schema.Request{Op: schema.ListSchemas, Show: call.show(), LatestOnly: call.isTrue("latestOnly")}
	if request.Offset, request.Limit, err = call.paging(); err != nil {
		return nil, err
	}
	if request.Subjects, err = s.visibleSubjects(ctx, call, schema.ShowAll); err != nil {
		return nil, err
	}
	reply, err := s.Schemas.Do(ctx, request)
	return append([]schema.Version{}, reply.Versions...), err
}

func (s *Server) listSchemaVersions(ctx context.Context, call *Call, _ None) ([]int32, error) {
	reply, err := s.askSubject(ctx, call, kmsg.ACLOperationDescribe, schema.Request{Op: schema.ListVersions, Show: call.show()})
	return pageOf(call, reply.Numbers, err)
}

func (s *Server) schemaVersion(ctx context.Context, call *Call, _ None) (schema.Version, error) {
	reply, err := s.askSubject(ctx, call, kmsg.ACLOperationDescribe, schema.Request{Op: schema.GetVersion, Show: call.show()})
	return s.formattedVersion(ctx, call, reply.Version, err)
}

func (s *Server) schemaReferrers(ctx context.Context, call *Call, _ None) ([]int32, error) {
	reply, err := s.askSubject(ctx, call, kmsg.ACLOperationDescribe, schema.Request{Op: schema.ListReferrers})
	var ids []int32
	for _, v := range reply.Versions {
		if !v.Deleted && call.MaySeeSubject(v.Subject) {
			ids = append(ids, v.ID)
		}
	}
	slices.Sort(ids)
	return pageOf(call, slices.Compact(ids), err)
}

func (c *Call) schemaID() (int32, error) {
	id, err := strconv.ParseInt(c.PathValue("id"), 10, 32)
	if err != nil {
		return 0, schema.Errorf(schema.SchemaNotFound, "schema %.50q not found", c.PathValue("id"))
	}
	return int32(id), nil
}

// schemaByID ignores ?subject=, by which clients only choose a context.
func (s *Server) schemaByID(ctx context.Context, call *Call, _ None) (serde.Definition, error) {
	id, err := call.schemaID()
	if err != nil {
		return serde.Definition{}, err
	}
	definition, err := s.Schemas.ByID(ctx, id, call.MaySeeSubject)
	if err != nil {
		return definition, err
	}
	return s.formatted(ctx, call, definition)
}

// formatted gives a descriptor to the clients that cannot parse .proto text.
func (s *Server) formatted(ctx context.Context, call *Call, definition serde.Definition) (serde.Definition, error) {
	if definition.Type != serde.Protobuf || call.URL.Query().Get("format") != "serialized" {
		return definition, nil
	}
	// A descriptor tells no more of its imports than the text does.
	compiled, err := serde.Load(ctx, s.Schemas.Source(func(string) bool { return true }), definition)
	if err == nil {
		definition.Text, err = compiled.(*protobuf.Schema).Serialized()
	}
	return definition, err
}

func (s *Server) formattedVersion(ctx context.Context, call *Call, v schema.Version, err error) (schema.Version, error) {
	if err == nil {
		v.Definition, err = s.formatted(ctx, call, v.Definition)
	}
	return v, err
}

type subjectVersion struct {
	Subject string `json:"subject"`
	Version int32  `json:"version"`
}

func (s *Server) placesOfID(ctx context.Context, call *Call) (places []subjectVersion, err error) {
	id, err := call.schemaID()
	if err != nil {
		return nil, err
	}
	reply, err := s.Schemas.Do(ctx, schema.Request{Op: schema.GetID, ID: id})
	if err != nil {
		return nil, err
	}
	err, deletedToo := schema.NoSchema(id), call.isTrue("deleted")
	for _, v := range reply.Versions {
		if !call.MaySeeSubject(v.Subject) {
			continue
		}
		if err = nil; !v.Deleted || deletedToo {
			places = append(places, subjectVersion{v.Subject, v.Number})
		}
	}
	return places, err
}

func (s *Server) versionsOfID(ctx context.Context, call *Call, _ None) ([]subjectVersion, error) {
	places, err := s.placesOfID(ctx, call)
	return pageOf(call, places, err)
}

func (s *Server) subjectsOfID(ctx context.Context, call *Call, _ None) ([]string, error) {
	places, err := s.placesOfID(ctx, call)
	subjects := make([]string, len(places))
	for i, place := range places {
		subjects[i] = place.Subject
	}
	return pageOf(call, slices.Compact(subjects), err)
}

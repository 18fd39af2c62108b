package protobuf

import (
	"iter"

	"google.golang.org/protobuf/reflect/protoreflect"

	"splav/schema/format"
)

// all ranges over one of protoreflect's lists.
func all[T any](list interface {
	Len() int
	Get(int) T
}) iter.Seq[T] {
	return func(yield func(T) bool) {
		for i := 0; i < list.Len() && yield(list.Get(i)); i++ {
		}
	}
}

// Reads matches messages by name and fields by number.
func (s *Schema) Reads(other format.Schema) *format.Conflict {
	writer := other.(*Schema)
	if s.file.Package() != writer.file.Package() {
		return format.Conflictf("the package", "written as %q, read as %q: the package must stay", writer.file.Package(), s.file.Package())
	}
	c := comparison{seen: map[pair]bool{}}
	conflict := c.declared(s.file.Messages(), writer.file.Messages())
	for ; conflict == nil && len(c.queue) > 0; c.queue = c.queue[1:] {
		conflict = c.message(c.queue[0].reader, c.queue[0].writer)
	}
	return conflict
}

type pair struct {
	reader, writer protoreflect.MessageDescriptor
}

// comparison looks at each pair of messages once, however many fields lead to it.
type comparison struct {
	seen  map[pair]bool
	queue []pair
}

func (c *comparison) add(p pair) {
	if !c.seen[p] {
		c.seen[p], c.queue = true, append(c.queue, p)
	}
}

func (c *comparison) declared(readers, writers protoreflect.MessageDescriptors) *format.Conflict {
	byName := map[protoreflect.Name]protoreflect.MessageDescriptor{}
	for reader := range all(readers) {
		byName[reader.Name()] = reader
	}
	for writer := range all(writers) {
		if writer.IsMapEntry() {
			continue
		}
		reader := byName[writer.Name()]
		if reader == nil {
			return format.Conflictf(string(writer.FullName()), "the reader lacks this message")
		}
		c.add(pair{reader, writer})
		if conflict := c.declared(reader.Messages(), writer.Messages()); conflict != nil {
			return conflict
		}
	}
	return nil
}

func byNumber(message protoreflect.MessageDescriptor) map[protoreflect.FieldNumber]protoreflect.FieldDescriptor {
	fields := map[protoreflect.FieldNumber]protoreflect.FieldDescriptor{}
	for field := range all(message.Fields()) {
		fields[field.Number()] = field
	}
	return fields
}

func (c *comparison) message(reader, writer protoreflect.MessageDescriptor) *format.Conflict {
	read, written := byNumber(reader), byNumber(writer)
	for r := range all(reader.Fields()) {
		if w := written[r.Number()]; required(r) && (w == nil || !required(w)) {
			return conflictAt(r, "the reader requires a field that the writer may leave out")
		}
	}
	// The first of the writer's fields that each of the reader's oneofs holds.
	firsts := map[protoreflect.OneofDescriptor]protoreflect.FieldDescriptor{}
	for w := range all(writer.Fields()) {
		r := read[w.Number()]
		switch {
		case r == nil && required(w):
			return conflictAt(w, "the reader lacks a required field")
		case r == nil && oneof(w) != nil && reader.Oneofs().ByName(oneof(w).Name()) != nil:
			return conflictAt(w, "the reader lacks this choice of oneof %s", oneof(w).Name())
		case r == nil:
			continue
		}
		if conflict := c.field(r, w); conflict != nil {
			return conflict
		}
		if choice := oneof(r); choice != nil {
			if first := firsts[choice]; first == nil {
				firsts[choice] = w
			} else if oneof(w) == nil || oneof(w) != oneof(first) {
				return conflictAt(r, "the writer can set it together with %s, and the reader's oneof %s keeps only one", first.Name(), choice.Name())
			}
		}
	}
	return nil
}

func (c *comparison) field(r, w protoreflect.FieldDescriptor) *format.Conflict {
	switch {
	case encoding(r.Kind()) != encoding(w.Kind()):
		return conflictAt(r, "written as %s, read as %s: the encodings differ", w.Kind(), r.Kind())
	case r.Message() != nil:
		if r.Message().FullName() != w.Message().FullName() && (!r.IsMap() || !w.IsMap()) {
			return conflictAt(r, "written as %s, read as %s: a field's message type must stay", w.Message().FullName(), r.Message().FullName())
		}
		c.add(pair{r.Message(), w.Message()})
	case r.IsList() != w.IsList() && encoding(r.Kind()) != protoreflect.BytesKind:
		return conflictAt(r, "a numeric field cannot change between repeated and single")
	}
	return nil
}

// encoding is the same for the kinds that can read each other.
func encoding(kind protoreflect.Kind) protoreflect.Kind {
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.BoolKind, protoreflect.EnumKind:
		return protoreflect.Int64Kind
	case protoreflect.Sint32Kind:
		return protoreflect.Sint64Kind
	case protoreflect.Sfixed32Kind:
		return protoreflect.Fixed32Kind
	case protoreflect.Sfixed64Kind:
		return protoreflect.Fixed64Kind
	case protoreflect.StringKind:
		return protoreflect.BytesKind
	default:
		return kind
	}
}

func required(field protoreflect.FieldDescriptor) bool {
	return field.Cardinality() == protoreflect.Required
}

// oneof leaves out the one that stands behind proto3's optional.
func oneof(field protoreflect.FieldDescriptor) protoreflect.OneofDescriptor {
	if choice := field.ContainingOneof(); choice != nil && !choice.IsSynthetic() {
		return choice
	}
	return nil
}

func conflictAt(field protoreflect.FieldDescriptor, rule string, args ...any) *format.Conflict {
	return format.Conflictf(string(field.FullName()), "number %d: "+rule, append([]any{field.Number()}, args...)...)
}

package protobuf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"splav/schema/format"
)

// A payload starts with the path to its message in the file, in zigzag varints:
// a count, then an index for each level. A count of 0 means the first message.

// lowestTag starts field 1. As a count it would be a path of four levels.
const lowestTag = 1 << 3

// Decode gives Protobuf's JSON mapping, with the field names of the schema.
func (s *Schema) Decode(payload []byte) ([]byte, error) {
	descriptor, body, err := s.readPath(payload)
	if err != nil && (len(payload) == 0 || payload[0] >= lowestTag) {
		body = payload // KafkaJS writes the first message, and no path
		descriptor, err = s.message("")
	}
	if err != nil {
		return nil, err
	}
	message := dynamicpb.NewMessage(descriptor)
	if err := (proto.UnmarshalOptions{Resolver: s.types, RecursionLimit: format.MaxDepth}).Unmarshal(body, message); err != nil {
		return nil, err
	}
	text, err := protojson.MarshalOptions{Resolver: s.types, UseProtoNames: true}.Marshal(message)
	if err != nil {
		return nil, err
	}
	return format.Compact(text)
}

var errNoMessage = errors.New("the record names a message that its schema does not have")

func (s *Schema) readPath(payload []byte) (found protoreflect.MessageDescriptor, rest []byte, err error) {
	count, size := binary.Varint(payload)
	if size <= 0 || count < 0 {
		return nil, nil, errNoMessage
	}
	payload = payload[size:]
	messages := s.file.Messages()
	for range max(count, 1) {
		var index int64
		if count > 0 {
			if index, size = binary.Varint(payload); size <= 0 {
				return nil, nil, errNoMessage
			}
			payload = payload[size:]
		}
		if index < 0 || index >= int64(messages.Len()) {
			return nil, nil, errNoMessage
		}
		found = messages.Get(int(index))
		messages = found.Messages()
	}
	return found, payload, nil
}

// Encode takes the message's name with or without the package.
func (s *Schema) Encode(json []byte, name string) ([]byte, error) {
	descriptor, err := s.message(name)
	if err != nil {
		return nil, err
	}
	message := dynamicpb.NewMessage(descriptor)
	if err := (protojson.UnmarshalOptions{Resolver: s.types, RecursionLimit: format.MaxDepth}).Unmarshal(json, message); err != nil {
		return nil, err
	}
	return proto.MarshalOptions{Deterministic: true}.MarshalAppend(pathOf(descriptor), message)
}

func (s *Schema) message(name string) (protoreflect.MessageDescriptor, error) {
	if name == "" && s.file.Messages().Len() > 0 {
		return s.file.Messages().Get(0), nil
	}
	for _, full := range []string{name, string(s.file.Package()) + "." + name} {
		if found, ok := s.file.FindDescriptorByName(protoreflect.FullName(full)).(protoreflect.MessageDescriptor); ok {
			return found, nil
		}
	}
	return nil, fmt.Errorf("the schema has no message %q", name)
}

func pathOf(message protoreflect.MessageDescriptor) []byte {
	var indexes []int
	for nested := true; nested; message, nested = message.Parent().(protoreflect.MessageDescriptor) {
		indexes = append(indexes, message.Index())
	}
	if slices.Equal(indexes, []int{0}) {
		return []byte{0}
	}
	path := binary.AppendVarint(nil, int64(len(indexes)))
	for _, index := range slices.Backward(indexes) {
		path = binary.AppendVarint(path, int64(index))
	}
	return path
}

package protobuf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

func (p *printer) optionLines(of protoreflect.Descriptor) {
	for _, option := range p.options(of.Options()) {
		p.line("option %s;", option)
	}
}

func bracketed(options []string) string {
	if len(options) == 0 {
		return ""
	}
	return " [" + strings.Join(options, ", ") + "]"
}

func (p *printer) fieldOptions(field protoreflect.FieldDescriptor) []string {
	var options []string
	if field.HasDefault() {
		options = append(options, "default = "+literal(field, field.Default()))
	}
	if name := field.JSONName(); !field.IsExtension() && name != "" && name != camelCase(field.Name()) {
		options = append(options, fmt.Sprintf("json_name = %q", name))
	}
	return append(options, p.options(field.Options())...)
}

// camelCase is a field's JSON name when it has no option for that.
func camelCase(name protoreflect.Name) string {
	words := strings.Split(string(name), "_")
	for i, word := range words {
		if i > 0 && word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}

func (p *printer) options(options proto.Message) []string {
	// In a descriptor that came in base64, custom options are still unknown fields.
	encoded, err := proto.MarshalOptions{AllowPartial: true}.Marshal(options)
	if err != nil || len(encoded) == 0 {
		return nil
	}
	resolved := options.ProtoReflect().New()
	if (proto.UnmarshalOptions{Resolver: p.types, AllowPartial: true}).Unmarshal(encoded, resolved.Interface()) != nil {
		resolved = options.ProtoReflect()
	}
	return assignments(resolved, "(.%s)", " = ")
}

// assignments lists what is set in a message, by number. Package prototext would
// do, but that it varies its output on purpose.
func assignments(message protoreflect.Message, extension, equals string) []string {
	var fields []protoreflect.FieldDescriptor
	for field := range message.Range {
		fields = append(fields, field)
	}
	slices.SortFunc(fields, func(a, b protoreflect.FieldDescriptor) int { return cmp.Compare(a.Number(), b.Number()) })
	var lines []string
	for _, field := range fields {
		name := field.TextName()
		if field.IsExtension() {
			name = fmt.Sprintf(extension, field.FullName())
		}
		for _, value := range literals(field, message.Get(field)) {
			lines = append(lines, name+equals+value)
		}
	}
	return lines
}

func literals(field protoreflect.FieldDescriptor, value protoreflect.Value) (texts []string) {
	switch {
	case field.IsMap():
		for key, entry := range value.Map().Range {
			texts = append(texts, "{ key: "+literal(field.MapKey(), key.Value())+" value: "+literal(field.MapValue(), entry)+" }")
		}
		slices.Sort(texts)
	case field.IsList():
		for item := range all(value.List()) {
			texts = append(texts, literal(field, item))
		}
	default:
		texts = []string{literal(field, value)}
	}
	return texts
}

func literal(field protoreflect.FieldDescriptor, value protoreflect.Value) string {
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		return "{ " + strings.Join(assignments(v, "[%s]", ": "), " ") + " }"
	case string, []byte:
		return fmt.Sprintf("%q", v)
	case protoreflect.EnumNumber:
		if named := field.Enum().Values().ByNumber(v); named != nil {
			return string(named.Name())
		}
	}
	return strings.TrimPrefix(strings.ToLower(value.String()), "+") // inf and nan
}

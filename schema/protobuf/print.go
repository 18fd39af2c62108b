package protobuf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/protoutil"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Text prints the file without comments and with types by their full names, so
// that a descriptor and the text it came from are one schema. Messages keep their
// order, since records name them by index. Normalizing sorts imports and fields.
func (s *Schema) Text(normalize bool) string {
	p := printer{types: s.types, syntax: s.file.Syntax(), normalize: normalize}
	p.file(s.file)
	return p.String()
}

type printer struct {
	strings.Builder
	types     linker.Resolver
	syntax    protoreflect.Syntax
	normalize bool
	depth     int
}

func (p *printer) line(text string, args ...any) {
	fmt.Fprintf(p, strings.Repeat("  ", p.depth)+text+"\n", args...)
}

func (p *printer) block(head string, body func()) {
	if p.depth == 0 {
		p.line("")
	}
	p.line("%s {", head)
	p.depth++
	body()
	p.depth--
	p.line("}")
}

func (p *printer) file(file protoreflect.FileDescriptor) {
	if p.syntax == protoreflect.Editions {
		p.line("edition = %q;", strings.TrimPrefix(protoutil.ProtoFromFileDescriptor(file).GetEdition().String(), "EDITION_"))
	} else {
		p.line("syntax = %q;", p.syntax)
	}
	if file.Package() != "" {
		p.line("package %s;", file.Package())
	}
	imports := slices.Collect(all(file.Imports()))
	if p.normalize {
		slices.SortFunc(imports, func(a, b protoreflect.FileImport) int { return cmp.Compare(a.Path(), b.Path()) })
	}
	for _, imported := range imports {
		if imported.IsPublic {
			p.line("import public %q;", imported.Path())
		} else {
			p.line("import %q;", imported.Path())
		}
	}
	p.optionLines(file)
	p.members(file, nil)
	for service := range all(file.Services()) {
		p.block("service "+string(service.Name()), func() { p.service(service) })
	}
}

// scope is a file or a message.
type scope interface {
	Messages() protoreflect.MessageDescriptors
	Enums() protoreflect.EnumDescriptors
	Extensions() protoreflect.ExtensionDescriptors
}

// declares is the message that a map or a group brings with it.
func (p *printer) declares(field protoreflect.FieldDescriptor) protoreflect.MessageDescriptor {
	if field.IsMap() || field.Kind() == protoreflect.GroupKind && p.syntax == protoreflect.Proto2 {
		return field.Message()
	}
	return nil
}

func (p *printer) members(in scope, fields []protoreflect.FieldDescriptor) {
	extensions := slices.Collect(all(in.Extensions()))
	implied := map[int]bool{}
	for _, field := range slices.Concat(fields, extensions) {
		if message := p.declares(field); message != nil {
			implied[message.Index()] = true
		}
	}
	// Moving a map or a group would shift the index of the messages beside it.
	if p.normalize && (len(implied) == 0 || len(implied) == in.Messages().Len()) {
		slices.SortFunc(fields, func(a, b protoreflect.FieldDescriptor) int { return cmp.Compare(a.Number(), b.Number()) })
	}
	next := 0
	messagesUpTo := func(end int) {
		for ; next < min(end, in.Messages().Len()); next++ {
			if message := in.Messages().Get(next); !implied[next] {
				p.block("message "+string(message.Name()), func() { p.message(message) })
			}
		}
	}
	choices := map[protoreflect.OneofDescriptor][]protoreflect.FieldDescriptor{}
	for _, field := range fields {
		choices[oneof(field)] = append(choices[oneof(field)], field)
	}
	for _, field := range slices.Concat(fields, extensions) {
		if message := p.declares(field); message != nil {
			messagesUpTo(message.Index())
		}
		switch choice := oneof(field); {
		case field.IsExtension():
			p.block("extend ."+string(field.ContainingMessage().FullName()), func() { p.field(field) })
		case choice == nil:
			p.field(field)
		case choices[choice][0] == field:
			p.block("oneof "+string(choice.Name()), func() {
				p.optionLines(choice)
				for _, field := range choices[choice] {
					p.field(field)
				}
			})
		}
	}
	messagesUpTo(in.Messages().Len())
	for enum := range all(in.Enums()) {
		p.block("enum "+string(enum.Name()), func() { p.enum(enum) })
	}
}

func (p *printer) message(message protoreflect.MessageDescriptor) {
	p.optionLines(message)
	for numbers := range all(message.ReservedRanges()) {
		p.line("reserved %s;", span(int32(numbers[0]), int32(numbers[1]-1)))
	}
	p.reservedNames(message.ReservedNames())
	for i := range message.ExtensionRanges().Len() {
		numbers := message.ExtensionRanges().Get(i)
		p.line("extensions %s%s;", span(int32(numbers[0]), int32(numbers[1]-1)), bracketed(p.options(message.ExtensionRangeOptions(i))))
	}
	p.members(message, slices.Collect(all(message.Fields())))
}

func span(first, last int32) string {
	if first == last {
		return fmt.Sprint(first)
	}
	return fmt.Sprintf("%d to %d", first, last)
}

func (p *printer) reservedNames(names protoreflect.Names) {
	for name := range all(names) {
		if p.syntax == protoreflect.Editions {
			p.line("reserved %s;", name)
		} else {
			p.line("reserved %q;", name)
		}
	}
}

func (p *printer) field(field protoreflect.FieldDescriptor) {
	var label string
	switch {
	case field.IsMap() || oneof(field) != nil:
	case field.IsList(), p.syntax == protoreflect.Proto2, p.syntax == protoreflect.Proto3 && field.HasOptionalKeyword():
		label = field.Cardinality().String() + " "
	}
	tail := fmt.Sprintf(" = %d%s", field.Number(), bracketed(p.fieldOptions(field)))
	if group := p.declares(field); group != nil && !field.IsMap() {
		p.block(label+"group "+string(group.Name())+tail, func() { p.message(group) })
		return
	}
	p.line("%s%s %s%s;", label, typeName(field), field.Name(), tail)
}

func typeName(field protoreflect.FieldDescriptor) string {
	switch {
	case field.IsMap():
		return "map<" + typeName(field.MapKey()) + ", " + typeName(field.MapValue()) + ">"
	case field.Message() != nil:
		return "." + string(field.Message().FullName())
	case field.Enum() != nil:
		return "." + string(field.Enum().FullName())
	}
	return field.Kind().String()
}

func (p *printer) enum(enum protoreflect.EnumDescriptor) {
	p.optionLines(enum)
	for numbers := range all(enum.ReservedRanges()) {
		p.line("reserved %s;", span(int32(numbers[0]), int32(numbers[1])))
	}
	p.reservedNames(enum.ReservedNames())
	for value := range all(enum.Values()) {
		p.line("%s = %d%s;", value.Name(), value.Number(), bracketed(p.options(value.Options())))
	}
}

func (p *printer) service(service protoreflect.ServiceDescriptor) {
	p.optionLines(service)
	stream := map[bool]string{true: "stream "}
	for method := range all(service.Methods()) {
		p.block(fmt.Sprintf("rpc %s(%s.%s) returns (%s.%s)", method.Name(),
			stream[method.IsStreamingClient()], method.Input().FullName(),
			stream[method.IsStreamingServer()], method.Output().FullName()), func() { p.optionLines(method) })
	}
}

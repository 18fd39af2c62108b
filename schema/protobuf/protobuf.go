// Package protobuf is the Protobuf format of the schema registry.
package protobuf

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"text/scanner"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"splav/schema/format"
)

// rootName is the file name of the schema itself, as Confluent's registry has it.
const rootName = "default"

// Schema is a compiled .proto file.
type Schema struct {
	file  linker.File
	types linker.Resolver
}

// Parse reads .proto text, or a file descriptor in base64, which is what the
// serializers for Python and .NET send. It can import only what it is given
// and the built-in files.
func Parse(text string, imports []format.Import) (format.Schema, error) {
	sources := map[string]string{}
	for _, imported := range imports {
		if earlier, ok := sources[imported.Name]; ok && earlier != imported.Text {
			return nil, fmt.Errorf("the references give two different files the name %q", imported.Name)
		}
		sources[imported.Name] = imported.Text
	}
	sources[rootName] = text
	compiler := protocompile.Compiler{MaxParallelism: 1, Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(
		func(name string) (protocompile.SearchResult, error) {
			if source, ok := sources[name]; ok {
				return load(name, source)
			}
			if source, ok := builtIn(name); ok {
				return load(name, source)
			}
			return protocompile.SearchResult{}, fmt.Errorf("the import %q is not among the schema's references", name)
		}))}
	files, err := compiler.Compile(context.Background(), rootName)
	if err != nil {
		return nil, errors.New(strings.Replace(err.Error(), rootName+":", "line ", 1))
	}
	return &Schema{files[0], linker.ResolverFromFile(files[0])}, nil
}

func load(name, source string) (protocompile.SearchResult, error) {
	if encoded, err := base64.StdEncoding.DecodeString(source); err == nil {
		var file descriptorpb.FileDescriptorProto
		if err := (proto.UnmarshalOptions{RecursionLimit: format.MaxDepth}).Unmarshal(encoded, &file); err != nil {
			return protocompile.SearchResult{}, errors.New("neither .proto text nor a file descriptor in base64")
		}
		file.Name, file.SourceCodeInfo = &name, nil
		nameForJSON(file.MessageType)
		return protocompile.SearchResult{Proto: &file}, nil
	}
	return protocompile.SearchResult{Source: strings.NewReader(source)}, checkDepth(source)
}

// nameForJSON fills in what generated code leaves out, and the compiler needs.
func nameForJSON(messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		for _, field := range message.Field {
			if field.JsonName == nil {
				field.JsonName = new(camelCase(protoreflect.Name(field.GetName())))
			}
		}
		nameForJSON(message.NestedType)
	}
}

// checkDepth comes first because the compiler recurses before it counts.
func checkDepth(source string) error {
	var tokens scanner.Scanner
	tokens.Init(strings.NewReader(source))
	tokens.Mode &^= scanner.ScanRawStrings
	tokens.Error = func(*scanner.Scanner, string) {} // the compiler will say it better
	for depth := 0; depth <= format.MaxDepth; {
		switch tokens.Scan() {
		case '{', '[', '<':
			depth++
		case '}', ']', '>':
			depth = max(depth-1, 0)
		case scanner.EOF:
			return nil
		}
	}
	return fmt.Errorf("the schema is nested more than %d deep", format.MaxDepth)
}

// Serialized is the file's descriptor in base64.
func (s *Schema) Serialized() (string, error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(protodesc.ToFileDescriptorProto(s.file))
	return base64.StdEncoding.EncodeToString(encoded), err
}

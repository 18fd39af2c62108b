package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"splav/console"
	"splav/schema"
	"splav/schema/serde"
)

var schemaTypes = map[string]serde.Type{".avsc": serde.Avro, ".proto": serde.Protobuf, ".json": serde.JSON}

// schemaFile is the flags that go with a schema's file.
type schemaFile struct {
	kind       string
	references []string
	normalize  bool
}

func addSchemaFileFlags(cmd *cobra.Command) *schemaFile {
	f := new(schemaFile)
	cmd.Flags().StringVar(&f.kind, "type", "", "the `format`: avro, protobuf or json; by default, as the file's name ends: .avsc, .proto or .json")
	cmd.Flags().StringArrayVar(&f.references, "reference", nil, "a type, import or $ref that is in another subject, as `NAME=SUBJECT[:VERSION]`; repeatable")
	cmd.Flags().BoolVar(&f.normalize, "normalize", false, "ignore orders that carry no meaning, such as that of JSON's keys")
	return f
}

func (f *schemaFile) read(name string, stdin io.Reader) (d serde.Definition, err error) {
	if d.Type = serde.Type(strings.ToUpper(f.kind)); d.Type == "" {
		if d.Type = schemaTypes[strings.ToLower(filepath.Ext(name))]; d.Type == "" {
			return d, fmt.Errorf("cannot tell the format of %s from its name; add --type avro, protobuf or json", name)
		}
	}
	for _, text := range f.references {
		reference, err := parseReference(text)
		if err != nil {
			return d, err
		}
		d.References = append(d.References, reference)
	}
	source := stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return d, err
		}
		defer file.Close()
		source = file
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), serde.MaxSchemaBytes+1))
	switch {
	case len(text) > serde.MaxSchemaBytes:
		err = fmt.Errorf("%s is larger than the %d bytes that a schema may have", name, serde.MaxSchemaBytes)
	case !utf8.Valid(text):
		err = fmt.Errorf("%s is not UTF-8", name)
	}
	d.Text = string(text)
	return d, err
}

func parseReference(text string) (serde.Reference, error) {
	name, subject, _ := strings.Cut(text, "=")
	if name == "" || subject == "" {
		return serde.Reference{}, fmt.Errorf("--reference %q: want NAME=SUBJECT or NAME=SUBJECT:VERSION", text)
	}
	if colon := strings.LastIndexByte(subject, ':'); colon > 0 {
		if version, err := strconv.ParseInt(subject[colon+1:], 10, 32); err == nil {
			return serde.Reference{Name: name, Subject: subject[:colon], Version: int32(version)}, nil
		}
	}
	return serde.Reference{Name: name, Subject: subject, Version: schema.Latest}, nil
}

type registeredSchema struct {
	Subject string `json:"subject"`
	Version int32  `json:"version"`
	ID      int32  `json:"id"`
}

func (r registeredSchema) print(p *page) {
	p.line(fmt.Sprintf("The schema is version %d of %s, with id %d.", r.Version, r.Subject, r.ID))
}

func newSchemaRegisterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "register SUBJECT FILE", Short: "Add a schema to a subject, unless it is there already", Args: arguments(2, 2),
		Example: `  splav schema register orders-value order.avsc
  splav schema register orders-value order.proto --reference money.proto=money:1`,
	}
	file := addSchemaFileFlags(cmd)
	return registryCommand(cmd, func(ctx context.Context, r registryClient, args []string) (report, error) {
		definition, err := file.read(args[1], cmd.InOrStdin())
		if err != nil {
			return nil, err
		}
		path := fmt.Sprintf("%s/versions?normalize=%t", subjectPath(args[0]), file.normalize)
		return callAPI[registeredSchema](ctx, r.api, http.MethodPost, path, definition)
	})
}

type checkedSchema struct {
	console.Compatibility
	// NewSubject means that there was nothing to compare with, as after a slip in the name.
	NewSubject bool `json:"new_subject"`
}

func (c checkedSchema) failure() error {
	if !c.Compatible {
		return errors.New("the schema is not compatible")
	}
	return nil
}

func (c checkedSchema) print(p *page) {
	if c.NewSubject {
		p.line("The schema is valid, but was compared with nothing: there is no such subject yet.")
	} else if c.Compatible {
		p.line("The schema is compatible.")
	}
	for _, message := range c.Messages {
		p.line(message)
	}
}

func newSchemaCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check SUBJECT FILE", Short: "Say whether a subject would take a schema; if not, exit with status 1", Args: arguments(2, 2),
		Example: "  splav schema check orders-value order.avsc",
	}
	file := addSchemaFileFlags(cmd)
	return registryCommand(cmd, func(ctx context.Context, r registryClient, args []string) (report, error) {
		definition, err := file.read(args[1], cmd.InOrStdin())
		if err != nil {
			return nil, err
		}
		path := fmt.Sprintf("/compatibility%s/versions?verbose=true&normalize=%t", subjectPath(args[0]), file.normalize)
		checked, err := callAPI[checkedSchema](ctx, r.api, http.MethodPost, path, definition)
		if err != nil || !checked.Compatible {
			return checked, err
		}
		_, err = askRegistry[[]int32](ctx, r, http.MethodGet, subjectPath(args[0])+"/versions?limit=1")
		if checked.NewSubject = hasRegistryCode(err, schema.SubjectNotFound); checked.NewSubject {
			err = nil
		}
		return checked, err
	})
}

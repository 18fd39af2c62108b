package main

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"

	"github.com/magiconair/properties"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"splav/settings"
)

const maxConfigBytes = 1 << 20

// nodeFlags are the flags that serve and dev share.
type nodeFlags struct {
	file        string
	assignments []string
}

func addNodeFlags(cmd *cobra.Command) *nodeFlags {
	f := new(nodeFlags)
	cmd.Flags().StringVar(&f.file, "config", "", "a `file` of broker settings, like Kafka's server.properties")
	cmd.Flags().StringArrayVar(&f.assignments, "set", nil, "a broker setting, as `name=value`; repeatable, and wins over --config")
	return f
}

// given returns the settings of the file, of their variables and of --set, unchecked.
func (f *nodeFlags) given() (map[string]string, error) {
	values := map[string]string{}
	if f.file != "" {
		var err error
		if values, err = readProperties(f.file); err != nil {
			return nil, fmt.Errorf("--config: %w", err)
		}
	}
	for _, name := range settings.Names() {
		if value := os.Getenv(settingVariable(name)); value != "" {
			values[name] = value
		}
	}
	assigned, err := parseAssignments(f.assignments)
	if err != nil {
		return nil, err
	}
	maps.Copy(values, assigned)
	return values, nil
}

func settingVariable(name string) string {
	return "SPLAV_" + strings.ToUpper(strings.ReplaceAll(strings.TrimPrefix(name, "splav."), ".", "_"))
}

// settings returns the broker settings, checked.
func (f *nodeFlags) settings() (map[string]string, error) {
	values, err := f.given()
	if err == nil {
		_, err = settings.NewBroker(values)
	}
	return values, err
}

func readProperties(name string) (map[string]string, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxConfigBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxConfigBytes {
		return nil, fmt.Errorf("%s is larger than %d bytes", name, maxConfigBytes)
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	// The library ends a continued line at the LF of a CRLF.
	loaded, err := loader.LoadBytes(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return loaded.Map(), nil
}

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestClientPropertiesAsPeopleWriteThem(t *testing.T) {
	const module = "security.protocol=sasl_plaintext\r\nacks=all\r\nsasl.mechanism=SCRAM-SHA-512 \r\nsasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required "
	for text, want := range map[string]string{
		module + `username="ann" password="a b;c";`:                                                              "a b;c",
		module + "\\\r\n  username='ann' \\\r\n  password = \"say \\\\\"hi\\\\\"\" ;\r\n":                        `say "hi"`,
		module + "username=ann password=bare;":                                                                   "bare",
		"security.protocol=SASL_PLAINTEXT\nsasl.mechanisms=SCRAM-SHA-512\nsasl.username=ann\nsasl.password=${x}": "${x}",
		module + `username="ann" password="unclosed;`:                                                            "",
	} {
		flags := securityFlags{config: filepath.Join(t.TempDir(), "client.properties")}
		if err := os.WriteFile(flags.config, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		switch s, err := flags.resolve(); {
		case want == "":
			if err == nil || strings.Contains(err.Error(), "unclosed") {
				t.Errorf("%q: got %v, want an error without the password", text, err)
			}
		case err != nil || s.user != "ann" || s.password != want || s.mechanism != "SCRAM-SHA-512":
			t.Errorf("%q: got %+v and %v", text, s, err)
		}
	}
}

func TestHTTPNeverWeakensWhatTheCommandWasTold(t *testing.T) {
	for _, s := range []*clientSecurity{{useTLS: true}, {mechanism: "SCRAM-SHA-256"}} {
		if _, err := (&clientFlags{resolved: s}).secureHTTP("http://node.invalid:8081", nil); err == nil {
			t.Errorf("%+v may use plain HTTP", s)
		}
	}
}

func FuzzParseJAAS(f *testing.F) {
	f.Add(`a.B required username="ann" password='x\'';`)
	f.Fuzz(func(t *testing.T, text string) {
		options, _ := parseJAAS(text)
		for name := range options {
			if !strings.Contains(text, name) {
				t.Errorf("%q is not in %q", name, text)
			}
		}
	})
}

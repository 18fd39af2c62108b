// Package security tests that stock clients get into a secured splav under each
// mechanism that they have, and that the commands of docs/security.md work.
package security

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"splav"
	"splav/internal/certs"
)

const (
	// patience bounds a whole test. Only a failing one uses it up.
	patience = 5 * time.Minute

	user, password = "admin", "correct-horse"
)

// node has a listener for each way in. All of them lead to a super user.
type node struct {
	*splav.Node
	authority certs.Certificate
	issuer    certs.Issuer
	// Files of PEM, and where tokens are handed out.
	ca, clientKeystore, tokenURL string
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func writeFile(t *testing.T, text string) string {
	name := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

func startNode(t *testing.T) *node {
	n := &node{authority: certs.NewAuthority(), issuer: certs.NewIssuer()}
	n.ca, n.clientKeystore = writeFile(t, n.authority.PEM()), writeFile(t, n.authority.Issue(user).Keystore())
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/keys" {
			fmt.Fprint(w, n.issuer.KeySet())
		} else if id, secret, _ := r.BasicAuth(); secret == password {
			fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer"}`, n.issuer.Token(id, time.Hour))
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(issuer.Close)
	n.tokenURL = issuer.URL + "/token"

	var err error
	n.Node, err = splav.Start(bounded(t), splav.Config{
		DataDir: t.TempDir(), AdminPassword: password, Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
		Listen: "SASL_SSL://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0,SSL://127.0.0.1:0,BRIEF://127.0.0.1:0", HTTPListen: "127.0.0.1:0",
		Settings: map[string]string{
			"listener.security.protocol.map": "BRIEF:SASL_SSL", "listener.name.brief.connections.max.reauth.ms": "4000",
			"ssl.keystore.location": writeFile(t, n.authority.Issue("node").Keystore()), "ssl.truststore.location": n.ca,
			"ssl.client.auth": "required", "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
			"sasl.oauthbearer.jwks.endpoint.url": issuer.URL + "/keys",
			"sasl.oauthbearer.expected.issuer":   certs.IssuerName, "sasl.oauthbearer.expected.audience": certs.Audience,
			"group.initial.rebalance.delay.ms": "0", "splav.authentication.timeout.ms": "60000",
		},
	})
	check(t, err)
	t.Cleanup(func() { check(t, n.Close()) })
	return n
}

// way is a listener and, unless that takes certificates, a mechanism.
type way struct{ listener, mechanism string }

func (w way) String() string { return w.listener + "-" + w.mechanism }

func ways(mechanisms ...string) []way {
	all := []way{{listener: "SSL"}}
	for _, mechanism := range mechanisms {
		all = append(all, way{"SASL_SSL", mechanism}, way{"SASL_PLAINTEXT", mechanism})
	}
	return all
}

var everyMechanism = []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"}

// javaProperties is the client.properties for a way in.
func (n *node) javaProperties(t *testing.T, w way) string {
	protocol := w.listener
	if protocol == "BRIEF" {
		protocol = "SASL_SSL"
	}
	text := fmt.Sprintf("client.id=%s\nbootstrap.servers=%s\nsecurity.protocol=%s\nssl.truststore.type=PEM\nssl.truststore.location=%s\n",
		w, n.Addresses()[w.listener], protocol, n.ca)
	const login = "sasl.mechanism=%s\nsasl.jaas.config=org.apache.kafka.common.security.%s required %s=%q %s=%q;\n"
	switch w.mechanism {
	case "":
		text += "ssl.keystore.type=PEM\nssl.keystore.location=" + n.clientKeystore
	case "PLAIN":
		text += fmt.Sprintf(login, w.mechanism, "plain.PlainLoginModule", "username", user, "password", password)
	case "OAUTHBEARER":
		text += fmt.Sprintf(login, w.mechanism, "oauthbearer.OAuthBearerLoginModule", "clientId", user, "clientSecret", password) +
			"sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler\n" +
			"sasl.oauthbearer.token.endpoint.url=" + n.tokenURL
	default:
		text += fmt.Sprintf(login, w.mechanism, "scram.ScramLoginModule", "username", user, "password", password)
	}
	return writeFile(t, text)
}

package auth

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"splav/auth/authtest"
	"splav/internal/certs"
	"splav/settings"
)

// authenticatorOf has the user ann, whose password is "secret", and returns the file of its key set.
func authenticatorOf(t testing.TB, issuer certs.Issuer) (a *Authenticator, keySet string) {
	keySet = filepath.Join(t.TempDir(), "keys")
	values, err := settings.NewBroker(map[string]string{
		"listeners": "SASL_PLAINTEXT://:0", "connection.failed.authentication.delay.ms": "0", "sasl.oauthbearer.jwks.endpoint.url": "file://" + keySet,
		"sasl.oauthbearer.expected.issuer": certs.IssuerName, "sasl.oauthbearer.expected.audience": "other," + certs.Audience,
	})
	if err == nil {
		a, err = NewAuthenticator(&values.Security, slog.New(slog.DiscardHandler))
	}
	users := NewUsers(new(authtest.Tables))
	if err := errors.Join(err, users.EnsureAdmin(t.Context(), "ann", "secret"), os.WriteFile(keySet, []byte(issuer.KeySet()), 0o600)); err != nil {
		t.Fatal(err)
	}
	a.Ready(users)
	return a, keySet
}

func admitsAnn(t *testing.T, a *Authenticator, authorization string) bool {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	request.Header.Set("Authorization", authorization)
	caller, err := a.HTTP(request)
	if err != nil && (!errors.Is(err, ErrUnauthenticated) || caller != Caller{}) {
		t.Errorf("got %v and %v", caller, err)
	}
	return caller.Principal == "User:ann"
}

func TestHTTPTakesPasswordsAndTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := certs.NewIssuer()
		a, _ := authenticatorOf(t, issuer)
		basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
		changed := func(change func(*jwt.Claims)) string { return "Bearer " + issuer.Token("ann", time.Hour, change) }
		good := issuer.Token("ann", time.Hour)
		for _, authorization := range []string{basic("ann:secret"), basic("ann:secret"), "bearer " + good} {
			if !admitsAnn(t, a, authorization) {
				t.Errorf("%s was refused", authorization)
			}
		}
		for name, authorization := range map[string]string{
			"nothing": "", "a wrong password": basic("ann:secret "), "no password": basic("ann:"),
			"an expired token":   "Bearer " + issuer.Token("ann", -time.Minute),
			"an unsigned token":  "Bearer " + base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(good, ".")[1] + ".",
			"an endless token":   changed(func(c *jwt.Claims) { c.Expiry = nil }),
			"an early token":     changed(func(c *jwt.Claims) { c.NotBefore = c.Expiry }),
			"another issuer's":   changed(func(c *jwt.Claims) { c.Issuer += "/" }),
			"another audience's": changed(func(c *jwt.Claims) { c.Audience = jwt.Audience{"mail"} }),
			"no audience's":      changed(func(c *jwt.Claims) { c.Audience = nil }),
		} {
			if admitsAnn(t, a, authorization) {
				t.Errorf("%s was admitted", name)
			}
		}
	})
}

func TestTheKeySetIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := certs.NewIssuer(), certs.NewIssuer()
		a, file := authenticatorOf(t, first)
		for _, step := range []struct {
			what, published string
			wait            time.Duration
			signer          certs.Issuer
			want            bool
		}{
			{"the first key", first.KeySet(), 0, first, true},
			{"a new key", second.KeySet(), keySetMinAge, second, true},
			{"a key of an issuer that is away", "", keySetMaxAge, second, true},
			{"a withdrawn key", first.KeySet(), keySetMaxAge, second, false},
		} {
			if err := os.WriteFile(file, []byte(step.published), 0o600); err != nil {
				t.Fatal(err)
			}
			time.Sleep(step.wait)
			if got := admitsAnn(t, a, "Bearer "+step.signer.Token("ann", time.Hour)); got != step.want {
				t.Errorf("%s: admitted is %t", step.what, got)
			}
		}
	})
}

func TestSubjectsAreWrittenAndMappedAsInKafka(t *testing.T) {
	var sequence pkix.RDNSequence
	for _, a := range []pkix.AttributeTypeAndValue{
		{Type: asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}, Value: "org"},
		{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: "Ann, B"},
		{Type: asn1.ObjectIdentifier{2, 5, 4, 11}, Value: "ops"},
		{Type: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 1}, Value: asn1.RawValue{Tag: asn1.TagIA5String, Bytes: []byte("a")}},
	} {
		sequence = append(sequence, pkix.RelativeDistinguishedNameSET{a})
	}
	raw, _ := asn1.Marshal(sequence)
	const want = `1.2.840.113549.1.9.1=#160161,OU=ops,CN=Ann\, B,DC=org`
	if got, err := subjectOf(&x509.Certificate{RawSubject: raw}); got != want {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}

	rules, err := parsePrincipalRules(`RULE:^CN=(.*?),OU=Services.*$/$1/, RULE:CN=(.*?),OU=(.*?)/$1_at\/$2/L,RULE:^UID=(.*)$/$1/U,DEFAULT`)
	if err != nil {
		t.Fatal(err)
	}
	for subject, want := range map[string]string{"CN=Web,OU=Services,O=x": "Web", "CN=Ann,OU=Ops": "ann_at/ops", "UID=b": "B", "O=x,CN=c,OU=d": "O=x,CN=c,OU=d"} {
		if got, err := rules.userName(subject); got != want {
			t.Errorf("%s: got %q and %v, want %q", subject, got, err, want)
		}
	}
	if name, err := rules[:1].userName("CN=x"); err == nil {
		t.Errorf("a subject that no rule matches became %q", name)
	}
}

// FuzzLogins checks that no two messages get in without the password.
func FuzzLogins(f *testing.F) {
	f.Add("n,,n=ann,r=x", "c=biws,r=x,p=AAAA")
	f.Add("\x00ann\x00wrong", "")
	f.Add("n,a=ann,\x01auth=Bearer a.b.c\x01\x01", "\x01")
	a, _ := authenticatorOf(f, certs.NewIssuer())
	f.Fuzz(func(t *testing.T, first, second string) {
		_, _ = parsePrincipalRules(first)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		for _, mechanism := range a.entrances[0].Mechanisms {
			login := a.begin(a.entrances[0], mechanism, "host")
			_, session, err := login(ctx, []byte(first))
			if session == nil && err == nil {
				_, session, _ = login(ctx, []byte(second))
			}
			if session != nil && !strings.Contains(first, "\x00secret") {
				t.Fatalf("%s admitted %s", mechanism, session.Principal)
			}
		}
	})
}

package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"splav/auth"
	"splav/internal/dial"
	"splav/settings"
)

// Secrets have variables and files but no flags, which any user could read with ps.
const (
	passwordVariable = "SPLAV_SASL_PASSWORD"
	tokenVariable    = "SPLAV_SASL_TOKEN"
)

// securityFlags say how a command proves who it is. They win over --client-config.
type securityFlags struct {
	config                                   string
	tls                                      bool
	ca, certificate, key                     string
	mechanism, user, passwordFile, tokenFile string
}

func (f *securityFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.config, "client-config", "", "a `file` of TLS and SASL settings, like Kafka's client.properties")
	flags.BoolVar(&f.tls, "tls", false, "connect with TLS; the other --tls flags imply it")
	flags.StringVar(&f.ca, "tls-ca", "", "a PEM `file` of authorities to trust in place of the system's")
	flags.StringVar(&f.certificate, "tls-cert", "", "a PEM `file` with this client's certificate")
	flags.StringVar(&f.key, "tls-key", "", "a PEM `file` with its key (default: --tls-cert)")
	flags.StringVar(&f.mechanism, "sasl-mechanism", "", "the `mechanism`: PLAIN, SCRAM-SHA-256 (the default), SCRAM-SHA-512 or OAUTHBEARER")
	flags.StringVar(&f.user, "sasl-user", "", "the `name` to log in with")
	flags.StringVar(&f.passwordFile, "sasl-password-file", "", "a `file` with the password; or set "+passwordVariable)
	flags.StringVar(&f.tokenFile, "sasl-token-file", "", "a `file` with a bearer token; or set "+tokenVariable)
}

// clientSecurity is what the flags, the variables and the file come to.
type clientSecurity struct {
	useTLS, anyHostName bool
	certificates        settings.Certificates
	tls                 *tls.Config // set even without useTLS, for a node whose HTTP has TLS

	mechanism, user, password string
	token                     func(context.Context) (string, error)
	// brokers is the file's bootstrap.servers.
	brokers string
}

func (f *securityFlags) resolve() (s *clientSecurity, err error) {
	s = new(clientSecurity)
	if f.config != "" {
		if err := s.readFile(f.config); err != nil {
			return nil, fmt.Errorf("--client-config: %w", err)
		}
	}
	s.useTLS = s.useTLS || f.tls || f.ca+f.certificate+f.key != ""
	c := &s.certificates
	if f.ca != "" {
		c.TruststoreFile, c.Trusted = f.ca, ""
	}
	if f.certificate+f.key != "" {
		c.KeystoreFile, c.KeyFile, c.Chain, c.Key = f.certificate, f.key, "", ""
	}
	if s.tls, err = auth.ReadCertificates(*c); err != nil {
		return nil, err
	}
	s.tls.ClientCAs, s.tls.SessionTicketsDisabled = nil, false
	if s.anyHostName {
		trustAnyHostName(s.tls)
	}
	return s, s.chooseLogin(f)
}

func (s *clientSecurity) chooseLogin(f *securityFlags) (err error) {
	s.user, s.password = cmp.Or(f.user, s.user), cmp.Or(os.Getenv(passwordVariable), s.password)
	if f.passwordFile != "" {
		if s.password, err = readSecret(f.passwordFile); err != nil {
			return fmt.Errorf("--sasl-password-file: %w", err)
		}
	}
	if f.tokenFile != "" {
		s.token = tokenInFile(f.tokenFile)
	} else if token := os.Getenv(tokenVariable); token != "" {
		s.token = func(context.Context) (string, error) { return token, nil }
	}
	switch s.mechanism = strings.ToUpper(cmp.Or(f.mechanism, s.mechanism)); {
	case s.mechanism != "":
	case s.user != "" || s.password != "":
		s.mechanism = settings.ScramSHA256
	case s.token != nil:
		s.mechanism = settings.OAuthBearer
	}
	switch s.mechanism {
	case "":
	case settings.OAuthBearer:
		if s.token == nil {
			return errors.New("OAUTHBEARER needs a token, from --sasl-token-file, " + tokenVariable + " or sasl.oauthbearer.token.endpoint.url")
		}
	case settings.Plain, settings.ScramSHA256, settings.ScramSHA512:
		if s.user == "" || s.password == "" {
			return fmt.Errorf("%s needs --sasl-user, and a password from --sasl-password-file or %s", s.mechanism, passwordVariable)
		}
	default:
		return fmt.Errorf("the SASL mechanism is %q; want PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER", s.mechanism)
	}
	return nil
}

func readSecret(name string) (string, error) {
	text, err := os.ReadFile(name)
	return strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n"), err
}

// tokenInFile reads the file at each login, since whatever wrote it renews it.
func tokenInFile(name string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return readSecret(name) }
}

// trustAnyHostName still checks who signed the node's certificate.
func trustAnyHostName(config *tls.Config) {
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
}

// kafkaTLS is nil for plaintext.
func (s *clientSecurity) kafkaTLS() *tls.Config {
	if !s.useTLS {
		return nil
	}
	return s.tls
}

// sasl is nil without a login.
func (s *clientSecurity) sasl() sasl.Mechanism {
	switch s.mechanism {
	case settings.Plain:
		return plain.Auth{User: s.user, Pass: s.password}.AsMechanism()
	case settings.ScramSHA256:
		return scram.Auth{User: s.user, Pass: s.password}.AsSha256Mechanism()
	case settings.ScramSHA512:
		return scram.Auth{User: s.user, Pass: s.password}.AsSha512Mechanism()
	case settings.OAuthBearer:
		return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
			token, err := s.token(ctx)
			return oauth.Auth{Token: token}, err
		})
	}
	return nil
}

func (s *clientSecurity) access() dial.Access { return dial.Access{TLS: s.kafkaTLS(), SASL: s.sasl()} }

// secureHTTP gives the transport to a node's URL the command's TLS settings and
// credentials. It never sends them less guarded than the command was told to.
func (f *clientFlags) secureHTTP(address string, transport *http.Transport) (http.RoundTripper, error) {
	s, err := f.security()
	if err != nil {
		return nil, err
	}
	node, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	local := node.Hostname() == "localhost" || net.ParseIP(node.Hostname()).IsLoopback()
	switch {
	case node.Scheme == "https" || local:
	case s.useTLS:
		return nil, fmt.Errorf("this command uses TLS, and the node's HTTP at %s does not; HTTP follows its first listener", address)
	case strings.HasPrefix(s.mechanism, "SCRAM"):
		return nil, fmt.Errorf("HTTP at %s has no TLS, and would carry the password in the clear; to accept that, give --sasl-mechanism PLAIN", address)
	}
	transport.TLSClientConfig = s.tls.Clone()
	return authorizing{s, transport}, nil
}

type authorizing struct {
	security *clientSecurity
	*http.Transport
}

func (a authorizing) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	switch s := a.security; s.mechanism {
	case "":
	case settings.OAuthBearer:
		token, err := s.token(request.Context())
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+token)
	default:
		request.SetBasicAuth(s.user, s.password)
	}
	return a.Transport.RoundTrip(request)
}

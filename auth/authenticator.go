package auth

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/protocol"
	"splav/settings"
)

var (
	// ErrUnauthenticated is an HTTP request without the credentials that it needs.
	ErrUnauthenticated = errors.New("authentication is required")
	// ErrTooManyLogins is a login that was not even checked. It may be tried again.
	ErrTooManyLogins = errors.New("too many logins from this address have failed just now")

	errWrongPassword = refuse("the user name or the password is wrong")
)

// refuse makes an error that the client is told.
func refuse(why string) error { return fmt.Errorf("%w: %s", kerr.SaslAuthenticationFailed, why) }

// Authenticator finds out who the clients of one node are.
type Authenticator struct {
	security  *settings.Security
	entrances []*entrance
	users     *Users

	brake     brake
	passwords passwordCache
	// deriving keeps logins from taking every core.
	deriving chan struct{}
	// pepper keys the password cache, and the decoys of a cluster that has never had a user.
	pepper []byte
}

// entrance is one listener's means of authentication.
type entrance struct {
	settings.Listener
	certificates *reloading // nil without TLS
	rules        principalRules
	tokens       *tokens // nil without OAUTHBEARER
}

// NewAuthenticator reads the listeners' certificates. Ready must follow before any login.
func NewAuthenticator(security *settings.Security, logger *slog.Logger) (*Authenticator, error) {
	a := &Authenticator{security: security, deriving: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2)), pepper: []byte(rand.Text())}
	a.brake.queues, a.brake.familiar = map[origin]*brakeQueue{}, map[origin]struct{}{}
	for _, listener := range security.Listeners {
		e, err := newEntrance(listener, logger.With("listener", listener.Name))
		if err != nil {
			return nil, fmt.Errorf("listener %s: %w", listener.Name, err)
		}
		a.entrances = append(a.entrances, e)
	}
	return a, nil
}

// Ready gives the users, which are known only once the node has its metadata.
func (a *Authenticator) Ready(users *Users) { a.users = users }

func newEntrance(listener settings.Listener, logger *slog.Logger) (e *entrance, err error) {
	e = &entrance{Listener: listener}
	if !e.SASL {
		e.Mechanisms = nil
	}
	if slices.Contains(e.Mechanisms, settings.OAuthBearer) {
		if e.tokens, err = newTokens(e.OAuth, logger); err != nil {
			return nil, err
		}
	}
	if !e.TLS {
		return e, nil
	}
	if e.rules, err = parsePrincipalRules(e.PrincipalRules); err != nil {
		return nil, err
	}
	e.certificates = &reloading{read: func() ([][]byte, error) { return readPEM(e.Certificates) }, parse: e.parseTLS, logger: logger}
	return e, e.certificates.load()
}

func (e *entrance) parseTLS(contents [][]byte) (*tls.Config, error) {
	config, err := parseCertificates(contents)
	if err != nil {
		return nil, err
	}
	switch e.ClientAuth {
	case "requested":
		config.ClientAuth = tls.VerifyClientCertIfGiven
	case "required":
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	if !slices.Contains(e.TLSVersions, "TLSv1.2") {
		config.MinVersion = tls.VersionTLS13
	} else if !slices.Contains(e.TLSVersions, "TLSv1.3") {
		config.MaxVersion = tls.VersionTLS12
	}
	return config, nil
}

func (e *entrance) identify(state tls.ConnectionState) (principal string, err error) {
	if len(state.VerifiedChains) == 0 {
		return Anonymous, nil
	}
	subject, err := subjectOf(state.PeerCertificates[0])
	if err != nil {
		return "", err
	}
	name, err := e.rules.userName(subject)
	if err == nil && name == "" {
		err = errors.New("the client's certificate names nobody")
	}
	return "User:" + name, err
}

// Guard puts a socket under the settings of the listener at that index.
func (a *Authenticator) Guard(index int, socket net.Listener) protocol.Listener {
	e := a.entrances[index]
	guarded := protocol.Listener{
		Listener: socket, Name: e.Name, Identify: e.identify, Mechanisms: e.Mechanisms,
		Begin:        func(mechanism, host string) protocol.Login { return a.begin(e, mechanism, host) },
		LoginTimeout: a.security.LoginTimeout, LoginMaxBytes: a.security.LoginMaxBytes,
	}
	if e.TLS {
		guarded.TLS = e.certificates.forServer()
	}
	return guarded
}

func (a *Authenticator) begin(e *entrance, mechanism, host string) protocol.Login {
	var login protocol.Login
	switch mechanism {
	case settings.Plain:
		login = a.plainLogin(host)
	case settings.ScramSHA256:
		login = a.scramLogin(SHA256, host)
	case settings.ScramSHA512:
		login = a.scramLogin(SHA512, host)
	default:
		login = e.tokens.login
	}
	return func(ctx context.Context, message []byte) ([]byte, *protocol.Session, error) {
		reply, session, err := login(ctx, message)
		if err != nil {
			a.holdBack(ctx)
			return nil, nil, err
		}
		if session != nil && e.MaxSession > 0 && (session.Lifetime == 0 || session.Lifetime > e.MaxSession) {
			session.Lifetime = e.MaxSession
		}
		return reply, session, nil
	}
}

// holdBack keeps a client with wrong credentials from retrying in a tight loop.
func (a *Authenticator) holdBack(ctx context.Context) {
	select {
	case <-time.After(a.security.FailedLoginDelay):
	case <-ctx.Done():
	}
}

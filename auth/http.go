package auth

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/protocol"
	"splav/settings"
)

// HTTPTLS is the first listener's TLS, or nil. Its handshake lets a caller without
// a certificate through, for health probes; HTTP does not.
func (a *Authenticator) HTTPTLS() *tls.Config {
	e := a.entrances[0]
	if !e.TLS {
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config := e.certificates.current().Clone()
		if config.ClientAuth == tls.RequireAndVerifyClientCert {
			config.ClientAuth = tls.VerifyClientCertIfGiven
		}
		return config, nil
	}}
}

// HTTP says who sent a request, by what the first listener asks of its clients:
// Basic or Bearer credentials in place of SASL, or a certificate. A refusal wraps
// ErrUnauthenticated, or else kerr.ThrottlingQuotaExceeded if it may pass.
func (a *Authenticator) HTTP(r *http.Request) (Caller, error) {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	principal, err := a.httpPrincipal(r, host)
	switch {
	case err == nil:
		return Caller{Principal: principal, Host: host}, nil
	case errors.Is(err, ErrTooManyLogins) || errors.Is(err, errNoKeySet):
		return Caller{}, fmt.Errorf("%w: %w", kerr.ThrottlingQuotaExceeded, err)
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		a.holdBack(r.Context())
	}
	return Caller{}, fmt.Errorf("%w: %s", ErrUnauthenticated, *protocol.ErrorMessage(err))
}

func (a *Authenticator) httpPrincipal(r *http.Request, host string) (string, error) {
	e := a.entrances[0]
	var state tls.ConnectionState
	if r.TLS != nil {
		state = *r.TLS
	}
	if e.TLS && e.ClientAuth == "required" && len(state.VerifiedChains) == 0 {
		return "", errors.New("show a client certificate")
	}
	if !e.SASL {
		return e.identify(state)
	}
	hasPasswords := slices.ContainsFunc(e.Mechanisms, func(m string) bool { return m != settings.OAuthBearer })
	if user, password, given := r.BasicAuth(); given && hasPasswords {
		_, err := a.checkPassword(r.Context(), host, user, password)
		return "User:" + user, err
	}
	if token, given := cutBearer(r.Header.Get("Authorization")); given && e.tokens != nil {
		user, _, err := e.tokens.check(r.Context(), token)
		return "User:" + user, err
	}
	if hasPasswords {
		return "", errors.New("give a user's name and password, by HTTP Basic")
	}
	return "", errors.New("give a bearer token")
}

func cutBearer(credentials string) (token string, found bool) {
	scheme, token, _ := strings.Cut(credentials, " ")
	return strings.TrimSpace(token), strings.EqualFold(scheme, "Bearer")
}

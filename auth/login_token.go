package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"splav/protocol"
	"splav/settings"
)

const (
	// The keys are fetched again once they are keySetMaxAge old, so that a withdrawn
	// one stops working, or keySetMinAge old if a token names one that is not there.
	keySetMaxAge   = 10 * time.Minute
	keySetMinAge   = 5 * time.Second
	keySetTimeout  = 5 * time.Second
	maxKeySetBytes = 1 << 20
)

// tokenAlgorithms leaves out those with a shared key, and "none".
var tokenAlgorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

var errNoKeySet = errors.New("the keys that sign tokens could not be fetched")

// tokens checks bearer tokens against an issuer's key set.
type tokens struct {
	settings.OAuth
	source   *url.URL
	logger   *slog.Logger
	fetching chan struct{}
	latest   atomic.Pointer[keySet]
}

type keySet struct {
	keys  []jose.JSONWebKey
	asked time.Time
}

func newTokens(oauth settings.OAuth, logger *slog.Logger) (*tokens, error) {
	source, err := url.Parse(oauth.KeySetURL)
	if err != nil || source.User != nil || source.Scheme != "file" && !isPrivateChannel(source) {
		return nil, errors.New("sasl.oauthbearer.jwks.endpoint.url must be https:, file:, or http: on loopback, and have no password in it")
	}
	t := &tokens{OAuth: oauth, source: source, logger: logger, fetching: make(chan struct{}, 1)}
	t.latest.Store(new(keySet))
	return t, nil
}

func isPrivateChannel(u *url.URL) bool {
	return u.Scheme == "https" || u.Scheme == "http" && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}

// login is RFC 7628. Extensions beside the token are ignored.
func (t *tokens) login(ctx context.Context, message []byte) ([]byte, *protocol.Session, error) {
	actingAs, pairs, ok := cutGS2Header(string(message))
	_, credentials, _ := strings.Cut(pairs, "\x01auth=")
	credentials, _, _ = strings.Cut(credentials, "\x01")
	token, found := cutBearer(credentials)
	if !ok || !found {
		return nil, nil, refuse("the message is not one of OAUTHBEARER")
	}
	user, left, err := t.check(ctx, token)
	if err != nil {
		return nil, nil, err
	}
	if actingAs != "" && actingAs != user {
		return nil, nil, errActingAsAnother
	}
	return nil, &protocol.Session{Principal: "User:" + user, Lifetime: left}, nil
}

// check returns the token's user, and how long it stays valid. Its errors do not quote the token.
func (t *tokens) check(ctx context.Context, text string) (user string, left time.Duration, err error) {
	token, err := jwt.ParseSigned(text, tokenAlgorithms)
	if err != nil {
		return "", 0, refuse("the token is not a JWT signed with a public key")
	}
	keys, err := t.keysFor(ctx, token.Headers[0].KeyID)
	if err != nil {
		return "", 0, err
	}
	var claims jwt.Claims
	var all map[string]any
	if !slices.ContainsFunc(keys, func(key jose.JSONWebKey) bool { return token.Claims(key, &claims, &all) == nil }) {
		return "", 0, refuse("the token is not signed by a key of the issuer's")
	}
	now := time.Now()
	if err := claims.ValidateWithLeeway(jwt.Expected{Issuer: t.Issuer, AnyAudience: t.Audiences, Time: now}, t.ClockSkew); err != nil {
		return "", 0, refuse("the token is refused: " + err.Error())
	}
	if user, _ = all[t.SubjectClaim].(string); claims.Expiry == nil || checkUserName(user) != nil {
		return "", 0, refuse("the token needs exp, and a user's name in " + t.SubjectClaim)
	}
	return user, max(claims.Expiry.Time().Sub(now), time.Second), nil
}

func (t *tokens) keysFor(ctx context.Context, id string) ([]jose.JSONWebKey, error) {
	set := t.latest.Load()
	if age := time.Since(set.asked); age >= keySetMaxAge || age >= keySetMinAge && len(set.named(id)) == 0 {
		select {
		case t.fetching <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if t.latest.Load() == set {
			t.refresh(ctx, set)
		}
		<-t.fetching
		set = t.latest.Load()
	}
	if len(set.keys) == 0 {
		return nil, errNoKeySet
	}
	return set.named(id), nil
}

func (s *keySet) named(id string) []jose.JSONWebKey {
	return slices.DeleteFunc(slices.Clone(s.keys), func(key jose.JSONWebKey) bool { return id != "" && key.KeyID != id })
}

// refresh keeps the old keys while the issuer is away.
func (t *tokens) refresh(ctx context.Context, old *keySet) {
	keys, err := t.fetch(ctx)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		t.logger.Warn("cannot fetch the keys that sign tokens", "error", err)
		keys = old.keys
	}
	t.latest.Store(&keySet{keys: keys, asked: time.Now()})
}

func (t *tokens) fetch(ctx context.Context) (keys []jose.JSONWebKey, err error) {
	text, err := t.read(ctx)
	if err != nil {
		return nil, err
	}
	// One by one, since a set may also have keys of a kind that we do not know.
	var set struct{ Keys []json.RawMessage }
	if err := json.Unmarshal(text, &set); err != nil {
		return nil, err
	}
	for _, raw := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("the key set has no public key for signing")
	}
	return keys, nil
}

func (t *tokens) read(ctx context.Context) ([]byte, error) {
	if t.source.Scheme == "file" {
		return readSmallFile(t.source.Path + t.source.Opaque)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.KeySetURL, nil)
	if err != nil {
		return nil, err
	}
	request.Close = true
	client := http.Client{Timeout: keySetTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the issuer answered with status %d", response.StatusCode)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxKeySetBytes))
}

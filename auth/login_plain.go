package auth

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"hash"
	"strings"
	"sync"

	"splav/protocol"
)

// plainLogin is RFC 4616.
func (a *Authenticator) plainLogin(host string) protocol.Login {
	return func(ctx context.Context, message []byte) ([]byte, *protocol.Session, error) {
		fields := strings.SplitN(string(message), "\x00", 4)
		if len(fields) != 3 {
			return nil, nil, refuse("the message is not one of SASL PLAIN")
		}
		actingAs, user, password := fields[0], fields[1], fields[2]
		if actingAs != "" && actingAs != user {
			return nil, nil, errActingAsAnother
		}
		verifier, err := a.checkPassword(ctx, host, user, password)
		if err != nil {
			return nil, nil, err
		}
		return nil, a.passwordSession(user, verifier), nil
	}
}

// passwordSession lasts for as long as the user has the verifier that let it in.
func (a *Authenticator) passwordSession(user string, verifier Verifier) *protocol.Session {
	user = strings.Clone(user) // not a slice of a message with a password
	return &protocol.Session{Principal: "User:" + user, Withdrawn: func() bool {
		current, _ := a.users.Verifier(user, verifier.Mechanism)
		return !bytes.Equal(current.StoredKey, verifier.StoredKey)
	}}
}

var errActingAsAnother = refuse("a user cannot act as another")

// checkPassword takes as long over a user that does not exist as over a wrong password.
func (a *Authenticator) checkPassword(ctx context.Context, host, user, password string) (verifier Verifier, err error) {
	err = a.brake.try(ctx, host, user, func() error {
		var exists bool
		if verifier, exists = a.users.Verifier(user, SHA256); !exists {
			verifier, exists = a.users.Verifier(user, SHA512)
		}
		if !exists {
			verifier = a.decoy(user, SHA256)
		}
		// With the stored key in it, a tag matches no longer once the password is changed.
		tag := authenticate(sha256.New, a.pepper, string(verifier.StoredKey)+password)
		if a.passwords.has(user, tag) {
			return nil
		}
		select {
		case a.deriving <- struct{}{}:
			defer func() { <-a.deriving }()
		case <-ctx.Done():
			return ctx.Err()
		}
		if !verifier.Matches(password) || !exists {
			return errWrongPassword
		}
		a.passwords.put(user, tag)
		return nil
	})
	return verifier, err
}

func authenticate(newHash func() hash.Hash, key []byte, text string) []byte {
	mac := hmac.New(newHash, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// passwordCache spares a right password the milliseconds of key derivation, which
// HTTP would pay for every request. It holds keyed hashes, never passwords.
type passwordCache struct {
	mu   sync.Mutex
	tags map[string][]byte
}

func (c *passwordCache) has(user string, tag []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return hmac.Equal(c.tags[user], tag)
}

func (c *passwordCache) put(user string, tag []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tags == nil || len(c.tags) > MaxUsers {
		c.tags = map[string][]byte{}
	}
	c.tags[strings.Clone(user)] = tag
}

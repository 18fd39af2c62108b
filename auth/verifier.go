package auth

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Mechanism is a SCRAM mechanism, by Kafka's number for it.
type Mechanism int8

// The mechanisms that a user can have a verifier for.
const (
	SHA256 Mechanism = 1
	SHA512 Mechanism = 2
)

// Limits on a verifier. Those on iterations are Kafka's.
const (
	MinIterations = 4096
	MaxIterations = 16384
	MaxSaltBytes  = 256
)

func (m Mechanism) String() string {
	switch m {
	case SHA256:
		return "SCRAM-SHA-256"
	case SHA512:
		return "SCRAM-SHA-512"
	}
	return fmt.Sprint("mechanism ", int8(m))
}

// Hash makes the mechanism's hash function.
func (m Mechanism) Hash() hash.Hash {
	if m == SHA512 {
		return sha512.New()
	}
	return sha256.New()
}

func (m Mechanism) check() error {
	if m != SHA256 && m != SHA512 {
		return fmt.Errorf("%w: %s is neither %s nor %s", kerr.UnsupportedSaslMechanism, m, SHA256, SHA512)
	}
	return nil
}

// Verifier is what RFC 5802 has a server keep: enough to check a login, and not
// enough to make one.
type Verifier struct {
	Mechanism            Mechanism
	Iterations           int
	Salt                 []byte
	StoredKey, ServerKey []byte
}

// Credential is a password as a client sends it to be set: salted and hashed.
type Credential struct {
	Mechanism            Mechanism
	Iterations           int
	Salt, SaltedPassword []byte
}

// NewCredential salts a password. Like Kafka, it takes the password's bytes as they are.
func NewCredential(mechanism Mechanism, password string, iterations int) (Credential, error) {
	c := Credential{Mechanism: mechanism, Iterations: iterations, Salt: []byte(rand.Text())}
	return c.salt(password)
}

func (c Credential) salt(password string) (_ Credential, err error) {
	c.SaltedPassword, err = pbkdf2.Key(c.Mechanism.Hash, password, c.Salt, c.Iterations, c.Mechanism.Hash().Size())
	return c, err
}

func (c Credential) check() error {
	switch err := c.Mechanism.check(); {
	case err != nil:
		return err
	case c.Iterations < MinIterations || c.Iterations > MaxIterations:
		return fmt.Errorf("%w: iterations must be from %d to %d", kerr.UnacceptableCredential, MinIterations, MaxIterations)
	case len(c.Salt) == 0 || len(c.Salt) > MaxSaltBytes:
		return fmt.Errorf("%w: a salt has from 1 to %d bytes", kerr.UnacceptableCredential, MaxSaltBytes)
	case len(c.SaltedPassword) != c.Mechanism.Hash().Size():
		return fmt.Errorf("%w: a password salted for %s has %d bytes", kerr.UnacceptableCredential, c.Mechanism, c.Mechanism.Hash().Size())
	}
	return nil
}

func (c Credential) verifier() Verifier {
	key := func(name string) []byte {
		mac := hmac.New(c.Mechanism.Hash, c.SaltedPassword)
		mac.Write([]byte(name))
		return mac.Sum(nil)
	}
	stored := c.Mechanism.Hash()
	stored.Write(key("Client Key"))
	return Verifier{Mechanism: c.Mechanism, Iterations: c.Iterations, Salt: c.Salt, StoredKey: stored.Sum(nil), ServerKey: key("Server Key")}
}

// Matches checks a password that came in the clear. It takes milliseconds.
func (v Verifier) Matches(password string) bool {
	c, err := Credential{Mechanism: v.Mechanism, Iterations: v.Iterations, Salt: v.Salt}.salt(password)
	return err == nil && hmac.Equal(c.verifier().StoredKey, v.StoredKey)
}

package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base32"
	"encoding/base64"
	"fmt"
	"strings"

	"splav/protocol"
)

var (
	errNotSCRAM = refuse("the message is not one of SCRAM")
	saslName    = strings.NewReplacer("=2C", ",", "=3D", "=")
)

// scram is the server's side of RFC 5802. It is ours because librdkafka before 2.6.1
// repeats its own nonce in the final message, which Kafka lets pass and libraries do not.
type scram struct {
	*Authenticator
	mechanism Mechanism
	host      string

	// What the first messages settled.
	user, header, nonce, transcript string
	verifier                        Verifier
}

func (a *Authenticator) scramLogin(mechanism Mechanism, host string) protocol.Login {
	s := &scram{Authenticator: a, mechanism: mechanism, host: host}
	return func(ctx context.Context, message []byte) ([]byte, *protocol.Session, error) {
		if s.nonce == "" {
			challenge, err := s.challenge(string(message))
			return []byte(challenge), nil, err
		}
		if err := s.checkProof(ctx, string(message)); err != nil {
			return nil, nil, err
		}
		signature := authenticate(mechanism.Hash, s.verifier.ServerKey, s.transcript)
		return []byte("v=" + base64.StdEncoding.EncodeToString(signature)), a.passwordSession(s.user, s.verifier), nil
	}
}

// cutGS2Header splits off how SCRAM and OAUTHBEARER both begin. Channel binding is not offered.
func cutGS2Header(message string) (actingAs, rest string, ok bool) {
	parts := strings.SplitN(message, ",", 3)
	if len(parts) < 3 || parts[0] != "n" && parts[0] != "y" {
		return "", "", false
	}
	actingAs, named := strings.CutPrefix(parts[1], "a=")
	return saslName.Replace(actingAs), parts[2], named || actingAs == ""
}

func (s *scram) challenge(message string) (string, error) {
	actingAs, bare, ok := cutGS2Header(message)
	fields := strings.SplitN(bare, ",", 3)
	if !ok || len(fields) < 2 || !strings.HasPrefix(fields[0], "n=") || !strings.HasPrefix(fields[1], "r=") {
		return "", errNotSCRAM
	}
	if s.user = saslName.Replace(fields[0][2:]); actingAs != "" && actingAs != s.user {
		return "", errActingAsAnother
	}
	if s.verifier, ok = s.users.Verifier(s.user, s.mechanism); !ok {
		s.verifier = s.decoy(s.user, s.mechanism)
	}
	s.header, s.nonce = strings.TrimSuffix(message, bare), fields[1][2:]+rand.Text()
	challenge := fmt.Sprintf("r=%s,s=%s,i=%d", s.nonce, base64.StdEncoding.EncodeToString(s.verifier.Salt), s.verifier.Iterations)
	s.transcript = bare + "," + challenge
	return challenge, nil
}

func (s *scram) checkProof(ctx context.Context, message string) error {
	signed, encodedProof, _ := strings.Cut(message, ",p=")
	proof, err := base64.StdEncoding.DecodeString(encodedProof)
	fields := strings.SplitN(signed, ",", 3)
	if err != nil || len(proof) != s.mechanism.Hash().Size() || len(fields) < 2 ||
		fields[0] != "c="+base64.StdEncoding.EncodeToString([]byte(s.header)) ||
		!strings.HasPrefix(fields[1], "r=") || !strings.HasSuffix(fields[1], s.nonce) {
		return errNotSCRAM
	}
	s.transcript += "," + signed
	return s.brake.try(ctx, s.host, s.user, func() error {
		subtle.XORBytes(proof, proof, authenticate(s.mechanism.Hash, s.verifier.StoredKey, s.transcript))
		storedKey := s.mechanism.Hash()
		storedKey.Write(proof)
		if !hmac.Equal(storedKey.Sum(nil), s.verifier.StoredKey) {
			return errWrongPassword
		}
		return nil
	})
}

// decoy stands in for a user that does not exist. It has no key, so nothing
// matches it, and its salt looks like one of NewCredential's. Like a real one, the
// salt is the same on every node and after a restart.
func (a *Authenticator) decoy(user string, mechanism Mechanism) Verifier {
	key, made := a.users.tables.Table(usersTable).Get(decoyKey)
	if !made {
		key = a.pepper
	}
	salt := base32.StdEncoding.EncodeToString(authenticate(sha256.New, key, mechanism.String()+user))
	return Verifier{Mechanism: mechanism, Iterations: MinIterations, Salt: []byte(salt[:len(rand.Text())])}
}

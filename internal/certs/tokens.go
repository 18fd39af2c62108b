package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// What the tokens of an Issuer say, unless they are changed.
const (
	IssuerName = "https://issuer.test"
	Audience   = "splav"
)

// Issuer signs bearer tokens.
type Issuer struct{ key jose.JSONWebKey }

// NewIssuer has a key of its own.
func NewIssuer() Issuer {
	return Issuer{jose.JSONWebKey{Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"}}
}

// KeySet is the JSON that an issuer publishes.
func (i Issuer) KeySet() string {
	return string(must(json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.key.Public()}})))
}

// Token is one for a user, after any changes to its claims.
func (i Issuer) Token(user string, life time.Duration, changes ...func(*jwt.Claims)) string {
	now := time.Now()
	claims := jwt.Claims{Issuer: IssuerName, Audience: jwt.Audience{Audience}, Subject: user, IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(life))}
	for _, change := range changes {
		change(&claims)
	}
	return must(jwt.Signed(must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: i.key}, nil))).Claims(claims).Serialize())
}

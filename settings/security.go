package settings

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The SASL mechanisms.
const (
	Plain       = "PLAIN"
	ScramSHA256 = "SCRAM-SHA-256"
	ScramSHA512 = "SCRAM-SHA-512"
	OAuthBearer = "OAUTHBEARER"
)

// Security says where clients connect, and how they and other nodes prove who they are.
type Security struct {
	// Listeners is never empty. HTTP follows the first.
	Listeners []Listener
	// Peer is the operator's certificates for traffic between nodes.
	Peer Certificates

	// LoginTimeout and LoginMaxBytes bound a client that has yet to authenticate.
	LoginTimeout     time.Duration
	LoginMaxBytes    int
	FailedLoginDelay time.Duration

	MaxConnectionsPerIP int
	MaxConnectionsByIP  map[netip.Addr]int

	// What Listeners is made from.
	listen, advertise, protocols []string
	shared                       Listener
}

// Enabled reports that authentication is on: some listener asks who is calling.
func (s *Security) Enabled() bool {
	return slices.ContainsFunc(s.Listeners, func(l Listener) bool { return l.SASL || l.TLS && l.ClientAuth != "none" })
}

// Certificates is PEM, in files or in place.
type Certificates struct {
	// KeystoreFile has the chain, and the key too unless KeyFile is set.
	KeystoreFile, KeyFile, TruststoreFile string
	Chain, Key, Trusted                   string
}

// OAuth says which bearer tokens are accepted.
type OAuth struct {
	KeySetURL    string
	Issuer       string
	Audiences    []string
	SubjectClaim string
	ClockSkew    time.Duration
}

var securityTable = slices.Concat([]row[Broker]{
	{"listeners", "", list("NAME://HOST:PORT, ...", isEndpoint, func(b *Broker, items []string) { b.Security.listen = items }),
		"Where clients connect. `--listen` sets it too."},
	{"advertised.listeners", "", list("NAME://HOST:PORT, ...", isEndpoint, func(b *Broker, items []string) { b.Security.advertise = items }),
		"The address that the clients of each listener are told to use. `--advertise` sets it too."},
	{"listener.security.protocol.map", "", list("NAME:PROTOCOL, ... with PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", isProtocolEntry, func(b *Broker, items []string) { b.Security.protocols = items }),
		"The protocol of each listener that is not named after one."},

	{"max.connections.per.ip", "10000", integer(0, func(b *Broker, n int64) { b.Security.MaxConnectionsPerIP = int(n) }),
		"The most client connections from one address. Kafka has no limit by default."},
	{"max.connections.per.ip.overrides", "", list("IP:COUNT, ...", isConnectionOverride, storeConnectionOverrides),
		"Other limits for single addresses."},
	{"sasl.server.max.receive.size", "65536", integer(1024, func(b *Broker, n int64) { b.Security.LoginMaxBytes = int(n) }),
		"The largest request before a client has authenticated. Kafka's is 512 KiB."},
	{"splav.authentication.timeout.ms", "10000", integer(1, func(b *Broker, n int64) { b.Security.LoginTimeout = millis(n) }),
		"How long a new connection has for TLS and SASL."},
	{"connection.failed.authentication.delay.ms", "100", integer(0, func(b *Broker, n int64) { b.Security.FailedLoginDelay = millis(n) }),
		"How long the answer to a failed login is held back."},

	{"splav.peer.ssl.keystore.location", "", verbatim("a PEM file", func(b *Broker, path string) { b.Security.Peer.KeystoreFile = path }),
		"This node's certificate chain and key for other nodes, in place of a cluster secret."},
	{"splav.peer.ssl.key.location", "", verbatim("a PEM file", func(b *Broker, path string) { b.Security.Peer.KeyFile = path }),
		"Its key, if that is in a file of its own."},
	{"splav.peer.ssl.truststore.location", "", verbatim("a PEM file", func(b *Broker, path string) { b.Security.Peer.TruststoreFile = path }),
		"The authority that signs nodes' certificates. It must sign no client's."},
}, listenerTable)

// listenerTable has the settings that listener.name.NAME. may precede.
var listenerTable = []row[Broker]{
	{"ssl.keystore.type", "PEM", pemOnly(), "Java's key stores are not read."},
	{"ssl.keystore.location", "", verbatim("a PEM file", func(b *Broker, path string) { b.Security.shared.Certificates.KeystoreFile = path }),
		"The node's certificate chain and unencrypted key. It is read again when it changes."},
	{"splav.ssl.key.location", "", verbatim("a PEM file", func(b *Broker, path string) { b.Security.shared.Certificates.KeyFile = path }),
		"The key, if that is in a file of its own."},
	{"ssl.keystore.certificate.chain", "", secret(func(b *Broker, pem string) { b.Security.shared.Certificates.Chain = pem }),
		"The chain itself, in place of a file."},
	{"ssl.keystore.key", "", secret(func(b *Broker, pem string) { b.Security.shared.Certificates.Key = pem }),
		"The key itself, in place of a file."},
	{"ssl.truststore.type", "PEM", pemOnly(), "Java's trust stores are not read."},
	{"ssl.truststore.location", "", verbatim("a PEM file", func(b *Broker, path string) { b.Security.shared.Certificates.TruststoreFile = path }),
		"The authorities that sign clients' certificates. It is read again when it changes."},
	{"ssl.truststore.certificates", "", secret(func(b *Broker, pem string) { b.Security.shared.Certificates.Trusted = pem }),
		"Those certificates themselves, in place of a file."},
	{"ssl.client.auth", "none", oneOf([]string{"none", "requested", "required"}, func(b *Broker, choice string) { b.Security.shared.ClientAuth = choice }),
		"Whether clients show a certificate. As in Kafka, a SASL_SSL listener heeds this only under its own prefix."},
	{"ssl.enabled.protocols", "TLSv1.2,TLSv1.3", list("TLSv1.2, TLSv1.3", among("TLSv1.2", "TLSv1.3"), func(b *Broker, items []string) { b.Security.shared.TLSVersions = items }),
		"The versions of TLS."},
	{"ssl.principal.mapping.rules", "DEFAULT", verbatim("RULE:pattern/replacement/[LU] or DEFAULT, ...", func(b *Broker, rules string) { b.Security.shared.PrincipalRules = rules }),
		"How a certificate's subject becomes a user name. Patterns are RE2."},

	{"sasl.enabled.mechanisms", "", list("PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER", among(Plain, ScramSHA256, ScramSHA512, OAuthBearer), func(b *Broker, items []string) { b.Security.shared.Mechanisms = items }),
		"Empty, this is the first three, and OAUTHBEARER too if a key set is given."},
	{"connections.max.reauth.ms", "0", long(0, func(b *Broker, n int64) { b.Security.shared.MaxSession = millis(n) }),
		"A SASL client must authenticate again this often. With 0, only a token's expiry ends a session."},
	{"sasl.oauthbearer.jwks.endpoint.url", "", verbatim("an https: or file: URL", func(b *Broker, url string) { b.Security.shared.OAuth.KeySetURL = url }),
		"The keys that sign tokens. Plain http: is accepted on loopback."},
	{"sasl.oauthbearer.expected.issuer", "", verbatim("text", func(b *Broker, issuer string) { b.Security.shared.OAuth.Issuer = issuer }),
		"A token's `iss`. Required with a key set."},
	{"sasl.oauthbearer.expected.audience", "", list("names", func(item string) bool { return item != "" }, func(b *Broker, items []string) { b.Security.shared.OAuth.Audiences = items }),
		"A token's `aud` must have one of these. Required with a key set."},
	{"sasl.oauthbearer.sub.claim.name", "sub", verbatim("text", func(b *Broker, claim string) { b.Security.shared.OAuth.SubjectClaim = claim }),
		"The claim that has the user's name."},
	{"sasl.oauthbearer.clock.skew.seconds", "30", integer(0, func(b *Broker, n int64) { b.Security.shared.OAuth.ClockSkew = millis(n * 1000) }),
		"How far the issuer's clock may be from this node's."},
}

func verbatim(allowed string, store func(*Broker, string)) value[Broker] {
	return value[Broker]{kind: kmsg.ConfigTypeString, allowed: allowed, set: func(b *Broker, text string) (string, error) {
		store(b, text)
		return text, nil
	}}
}

// secret is never described. It refuses nothing, since an error would quote it.
func secret(store func(*Broker, string)) value[Broker] {
	v := verbatim("PEM", store)
	v.kind = kmsg.ConfigTypePassword
	return v
}

func pemOnly() value[Broker] {
	return value[Broker]{kind: kmsg.ConfigTypeString, allowed: "PEM", set: func(_ *Broker, text string) (string, error) {
		if !strings.EqualFold(text, "PEM") {
			return "", errors.New("want PEM; docs/security.md shows how to convert a JKS or PKCS12 store")
		}
		return "PEM", nil
	}}
}

func among(choices ...string) func(string) bool {
	return func(item string) bool { return slices.Contains(choices, item) }
}

func parseConnectionOverride(item string) (address netip.Addr, count int, err error) {
	colon := strings.LastIndexByte(item, ':')
	if address, err = netip.ParseAddr(strings.Trim(item[:max(colon, 0)], "[]")); err != nil {
		return address, 0, err
	}
	n, err := strconv.ParseUint(item[colon+1:], 10, 31)
	return address.Unmap(), int(n), err
}

func isConnectionOverride(item string) bool {
	_, _, err := parseConnectionOverride(item)
	return err == nil
}

func storeConnectionOverrides(b *Broker, items []string) {
	b.Security.MaxConnectionsByIP = map[netip.Addr]int{}
	for _, item := range items {
		address, count, _ := parseConnectionOverride(item)
		b.Security.MaxConnectionsByIP[address] = count
	}
}

// refuseJavaSecurity explains the settings of a secured Kafka that have no counterpart.
func refuseJavaSecurity(name string) error {
	for suffix, why := range map[string]string{
		"sasl.jaas.config":                "users are kept in the cluster; add them with splav user",
		"ssl.keystore.password":           "stores are PEM files, without a password; docs/security.md shows how to convert a JKS or PKCS12 store",
		"ssl.truststore.password":         "stores are PEM files, without a password; docs/security.md shows how to convert a JKS or PKCS12 store",
		"ssl.key.password":                "keys are unencrypted PEM; decrypt one with openssl pkey",
		"callback.handler.class":          "tokens are checked against sasl.oauthbearer.jwks.endpoint.url, and passwords against the cluster's users",
		"inter.broker.listener.name":      "nodes reach each other at --peers, under --cluster-secret-file",
		"security.inter.broker.protocol":  "nodes reach each other at --peers, under --cluster-secret-file",
		"mechanism.inter.broker.protocol": "nodes reach each other at --peers, under --cluster-secret-file",
	} {
		if strings.HasSuffix(name, suffix) {
			return fmt.Errorf("%s is not a setting here: %s", name, why)
		}
	}
	return nil
}

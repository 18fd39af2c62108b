package auth

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"log/slog"
	"math/big"
	"net"
	"time"

	"golang.org/x/time/rate"

	"splav/protocol"
	"splav/settings"
)

const (
	// minSecretBytes is high because whoever can connect can test guesses at leisure.
	minSecretBytes = 32
	maxSecrets     = 4
	// secretPeerName is the name in every certificate that comes of a secret.
	secretPeerName = "node.splav.invalid"
)

// PeerTLS makes nodes prove to each other that they belong, and encrypts their traffic.
type PeerTLS struct {
	files    reloading
	bySecret bool
	warning  rate.Sometimes
}

// NewPeerTLS returns nil if there is neither a secret nor a certificate for peers.
func NewPeerTLS(secretFile string, security *settings.Security, logger *slog.Logger) (*PeerTLS, error) {
	p := &PeerTLS{bySecret: secretFile != ""}
	p.files.logger, p.warning.Interval = logger, time.Minute
	own, parse, source := security.Peer, parseCertificates, "splav.peer.ssl"
	switch given := own != (settings.Certificates{}); {
	case !given && !p.bySecret:
		return nil, nil
	case given && p.bySecret:
		return nil, errors.New("give either --cluster-secret-file or the splav.peer.ssl settings, not both")
	case p.bySecret:
		parse, source = certificatesOfSecrets, "--cluster-secret-file"
		p.files.read = func() ([][]byte, error) { return readSecrets(secretFile) }
	default:
		if err := checkPeerCertificates(security); err != nil {
			return nil, err
		}
		p.files.read = func() ([][]byte, error) { return readPEM(own) }
	}
	p.files.parse = func(contents [][]byte) (*tls.Config, error) {
		config, err := parse(contents)
		if err == nil {
			config.MinVersion, config.ClientAuth = tls.VersionTLS13, tls.RequireAndVerifyClientCert
		}
		return config, err
	}
	if err := p.files.load(); err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return p, nil
}

func checkPeerCertificates(security *settings.Security) error {
	if security.Peer.KeystoreFile == "" || security.Peer.TruststoreFile == "" {
		return errors.New("certificates for peers need both splav.peer.ssl.keystore.location and splav.peer.ssl.truststore.location")
	}
	for _, l := range security.Listeners {
		if l.TLS && l.ClientAuth != "none" && shareAuthority(security.Peer, l.Certificates) {
			return fmt.Errorf("peers and the clients of listener %s are signed by the same authority, so any client could pose as a node; give peers their own, or use --cluster-secret-file", l.Name)
		}
	}
	return nil
}

// readSecrets returns the file's lines. All are trusted and the first is used,
// so that a secret can be replaced while the cluster runs.
func readSecrets(name string) (secrets [][]byte, err error) {
	text, err := readSmallFile(name)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(text) {
		if line = bytes.TrimSpace(line); len(line) >= minSecretBytes {
			secrets = append(secrets, line)
		} else if len(line) > 0 {
			return nil, fmt.Errorf("%s has a line of fewer than %d characters; make a secret with: openssl rand -hex 32", name, minSecretBytes)
		}
	}
	if len(secrets) == 0 || len(secrets) > maxSecrets {
		return nil, fmt.Errorf("%s must have from 1 to %d lines, each a secret; make one with: openssl rand -hex 32", name, maxSecrets)
	}
	return secrets, nil
}

// certificatesOfSecrets gives every node the same key, in a certificate that signs itself.
func certificatesOfSecrets(secrets [][]byte) (*tls.Config, error) {
	pool := x509.NewCertPool()
	config := &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: pool, ClientCAs: pool, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: secretPeerName}, DNSNames: []string{secretPeerName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
	}
	for _, secret := range secrets {
		seed, err := hkdf.Key(sha256.New, secret, nil, "splav peer key 1", ed25519.SeedSize)
		if err != nil {
			return nil, err
		}
		key := ed25519.NewKeyFromSeed(seed)
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		if err != nil {
			return nil, err
		}
		certificate, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, err
		}
		if pool.AddCert(certificate); config.Certificates == nil {
			config.Certificates = []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}
		}
	}
	return config, nil
}

// Listener shakes hands at a connection's first read, under the reader's deadline.
func (p *PeerTLS) Listener(plain net.Listener) net.Listener {
	return peerListener{plain, p.files.forServer()}
}

type peerListener struct {
	net.Listener
	config *tls.Config
}

func (l peerListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return protocol.NewTLSConn(socket, tls.Server, l.config), nil
}

// DialFunc opens a stream to a node.
type DialFunc = func(ctx context.Context, address string) (net.Conn, error)

// Dialer secures what plain opens, which is TCP if plain is nil.
func (p *PeerTLS) Dialer(plain DialFunc) DialFunc {
	if plain == nil {
		plain = func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}
	return func(ctx context.Context, address string) (net.Conn, error) {
		socket, err := plain(ctx, address)
		if err != nil {
			return nil, err
		}
		config := p.files.current().Clone()
		if config.ServerName, _, _ = net.SplitHostPort(address); p.bySecret {
			config.ServerName = secretPeerName
		}
		secured := protocol.NewTLSConn(socket, tls.Client, config)
		if err := secured.HandshakeContext(ctx); err != nil {
			socket.Close()
			if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
				p.warning.Do(func() {
					p.files.logger.Warn("a peer has another cluster secret, or a certificate that is not trusted", "peer", address, "error", err)
				})
			}
			return nil, fmt.Errorf("TLS with %s, which needs the same cluster secret or authority: %w", address, err)
		}
		return secured, nil
	}
}

package auth

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	"splav/settings"
)

const (
	// reloadInterval is how often, at most, a new connection has the files read again.
	reloadInterval = time.Second
	maxPEMBytes    = 4 << 20
)

var pemBoundary = regexp.MustCompile(`-----(BEGIN|END) [A-Z0-9 ]+-----`)

// ReadCertificates returns a tls.Config with the key pair, if one is given, and
// with the trusted authorities, if any are, as both its RootCAs and ClientCAs.
func ReadCertificates(c settings.Certificates) (*tls.Config, error) {
	contents, err := readPEM(c)
	if err != nil {
		return nil, err
	}
	return parseCertificates(contents)
}

// readPEM returns the chain, the key and the trusted certificates.
func readPEM(c settings.Certificates) (contents [][]byte, err error) {
	for _, source := range []struct{ text, file string }{
		{c.Chain, c.KeystoreFile}, {c.Key, cmp.Or(c.KeyFile, c.KeystoreFile)}, {c.Trusted, c.TruststoreFile},
	} {
		text := unfoldPEM(source.text)
		if source.text == "" && source.file != "" {
			if text, err = readSmallFile(source.file); err != nil {
				return nil, err
			}
			if !bytes.Contains(text, []byte("-----BEGIN ")) {
				return nil, fmt.Errorf("%s is not PEM; docs/security.md shows how to convert a JKS or PKCS12 store", source.file)
			}
		}
		contents = append(contents, text)
	}
	return contents, nil
}

// unfoldPEM restores the line breaks that a value in a properties file loses.
func unfoldPEM(text string) []byte {
	return pemBoundary.ReplaceAll([]byte(text), []byte("\n$0\n"))
}

func readSmallFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxPEMBytes+1))
	if len(text) > maxPEMBytes {
		return nil, fmt.Errorf("%s is larger than %d bytes", name, maxPEMBytes)
	}
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}

func parseCertificates(contents [][]byte) (*tls.Config, error) {
	chain, key, trusted := contents[0], contents[1], contents[2]
	// Without tickets, every connection is checked against the present authorities.
	config := &tls.Config{MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true}
	if bytes.Contains(key, []byte("BEGIN ENCRYPTED")) || bytes.Contains(key, []byte("4,ENCRYPTED")) {
		return nil, errors.New("the key is encrypted; decrypt it with openssl pkey, into a file that only its owner can read")
	}
	if len(chain) > 0 || len(key) > 0 {
		pair, err := tls.X509KeyPair(chain, key)
		if err != nil {
			return nil, fmt.Errorf("the certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if len(trusted) > 0 {
		pool := x509.NewCertPool()
		if !pool.AppendCertsFromPEM(trusted) {
			return nil, errors.New("the trust store has no certificate")
		}
		config.RootCAs, config.ClientCAs = pool, pool
	}
	return config, nil
}

// shareAuthority reports whether two trust stores have a certificate in common.
func shareAuthority(a, b settings.Certificates) bool {
	seen := map[string]bool{}
	for i, c := range []settings.Certificates{a, b} {
		contents, err := readPEM(c)
		if err != nil {
			return false // whoever loads them reports it
		}
		for block, rest := pem.Decode(contents[2]); block != nil; block, rest = pem.Decode(rest) {
			if i == 0 {
				seen[string(block.Bytes)] = true
			} else if seen[string(block.Bytes)] {
				return true
			}
		}
	}
	return false
}

// reloading is a tls.Config that follows the files it is made from.
type reloading struct {
	read   func() ([][]byte, error)
	parse  func([][]byte) (*tls.Config, error)
	logger *slog.Logger

	mu       sync.Mutex
	checked  time.Time
	contents [][]byte
	config   *tls.Config
	problem  string
}

func (r *reloading) load() error {
	r.checked = time.Now()
	contents, err := r.read()
	if err != nil || slices.EqualFunc(contents, r.contents, bytes.Equal) {
		return err
	}
	config, err := r.parse(contents)
	if err == nil {
		r.contents, r.config = contents, config
	}
	return err
}

// current keeps to the last good files while the new ones are broken or half written.
func (r *reloading) current() *tls.Config {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.checked) < reloadInterval {
		return r.config
	}
	if err := r.load(); err == nil {
		r.problem = ""
	} else if err.Error() != r.problem {
		r.problem = err.Error()
		r.logger.Warn("kept the previous certificates, since the new ones cannot be used", "error", err)
	}
	return r.config
}

// forServer looks for new files at each handshake.
func (r *reloading) forServer() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return r.current(), nil }}
}

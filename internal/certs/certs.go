// Package certs makes throw-away certificates and tokens for tests and benchmarks.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Certificate is one with its key.
type Certificate struct {
	parsed *x509.Certificate
	key    *ecdsa.PrivateKey
}

// NewAuthority makes a certificate that signs itself and others.
func NewAuthority() Certificate {
	return Certificate{}.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "authority " + rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// Issue signs a certificate for CN=name, which is good for loopback and for these hosts.
func (c Certificate) Issue(name string, hosts ...string) Certificate {
	return c.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: append([]string{"localhost"}, hosts...), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	})
}

func (c Certificate) sign(template *x509.Certificate) Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if c.key == nil {
		c = Certificate{template, key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 1, 0)
	return Certificate{must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, c.parsed, key.Public(), c.key)))), key}
}

// must is for calls that fail only on arguments that this package never gives.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// PEM is the certificate alone, as in a trust store.
func (c Certificate) PEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.parsed.Raw}))
}

// Keystore is the key and the certificate, as PEM.
func (c Certificate) Keystore() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(c.key))})) + c.PEM()
}

// Client trusts the authority c, and shows a certificate if it is given one.
func (c Certificate) Client(own ...Certificate) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	config.RootCAs.AddCert(c.parsed)
	for _, certificate := range own {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &tls.Certificate{Certificate: [][]byte{certificate.parsed.Raw}, PrivateKey: certificate.key}, nil
		}
	}
	return config
}

package protocol

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Listener is a port, and what a client must do there before it is served.
type Listener struct {
	net.Listener
	Name string
	// Readdress, if set, makes a reply name nodes by their addresses for this listener.
	Readdress func(kmsg.Response)

	// TLS is nil for plaintext.
	TLS *tls.Config
	// Identify names the holder of the certificate, if any, that the handshake verified.
	Identify func(tls.ConnectionState) (principal string, err error)

	// Mechanisms are those of SASL. If there are any, clients must use one.
	Mechanisms []string
	// Begin starts a login with one of Mechanisms, for a client at host.
	Begin func(mechanism, host string) Login

	// LoginTimeout is for TLS and SASL together, and LoginMaxBytes for each frame of SASL.
	LoginTimeout  time.Duration
	LoginMaxBytes int
}

// A Login takes a client's SASL messages in turn, until it returns a session or an
// error. The client is told only an error that wraps a *kerr.Error; any other
// closes the connection, which clients take as a reason to try again.
type Login func(ctx context.Context, message []byte) (reply []byte, session *Session, err error)

// Session is the outcome of a login.
type Session struct {
	Principal string
	// Lifetime is how soon the client must log in again. Zero is never.
	Lifetime time.Duration
	// Withdrawn, if set, reports that the credentials of the login are no longer
	// good. It is asked for every request.
	Withdrawn func() bool
}

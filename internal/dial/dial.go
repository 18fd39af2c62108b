// Package dial is how the commands and the benchmark get into a secured cluster.
package dial

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
)

const maxLoginReplyBytes = 1 << 20

// Access is a client's TLS and login. Either may be nil.
type Access struct {
	TLS  *tls.Config
	SASL sasl.Mechanism
}

// Options makes a franz-go client use a.
func (a Access) Options() (options []kgo.Opt) {
	if a.TLS != nil {
		options = append(options, kgo.DialTLSConfig(a.TLS))
	}
	if a.SASL != nil {
		options = append(options, kgo.SASL(a.SASL))
	}
	return options
}

// Open returns a bare connection that has logged in.
func (a Access) Open(ctx context.Context, address string) (net.Conn, error) {
	open := new(net.Dialer).DialContext
	if a.TLS != nil {
		open = (&tls.Dialer{Config: a.TLS}).DialContext
	}
	conn, err := open(ctx, "tcp", address)
	if err != nil || a.SASL == nil {
		return conn, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := LogIn(ctx, conn, a.SASL); err != nil {
		conn.Close()
		return nil, fmt.Errorf("logging in to %s: %w", address, err)
	}
	return conn, nil
}

// LogIn takes a connection through SASL.
func LogIn(ctx context.Context, conn net.Conn, mechanism sasl.Mechanism) error {
	handshake := kmsg.SASLHandshakeResponse{Version: 1}
	if err := Exchange(conn, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism.Name()}, &handshake); err != nil {
		return err
	}
	if err := kerr.ErrorForCode(handshake.ErrorCode); err != nil {
		return err
	}
	session, message, err := mechanism.Authenticate(ctx, conn.RemoteAddr().String())
	for done := false; !done && err == nil; {
		reply := kmsg.SASLAuthenticateResponse{Version: 1}
		if err := Exchange(conn, &kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: message}, &reply); err != nil {
			return err
		}
		if err = kerr.ErrorForCode(reply.ErrorCode); err == nil {
			done, message, err = session.Challenge(reply.SASLAuthBytes)
		}
	}
	return err
}

// Exchange sends a small request of a version without tagged fields, and reads its reply.
func Exchange(conn net.Conn, request kmsg.Request, response kmsg.Response) error {
	if _, err := conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, request, 0)); err != nil {
		return err
	}
	var header [8]byte // the size, and a correlation id that the size includes
	if _, err := io.ReadFull(conn, header[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(header[:]) - 4
	if size > maxLoginReplyBytes {
		return fmt.Errorf("a reply claims to be %d bytes", size)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(conn, body); err != nil {
		return err
	}
	return response.ReadFrom(body)
}

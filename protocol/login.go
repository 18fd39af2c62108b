package protocol

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxStrangers is how many connections may be authenticating at once. Past it the
// oldest is dropped, so that those who never finish cannot keep others out.
const maxStrangers = 4096

var (
	errLoginTimeout = fmt.Errorf("%w: it did not authenticate within splav.authentication.timeout.ms", errBadRequest)
	errCrowdedOut   = fmt.Errorf("%w: it was the oldest of %d that had yet to authenticate", errBadRequest, maxStrangers)
	errSessionOver  = errors.New("its session expired, and it did not authenticate again")
	errWithdrawn    = fmt.Errorf("%w: its user was deleted, or has a new password", errBadRequest)
)

// session is what a connection on a SASL listener has proved.
type session struct {
	mechanism string
	expires   time.Time // zero: never
	withdrawn func() bool
}

// admit takes a new connection through TLS and SASL.
func (c *connection) admit() error {
	if c.listener.TLS == nil && c.listener.Mechanisms == nil {
		return nil
	}
	stranger := claim{parking: &c.server.strangers, evict: func() { c.fail(errCrowdedOut) }}
	stranger.hold(minParkedBytes)
	defer stranger.hold(0)
	defer c.limitLogin().Stop()

	if secured, ok := c.stream.(*TLSConn); ok {
		err := secured.HandshakeContext(c.serving)
		if err == nil && c.listener.Mechanisms == nil {
			c.client.Principal, err = c.listener.Identify(secured.ConnectionState())
		}
		if err != nil {
			return blameHandshake(c.listener.Name, err)
		}
	}
	for c.listener.Mechanisms != nil && c.session.mechanism == "" {
		if err := c.serveStranger(); err != nil {
			return err
		}
		c.release()
	}
	return nil
}

func (c *connection) limitLogin() *time.Timer {
	return time.AfterFunc(c.listener.LoginTimeout, func() { c.fail(errLoginTimeout) })
}

func (c *connection) serveStranger() error {
	route, p, err := c.readRoute(c.listener.LoginMaxBytes)
	switch {
	case err != nil:
		return err
	case p.key != kmsg.ApiVersions && p.key != kmsg.SASLHandshake:
		return fmt.Errorf("%w: it sent %s before SASL, which listener %s requires", errBadRequest, p.key.Name(), c.listener.Name)
	case !route.serves(p.version):
		return c.refuseVersion(route, p)
	case p.key == kmsg.ApiVersions:
		return c.handle(route, p)
	default:
		return c.logIn(p)
	}
}

func (c *connection) logInAgain(p prefix) error {
	c.replier.drain()
	defer c.limitLogin().Stop()
	return c.logIn(p)
}

// logIn serves a SaslHandshake and all of the exchange that follows it.
func (c *connection) logIn(p prefix) error {
	request, err := c.readLoginRequest(p)
	if err != nil {
		return err
	}
	mechanism := request.(*kmsg.SASLHandshakeRequest).Mechanism
	var refusal error
	if !slices.Contains(c.listener.Mechanisms, mechanism) {
		refusal = fmt.Errorf("%w: it asked for %.40q, and listener %s has %s",
			kerr.UnsupportedSaslMechanism, mechanism, c.listener.Name, strings.Join(c.listener.Mechanisms, ", "))
	}
	response := &kmsg.SASLHandshakeResponse{ErrorCode: ErrorCode(refusal), SupportedMechanisms: c.listener.Mechanisms}
	if err := c.send(p, Reply{Body: response}); err != nil {
		return err
	}
	if refusal != nil {
		return fmt.Errorf("%w: %w", errBadRequest, refusal)
	}

	exchange := c.exchangeRequests
	if p.version == 0 {
		exchange = c.exchangeBareFrames
	}
	login := c.listener.Begin(mechanism, c.client.Host)
	for done := false; !done && err == nil; {
		err = exchange(func(message []byte) ([]byte, time.Duration, error) {
			reply, granted, err := login(c.serving, message)
			if done = granted != nil; !done {
				return reply, 0, err
			}
			return reply, granted.Lifetime, c.beginSession(mechanism, granted)
		})
	}
	return err
}

func (c *connection) beginSession(mechanism string, granted *Session) error {
	if c.session.mechanism != "" && (mechanism != c.session.mechanism || granted.Principal != c.client.Principal) {
		return fmt.Errorf("%w: a connection cannot change its user or mechanism", kerr.SaslAuthenticationFailed)
	}
	c.client.Principal, c.session = granted.Principal, session{mechanism: mechanism, withdrawn: granted.Withdrawn}
	if granted.Lifetime > 0 {
		c.session.expires = time.Now().Add(granted.Lifetime)
	}
	return nil
}

func (s *session) expired() bool { return !s.expires.IsZero() && time.Until(s.expires) < 0 }

func (s *session) isWithdrawn() bool { return s.withdrawn != nil && s.withdrawn() }

type loginStep func(message []byte) (reply []byte, lifetime time.Duration, err error)

// exchangeRequests serves one SaslAuthenticate.
func (c *connection) exchangeRequests(step loginStep) error {
	route, p, err := c.readRoute(c.listener.LoginMaxBytes)
	if err != nil {
		return err
	}
	if p.key != kmsg.SASLAuthenticate || !route.serves(p.version) {
		return fmt.Errorf("%w: it sent %s v%d in the middle of SASL", errBadRequest, p.key.Name(), p.version)
	}
	request, err := c.readLoginRequest(p)
	if err != nil {
		return err
	}
	reply, lifetime, refusal := step(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes)
	if refusal == nil {
		return c.send(p, Reply{Body: &kmsg.SASLAuthenticateResponse{SASLAuthBytes: reply, SessionLifetimeMillis: lifetime.Milliseconds()}})
	}
	if _, told := errors.AsType[*kerr.Error](refusal); told {
		// The refusal is what to report, even if the client has left.
		_ = c.send(p, Reply{Body: &kmsg.SASLAuthenticateResponse{ErrorCode: ErrorCode(refusal), ErrorMessage: ErrorMessage(refusal)}})
	}
	return fmt.Errorf("%w: %w", errBadRequest, refusal)
}

// exchangeBareFrames serves one message after version 0 of the handshake, where
// messages have only a size before them, and a refusal cannot be told.
func (c *connection) exchangeBareFrames(step loginStep) error {
	field, err := c.in.readFrame(c.serving, sizeBytes, 1)
	if err != nil {
		return err
	}
	size := int64(binary.BigEndian.Uint32(field))
	if size > int64(c.listener.LoginMaxBytes) {
		return fmt.Errorf("%w: a SASL message of %d bytes, and the limit is %d", errBadRequest, size, c.listener.LoginMaxBytes)
	}
	message, err := c.in.readFrame(c.serving, int(size), 1)
	if err != nil {
		return err
	}
	message = bytes.Clone(message)
	c.release()
	reply, _, err := step(message)
	if err != nil {
		return fmt.Errorf("%w: %w", errBadRequest, err)
	}
	c.out.buffer().Write(kbin.AppendBytes(nil, reply))
	return c.out.flush()
}

// readLoginRequest leaves nothing on the budget, since a login may wait.
func (c *connection) readLoginRequest(p prefix) (kmsg.Request, error) {
	if p.size > c.listener.LoginMaxBytes {
		return nil, fmt.Errorf("%w: %s has %d bytes, and the limit is %d", errBadRequest, p.key.Name(), p.size, c.listener.LoginMaxBytes)
	}
	defer c.release()
	frame, err := c.in.readFrame(c.serving, p.size, decodedWeight)
	if err != nil {
		return nil, err
	}
	return c.decode(p, frame)
}

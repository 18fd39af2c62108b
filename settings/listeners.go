package settings

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// DefaultListener is the name of a node's one listener, unless others are given.
	DefaultListener = "PLAINTEXT"

	listenerPrefix = "listener.name."
	maxListeners   = 16
)

var (
	listenerName      = regexp.MustCompile(`^[A-Z0-9_-]{1,64}$`)
	securityProtocols = []string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}
)

// Listener is one port for clients.
type Listener struct {
	Name string
	// Address and Advertised are HOST:PORT, or empty if the settings do not say.
	Address, Advertised string
	TLS, SASL           bool

	Certificates   Certificates
	TLSVersions    []string
	ClientAuth     string // none, requested or required
	PrincipalRules string

	Mechanisms []string
	MaxSession time.Duration // zero: no limit
	OAuth      OAuth
}

// Authenticates reports that no client gets in without proving who it is.
func (l *Listener) Authenticates() bool { return l.SASL || l.TLS && l.ClientAuth == "required" }

func cutEndpoint(item string) (name, address string) {
	name, address, _ = strings.Cut(item, "://")
	return strings.ToUpper(name), address
}

func isEndpoint(item string) bool {
	name, address := cutEndpoint(item)
	_, _, err := net.SplitHostPort(address)
	return err == nil && listenerName.MatchString(name)
}

func cutProtocolEntry(item string) (name, protocol string) {
	name, protocol, _ = strings.Cut(strings.ToUpper(item), ":")
	return strings.TrimSpace(name), strings.TrimSpace(protocol)
}

func isProtocolEntry(item string) bool {
	name, protocol := cutProtocolEntry(item)
	return listenerName.MatchString(name) && slices.Contains(securityProtocols, protocol)
}

// resolve makes Listeners, each with the shared settings under its own.
func (s *Security) resolve(given map[string]string) error {
	listen := s.listen
	if len(listen) == 0 {
		listen = []string{DefaultListener + "://"}
	}
	if len(listen) > maxListeners {
		return fmt.Errorf("there are %d listeners, and the limit is %d", len(listen), maxListeners)
	}
	for _, item := range listen {
		l := s.shared
		l.Name, l.Address = cutEndpoint(item)
		if s.listener(l.Name) != nil {
			return fmt.Errorf("two listeners are named %s; name them apart, and give their protocols in listener.security.protocol.map", l.Name)
		}
		protocol := s.protocol(l.Name)
		if protocol == "" {
			return fmt.Errorf("listener %s has no protocol; add %[1]s:SASL_SSL or the like to listener.security.protocol.map", l.Name)
		}
		l.TLS, l.SASL = strings.HasSuffix(protocol, "SSL"), strings.HasPrefix(protocol, "SASL")
		if l.SASL {
			l.ClientAuth = "none"
		}
		s.Listeners = append(s.Listeners, l)
	}
	for _, item := range s.advertise {
		name, address := cutEndpoint(item)
		l := s.listener(name)
		if l == nil || l.Advertised != "" {
			return fmt.Errorf("advertised.listeners must name each listener at most once, and no other, but has %s", item)
		}
		l.Advertised = address
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if strings.HasPrefix(name, listenerPrefix) {
			if err := s.override(name, given[name]); err != nil {
				return err
			}
		}
	}
	for i := range s.Listeners {
		if err := s.Listeners[i].complete(); err != nil {
			return fmt.Errorf("listener %s: %w", s.Listeners[i].Name, err)
		}
	}
	return nil
}

func (s *Security) listener(name string) *Listener {
	if i := slices.IndexFunc(s.Listeners, func(l Listener) bool { return l.Name == name }); i >= 0 {
		return &s.Listeners[i]
	}
	return nil
}

func (s *Security) protocol(listener string) string {
	for _, item := range s.protocols {
		if name, protocol := cutProtocolEntry(item); name == listener {
			return protocol
		}
	}
	if slices.Contains(securityProtocols, listener) {
		return listener
	}
	return ""
}

// override applies listener.name.NAME.SETTING.
func (s *Security) override(name, text string) error {
	owner, setting, _ := strings.Cut(strings.TrimPrefix(name, listenerPrefix), ".")
	l := s.listener(strings.ToUpper(owner))
	if l == nil {
		return fmt.Errorf("%s is for a listener that is not in listeners", name)
	}
	if rest, found := strings.CutPrefix(setting, "oauthbearer.sasl.oauthbearer."); found {
		setting = "sasl.oauthbearer." + rest
	}
	r, known := find(listenerTable, setting)
	if !known {
		if err := refuseJavaSecurity(name); err != nil {
			return err
		}
		return fmt.Errorf("%s: %w", name, unknownName("listener setting", setting, listenerTable))
	}
	scratch := Broker{Security: Security{shared: *l}}
	r.name = name
	_, err := r.apply(&scratch, text)
	*l = scratch.Security.shared
	return err
}

func (l *Listener) complete() error {
	if len(l.Mechanisms) == 0 {
		if l.Mechanisms = []string{Plain, ScramSHA256, ScramSHA512}; l.OAuth.KeySetURL != "" {
			l.Mechanisms = append(l.Mechanisms, OAuthBearer)
		}
	}
	c, oauth := l.Certificates, l.OAuth
	switch {
	case l.TLS && c.KeystoreFile == "" && c.Chain == "":
		return errors.New("TLS needs ssl.keystore.location, a PEM file with the node's certificate and key")
	case l.TLS && len(l.TLSVersions) == 0:
		return errors.New("ssl.enabled.protocols is empty")
	case l.TLS && l.ClientAuth != "none" && c.TruststoreFile == "" && c.Trusted == "":
		return errors.New("ssl.client.auth needs ssl.truststore.location, a PEM file with the authorities that sign clients' certificates")
	case l.SASL && slices.Contains(l.Mechanisms, OAuthBearer) && (oauth.KeySetURL == "" || oauth.Issuer == "" || len(oauth.Audiences) == 0):
		return errors.New("OAUTHBEARER needs sasl.oauthbearer.jwks.endpoint.url, sasl.oauthbearer.expected.issuer and sasl.oauthbearer.expected.audience")
	}
	return nil
}

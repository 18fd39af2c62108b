package splav

import (
	"log/slog"
	"net"
	"strings"
	"testing"
)

// TestWhatMayBeExposed binds nothing.
func TestWhatMayBeExposed(t *testing.T) {
	peers := map[int32]string{0: "192.0.2.1:9192", 1: "192.0.2.2:9192"}
	withTLS := func(clientAuth string) map[string]string {
		return map[string]string{"ssl.keystore.location": "k", "ssl.truststore.location": "t", "ssl.client.auth": clientAuth}
	}
	for name, c := range map[string]struct {
		config  Config
		secret  bool
		refusal string
	}{
		"the defaults":          {},
		"loopback by IPv6":      {config: Config{Listen: "[::1]:1", HTTPListen: "127.0.0.2:1", PeerListen: "127.0.0.1:2"}},
		"plaintext":             {config: Config{Listen: "192.0.2.1:9092"}, refusal: "--allow-anonymous"},
		"a wildcard":            {config: Config{Listen: ":9092", Advertise: "localhost:9092"}, refusal: "--allow-anonymous"},
		"plaintext on purpose":  {config: Config{Listen: "192.0.2.1:9092", HTTPListen: ":8081", AllowAnonymous: true}},
		"SASL":                  {config: Config{Listen: "SASL_PLAINTEXT://192.0.2.1:9092", HTTPListen: ":8081"}},
		"a second listener":     {config: Config{Listen: "SASL_PLAINTEXT://192.0.2.1:1,PLAINTEXT://192.0.2.1:2"}, refusal: "listener PLAINTEXT"},
		"TLS alone":             {config: Config{Listen: "SSL://192.0.2.1:1", Settings: withTLS("none")}, refusal: "listener SSL"},
		"optional certificates": {config: Config{Listen: "SSL://192.0.2.1:1", Settings: withTLS("requested")}, refusal: "listener SSL"},
		"mutual TLS":            {config: Config{Listen: "SSL://192.0.2.1:1", Settings: withTLS("required")}},
		"HTTP":                  {config: Config{HTTPListen: "0.0.0.0:8081"}, refusal: "--http-listen"},
		"HTTP after plaintext":  {config: Config{Listen: "PLAINTEXT://127.0.0.1:1,SASL_PLAINTEXT://192.0.2.1:2", HTTPListen: ":8081"}, refusal: "--http-listen"},
		"peers":                 {config: Config{Peers: peers, AllowAnonymous: true}, refusal: "--cluster-secret-file"},
		"a node that joins":     {config: Config{PeerListen: ":9192"}, refusal: "--cluster-secret-file"},
		"peers with a secret":   {config: Config{Peers: peers}, secret: true},
	} {
		values, err := c.config.BrokerSettings()
		if err == nil {
			err = c.config.checkExposure(c.config.placeListeners(values.Security.Listeners), c.secret)
		}
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, want a refusal with %q", name, err, c.refusal)
		}
	}
}

// posing is a listener on loopback that claims another address.
type posing struct{ net.Listener }

func (posing) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 9092} }

func TestAnExposedListenerThatIsPassedInIsRefusedToo(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	node, err := Start(t.Context(), Config{DataDir: t.TempDir(), Listener: posing{listener}, Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		node.Close()
	}
	if err == nil || !strings.Contains(err.Error(), "--allow-anonymous") {
		t.Fatalf("got %v, want a refusal", err)
	}
}

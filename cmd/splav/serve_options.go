package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"splav"
)

// serveConfig is what the options of serve come to.
type serveConfig struct {
	splav.Config
	logLevel, logFormat string
}

// A nodeOption says where or how a node runs. Its one row gives the flag, the
// variable, the keys in server.properties and the line in docs/configuration.md.
type nodeOption struct {
	flag    string
	keys    []string
	initial string
	help    string
	set     func(c *serveConfig, text string) error
}

func (o nodeOption) isSwitch() bool { return o.initial == "false" }

var nodeOptions = []nodeOption{
	{"node-id", []string{"node.id", "broker.id"}, "1", "this node's `id`, unique in the cluster",
		func(c *serveConfig, text string) (err error) { c.NodeID, err = parseNodeID(text); return err }},
	{"data-dir", []string{"log.dirs", "log.dir"}, "splav-data", "the `directory` for this node's data",
		store(func(c *serveConfig) *string { return &c.DataDir })},
	{"listen", nil, "", "the `address` to serve clients on (default: " + splav.DefaultListen + ")",
		store(func(c *serveConfig) *string { return &c.Listen })},
	{"advertise", nil, "", "the `address` that clients are told to use (default: --listen)",
		store(func(c *serveConfig) *string { return &c.Advertise })},

	{"peers", []string{"splav.peers"}, "", "every founding node, this one included, as `id=host:port,...`",
		func(c *serveConfig, text string) (err error) { c.Peers, err = parsePeers(text); return err }},
	{"peer-listen", []string{"splav.peer.listen"}, "", "the `address` to serve peers on (default: this node's in --peers)",
		store(func(c *serveConfig) *string { return &c.PeerListen })},
	{"join", []string{"splav.join"}, "", "the peer `address` of any node of a running cluster, to join it",
		store(func(c *serveConfig) *string { return &c.Join })},

	{"cluster-secret-file", []string{"splav.cluster.secret.file"}, "", "a `file` with a secret that all nodes share, to authenticate and encrypt to each other",
		store(func(c *serveConfig) *string { return &c.ClusterSecretFile })},
	{"admin-user", []string{"splav.admin.user"}, splav.DefaultAdminUser, "the `name` of the first admin",
		store(func(c *serveConfig) *string { return &c.AdminUser })},
	{"admin-password-file", []string{"splav.admin.password.file"}, "", "a `file` with the first admin's password, which " + adminPasswordVariable + " can hold instead", setAdminPassword},
	{"allow-anonymous", []string{"splav.allow.anonymous"}, "false", "let anyone in without authentication, also on addresses other than loopback",
		func(c *serveConfig, text string) (err error) { c.AllowAnonymous, err = parseSwitch(text); return err }},

	{"http-listen", []string{"splav.http.listen"}, "", "the `address` to serve HTTP on, or off (default: " + splav.DefaultHTTPListen + " beside the default --listen, or else a free port on its host)",
		store(func(c *serveConfig) *string { return &c.HTTPListen })},
	{"http-advertise", []string{"splav.http.advertise"}, "", "the `URL` that commands are told to use for HTTP (default: from --http-listen and --advertise)",
		store(func(c *serveConfig) *string { return &c.HTTPAdvertise })},
	{"http-hosts", []string{"splav.http.hosts"}, "", "more host `names` by which callers without credentials may ask for this node, separated by commas",
		func(c *serveConfig, text string) error { c.HTTPHosts = splitList(text); return nil }},

	{"log-level", []string{"splav.log.level"}, "info", "the lowest `level` to log: debug, info, warn or error",
		store(func(c *serveConfig) *string { return &c.logLevel })},
	{"log-format", []string{"splav.log.format"}, "text", "the `format` of log lines: text or json",
		store(func(c *serveConfig) *string { return &c.logFormat })},
}

func addNodeOptions(cmd *cobra.Command) {
	for _, o := range nodeOptions {
		if o.isSwitch() {
			cmd.Flags().Bool(o.flag, false, o.help)
		} else {
			cmd.Flags().String(o.flag, o.initial, o.help)
		}
	}
}

// apply sets the option from its flag, or else from its first key that has a
// value. It takes its keys out of values.
func (o nodeOption) apply(c *serveConfig, flag *pflag.Flag, values map[string]string) error {
	source, text := "--"+o.flag+" or "+variableFor(flag), flag.Value.String()
	for _, key := range slices.Backward(o.keys) {
		value := strings.TrimSpace(values[key])
		if delete(values, key); value == "" || flag.Changed {
			continue
		}
		switch {
		case source == "broker.id" && text != value:
			return errors.New("node.id and broker.id differ")
		case strings.Contains(value, " #") || strings.Contains(value, "\t#"):
			return fmt.Errorf("the value of %s seems to end in a comment, which needs a line of its own", key)
		case strings.ContainsRune(value, utf8.RuneError):
			return fmt.Errorf("the value of %s is not UTF-8; save the file in that encoding", key)
		case strings.ContainsAny(value[:1], `"'`):
			return fmt.Errorf("the value of %s is in quotes, which would be part of it", key)
		}
		source, text = key, value
	}
	if source == "log.dirs" && strings.Contains(text, ",") {
		return errors.New("log.dirs names several directories, and a node has one; join the disks into one volume")
	}
	if err := o.set(c, text); err != nil {
		return fmt.Errorf("invalid value %.100q for %s: %w", text, source, err)
	}
	return nil
}

func store(field func(*serveConfig) *string) func(*serveConfig, string) error {
	return func(c *serveConfig, text string) error {
		*field(c) = text
		return nil
	}
}

func splitList(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func parseSwitch(text string) (bool, error) {
	if text = strings.ToLower(text); text != "true" && text != "false" {
		return false, errors.New("want true or false")
	}
	return text == "true", nil
}

func parseNodeID(text string) (int32, error) {
	id, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("want a whole number, 0 to %d", math.MaxInt32)
	}
	return int32(id), nil
}

func parsePeers(text string) (map[int32]string, error) {
	peers := map[int32]string{}
	for _, entry := range splitList(text) {
		idText, address, found := strings.Cut(entry, "=")
		id, err := parseNodeID(idText)
		if !found || err != nil {
			return nil, errors.New(strconv.Quote(entry) + " is not ID=HOST:PORT")
		}
		if _, repeated := peers[id]; repeated {
			return nil, fmt.Errorf("it names node %d twice", id)
		}
		peers[id] = address
	}
	return peers, nil
}

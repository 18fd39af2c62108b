package launch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// BuildSplav compiles the splav command into dir. The working directory must
// be inside splav's module, or one that requires it.
func BuildSplav(ctx context.Context, dir string) (binary string, err error) {
	binary, err = filepath.Abs(filepath.Join(dir, "splav"))
	if err != nil {
		return "", err
	}
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "splav").Output()
	if err != nil {
		return "", fmt.Errorf("find splav's source (run this inside its checkout): %w", err)
	}
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, "./cmd/splav")
	build.Dir = strings.TrimSpace(string(root))
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build splav: %w\n%s", err, output)
	}
	return binary, nil
}

func newSplavCluster(options Options) (*Cluster, error) {
	if options.Binary == "" {
		return nil, errors.New("launch: Options.Binary is empty; see BuildSplav")
	}
	return newCluster(options)
}

// Splav starts a cluster of `splav serve` processes and waits until it is
// ready. ctx bounds only the start.
func Splav(ctx context.Context, options Options) (*Cluster, error) {
	c, err := newSplavCluster(options)
	if err != nil {
		return nil, err
	}
	for _, n := range c.nodes {
		args := c.serveArguments(n, options)
		n.command = func() *exec.Cmd { return options.splavCommand(args) }
	}
	return c.boot(ctx)
}

func (o Options) splavCommand(args []string) *exec.Cmd {
	cmd := o.command(o.Binary, args...)
	// The user's own SPLAV_* variables are meant for another cluster.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SPLAV_") })
	return cmd
}

func (c *Cluster) serveArguments(n *Node, options Options) []string {
	args := []string{"serve", "--node-id", fmt.Sprint(n.id), "--data-dir", n.dataDir, "--listen", n.address, "--http-listen", n.httpAddress}
	if len(c.nodes) > 1 {
		peers := c.peerList("=", func(to *Node) string {
			if options.PeerRoute == nil || to == n {
				return to.peerAddress
			}
			return options.PeerRoute(n.id, to.id, to.peerAddress)
		})
		args = append(args, "--peer-listen", n.peerAddress, "--peers", peers)
	}
	args = append(args, c.secrets.splavArguments(n)...)
	for _, name := range slices.Sorted(maps.Keys(options.Settings)) {
		args = append(args, "--set", name+"="+options.Settings[name])
	}
	return args
}

// peerList joins each node's id and address with separator.
func (c *Cluster) peerList(separator string, address func(*Node) string) string {
	peers := make([]string, len(c.nodes))
	for i, n := range c.nodes {
		peers[i] = fmt.Sprint(n.id) + separator + address(n)
	}
	return strings.Join(peers, ",")
}

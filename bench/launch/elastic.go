package launch

import (
	"os/exec"
	"slices"
)

// Unjoined lays out splav nodes that know nothing of each other, and starts
// none. Each founds a cluster of its own, unless it is told to Join first.
func Unjoined(options Options) (*Cluster, error) {
	c, err := newSplavCluster(options)
	if err != nil {
		return nil, err
	}
	for _, n := range c.nodes {
		alone := &Cluster{nodes: []*Node{n}}
		args := append(alone.serveArguments(n, options), "--peer-listen", n.peerAddress)
		n.command = func() *exec.Cmd { return options.splavCommand(args) }
	}
	return c, nil
}

// Join has the node started with --join from now on.
func (n *Node) Join(member *Node) {
	command := n.command
	n.command = func() *exec.Cmd {
		cmd := command()
		cmd.Args = slices.Concat(cmd.Args, []string{"--join", member.peerAddress})
		return cmd
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"splav"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "serve", Short: "Run one node", Args: arguments(0, 0),
		Long: `Run one node. With no flags it is a whole cluster, on ` + splav.DefaultListen + `. A cluster of
several is founded once all of its --peers have started. SIGTERM or Ctrl-C hands
leadership over and stops the node. Every flag has a variable, such as SPLAV_DATA_DIR.`,
		Example: `  splav serve
  splav serve --node-id 1 --data-dir /var/lib/splav --listen 10.0.0.1:9092 \
    --peers 1=10.0.0.1:9192,2=10.0.0.2:9192,3=10.0.0.3:9192 --set num.partitions=4`,
	}
	var config splav.Config
	flags := cmd.Flags()
	flags.Int32Var(&config.NodeID, "node-id", 1, "this node's id, unique in the cluster")
	flags.StringVar(&config.DataDir, "data-dir", "splav-data", "the `directory` for this node's data")
	flags.StringVar(&config.Listen, "listen", splav.DefaultListen, "the `address` to serve clients on")
	flags.StringVar(&config.Advertise, "advertise", "", "the `address` that clients are told to use (default: --listen)")
	flags.StringVar(&config.PeerListen, "peer-listen", "", "the `address` to serve peers on (default: this node's in --peers)")
	peers := flags.String("peers", "", "every founding node, this one included, as `id=host:port,...`")
	node := addNodeFlags(cmd, "info")
	supervised := flags.Bool("stop-with-stdin", false, "stop when standard input closes")
	flags.Lookup("stop-with-stdin").Hidden = true

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if config.Peers, err = parsePeers(*peers); err != nil {
			return err
		}
		if config.Settings, err = node.settings(); err != nil {
			return err
		}
		level, err := node.level()
		if err != nil {
			return err
		}
		config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level})).With("node", config.NodeID)
		ctx, stop := context.WithCancel(cmd.Context())
		defer stop()
		if *supervised {
			go func() {
				defer stop()
				_, _ = io.Copy(io.Discard, cmd.InOrStdin())
			}()
		}
		return serve(ctx, config)
	}
	return cmd
}

func serve(ctx context.Context, config splav.Config) error {
	node, err := splav.Start(ctx, config)
	if err != nil {
		if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
			config.Logger.Info("stopped before the cluster was ready")
			return nil
		}
		return err
	}
	config.Logger.Info("serving clients", "address", node.Address(), "cluster", node.ClusterID(), "data", config.DataDir)
	select {
	case err := <-node.Failed():
		return errors.Join(err, node.Close())
	case <-ctx.Done():
		config.Logger.Info("stopping")
		return node.Close()
	}
}

func parsePeers(text string) (map[int32]string, error) {
	peers := map[int32]string{}
	for entry := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		idText, address, found := strings.Cut(entry, "=")
		id, err := strconv.ParseInt(idText, 10, 32)
		if !found || err != nil {
			return nil, fmt.Errorf("--peers: %q is not ID=HOST:PORT", entry)
		}
		if _, repeated := peers[int32(id)]; repeated {
			return nil, fmt.Errorf("--peers names node %d twice", id)
		}
		peers[int32(id)] = address
	}
	return peers, nil
}

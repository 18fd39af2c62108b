package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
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
	file := addNodeFlags(cmd)
	addNodeOptions(cmd)
	supervised := cmd.Flags().Bool("stop-with-stdin", false, "stop when standard input closes")
	cmd.Flags().Lookup("stop-with-stdin").Hidden = true

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := configure(cmd, file)
		if err != nil {
			return err
		}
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
	config.Logger.Info("serving clients", "address", node.Address(), "http", node.HTTPURL(), "cluster", node.ClusterID(), "data", config.DataDir)
	select {
	case err := <-node.Failed():
		return errors.Join(err, node.Close())
	case <-ctx.Done():
		config.Logger.Info("stopping")
		return node.Close()
	}
}

// configure lays the flags and their variables over the settings, and those over the defaults.
func configure(cmd *cobra.Command, file *nodeFlags) (splav.Config, error) {
	var c serveConfig
	values, err := file.given()
	if err != nil {
		return c.Config, err
	}
	for _, option := range nodeOptions {
		if err := option.apply(&c, cmd.Flags().Lookup(option.flag), values); err != nil {
			return c.Config, err
		}
	}
	if c.Logger, err = newLogger(cmd.ErrOrStderr(), c.logLevel, c.logFormat); err != nil {
		return c.Config, err
	}
	c.Logger = c.Logger.With("node", c.NodeID)
	checked, err := adaptSettings(&c, values)
	if err != nil {
		return c.Config, err
	}
	switch c.HTTPListen {
	case "":
		c.HTTPListen = httpBeside(cmp.Or(c.Listen, checked.Security.Listeners[0].Address, splav.DefaultListen))
	case "off":
		c.HTTPListen = ""
	}
	return c.Config, nil
}

// httpBeside picks an address for HTTP that no other node on the machine would pick.
func httpBeside(listen string) string {
	first, _, _ := strings.Cut(listen, ",")
	if _, address, named := strings.Cut(first, "://"); named {
		first = address
	}
	if first == splav.DefaultListen {
		return splav.DefaultHTTPListen
	}
	host, _, _ := net.SplitHostPort(first) // Start refuses a bad one
	return net.JoinHostPort(host, "0")
}

func newLogger(out io.Writer, levelName, format string) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(levelName)) != nil {
		return nil, fmt.Errorf("--log-level %q: want debug, info, warn or error", levelName)
	}
	switch strings.ToLower(format) {
	case "text":
		return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: level})), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, &slog.HandlerOptions{Level: level})), nil
	}
	return nil, fmt.Errorf("--log-format %q: want text or json", format)
}

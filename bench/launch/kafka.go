package launch

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"

	"github.com/google/uuid"
	"github.com/magiconair/properties"
)

var (
	// serverJVM is what kafka-server-start.sh passes, less the garbage
	// collector's log and the JMX agent, which would listen beyond loopback.
	serverJVM = []string{
		"-Xmx1G", "-Xms1G", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
		"-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent",
		"-XX:MaxInlineLevel=15", "-Djava.awt.headless=true",
	}
	lightJVM = []string{"-Xmx512M", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.awt.headless=true"}
)

// Kafka starts Apache Kafka in KRaft mode, each node both broker and
// controller, and waits until it is ready. Topics default to three replicas
// and a majority in sync, as in splav. ctx bounds only the start.
func Kafka(ctx context.Context, options Options) (*Cluster, error) {
	classpath, err := KafkaClasspath(ctx)
	if err != nil {
		return nil, err
	}
	c, err := newCluster(options)
	if err != nil {
		return nil, err
	}
	jvm := serverJVM
	if options.LightJVM {
		jvm = lightJVM
	}
	id := uuid.New()
	clusterID := base64.RawURLEncoding.EncodeToString(id[:])
	for _, n := range c.nodes {
		configFile := n.dataDir + ".properties"
		if err := writeProperties(configFile, c.kafkaSettings(n, options)); err != nil {
			c.Close()
			return nil, err
		}
		n.format = func(ctx context.Context) error { return formatKafkaStorage(ctx, clusterID, configFile) }
		n.command = func() *exec.Cmd {
			return options.command("java", slices.Concat(jvm,
				[]string{"-Dkafka.log.level=INFO", "-cp", classpath, "kafka.Kafka", configFile})...)
		}
	}
	return c.boot(ctx)
}

// KafkaTool returns a command, not yet started, that runs a Java class (or
// source file) with Kafka's jars. Warnings go to its standard error.
func KafkaTool(ctx context.Context, class string, args ...string) (*exec.Cmd, error) {
	return javaCommand(ctx, lightJVM, class, args)
}

// KafkaLoadTool is KafkaTool with the full compiler, for a client whose speed counts.
func KafkaLoadTool(ctx context.Context, class string, args ...string) (*exec.Cmd, error) {
	return javaCommand(ctx, []string{"-Xmx512M", "-Duser.language=en", "-Duser.country=US"}, class, args)
}

func javaCommand(ctx context.Context, jvm []string, class string, args []string) (*exec.Cmd, error) {
	classpath, err := KafkaClasspath(ctx)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "java", slices.Concat(jvm,
		[]string{"-Dkafka.log.level=WARN", "-cp", classpath, class}, args)...)
	cmd.SysProcAttr = dieWithParent()
	return cmd, nil
}

func (c *Cluster) kafkaSettings(n *Node, options Options) map[string]string {
	replicas := min(len(c.nodes), 3)
	factor, majority := strconv.Itoa(replicas), strconv.Itoa(replicas/2+1)
	settings := map[string]string{
		"process.roles":             "broker,controller",
		"node.id":                   fmt.Sprint(n.id),
		"log.dirs":                  n.dataDir,
		"listeners":                 "PLAINTEXT://" + n.address + ",CONTROLLER://" + n.peerAddress,
		"advertised.listeners":      "PLAINTEXT://" + n.address,
		"controller.listener.names": "CONTROLLER",
		"controller.quorum.voters":  c.peerList("@", func(n *Node) string { return n.peerAddress }),

		"default.replication.factor":                       factor,
		"offsets.topic.replication.factor":                 factor,
		"transaction.state.log.replication.factor":         factor,
		"share.coordinator.state.topic.replication.factor": factor,
		"min.insync.replicas":                              majority,
		"transaction.state.log.min.isr":                    majority,
		"share.coordinator.state.topic.min.isr":            majority,
	}
	if options.PeerRoute != nil {
		// Kafka serves no HTTP, so that port is free for a listener that only brokers use.
		settings["listeners"] += ",BROKERS://" + n.httpAddress
		settings["advertised.listeners"] += ",BROKERS://" + options.PeerRoute(0, n.id, n.httpAddress)
		settings["listener.security.protocol.map"] = "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,BROKERS:PLAINTEXT"
		settings["inter.broker.listener.name"] = "BROKERS"
	}
	maps.Copy(settings, c.secrets.kafkaSettings(n))
	maps.Copy(settings, options.Settings)
	return settings
}

func writeProperties(name string, settings map[string]string) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := properties.LoadMap(settings).Write(file, properties.ISO_8859_1); err != nil {
		return err
	}
	return file.Close()
}

func formatKafkaStorage(ctx context.Context, clusterID, configFile string) error {
	// The id may begin with a dash, so it cannot be an argument of its own.
	cmd, err := KafkaTool(ctx, "kafka.tools.StorageTool", "format", "--cluster-id="+clusterID, "--config", configFile)
	if err != nil {
		return err
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("format Kafka's storage (Kafka needs Java 17 or later): %w\n%s", err, output)
	}
	return nil
}

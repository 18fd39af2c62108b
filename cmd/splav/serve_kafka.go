package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"splav/settings"
)

// adaptSettings gives c the broker settings among values, which may have been
// written for Apache Kafka, unless the node would be less than they ask for.
func adaptSettings(c *serveConfig, values map[string]string) (*settings.Broker, error) {
	var keys []string
	for _, option := range nodeOptions {
		keys = append(keys, option.keys...)
	}
	adapted, err := settings.Adapt(values, keys)
	if err != nil {
		return nil, err
	}
	c.Settings = adapted.Settings
	checked, err := c.BrokerSettings()
	if err != nil {
		return nil, err
	}
	if err := checked.CheckAuthorizer(); err != nil {
		return nil, err
	}
	alone := len(c.Peers) == 0 && c.Join == ""
	if alone && adapted.Clustered != "" {
		return nil, fmt.Errorf("%s shows that this node is one of several, but it would be a cluster of its own.\n"+
			"Name the nodes with --peers 1=HOST:PORT,2=HOST:PORT,..., or remove the setting", adapted.Clustered)
	}
	if peer := checked.Security.Peer; !alone && adapted.PeerSecurity != "" && c.ClusterSecretFile == "" && peer.KeystoreFile == "" {
		return nil, fmt.Errorf("%s secures the traffic between Kafka's nodes; to do that here, give --cluster-secret-file", adapted.PeerSecurity)
	}
	if _, err := os.Stat(filepath.Join(c.DataDir, "meta.properties")); err == nil {
		return nil, fmt.Errorf("%s holds Apache Kafka's data, which splav does not read; give another --data-dir", c.DataDir)
	}
	if len(adapted.Dropped) > 0 {
		c.Logger.Info("these settings of Apache Kafka's do not apply", "settings", strings.Join(adapted.Dropped, ","))
	}
	return checked, nil
}

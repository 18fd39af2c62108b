package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Names lists the broker settings.
func Names() []string {
	names := make([]string, len(brokerTable))
	for i, r := range brokerTable {
		names[i] = r.name
	}
	return names
}

// Adapted is settings that may have been written for Apache Kafka, sorted out.
type Adapted struct {
	// Settings are for NewBroker.
	Settings map[string]string
	// Dropped names what does not apply here.
	Dropped []string
	// Clustered names a dropped setting that shows the node was one of several.
	Clustered string
	// PeerSecurity names a dropped setting that secured the traffic between nodes.
	PeerSecurity string
}

// kafkaOnly has the settings of Kafka's, current or past, that tune machinery
// which splav does not have. One that ends in a dot stands for a family.
var kafkaOnly = strings.Fields(`
	add.partitions.to.txn. alter.log.dirs. controlled.shutdown. controller. group.coordinator. group.streams.
	kafka.metrics. leader.imbalance. log.flush. metadata. metrics. quota.window. remote. replica.fetch.
	replica.socket. replication.quota. share.coordinator. socket.connection.setup. zookeeper.

	auto.leader.rebalance.enable broker.heartbeat.interval.ms broker.id.generation.enable broker.session.timeout.ms
	cordoned.log.dirs delete.records.purgatory.purge.interval.requests early.start.listeners
	fetch.purgatory.purge.interval.requests follower.fetch.last.tiered.offset.enable group.share.assignors
	initial.broker.registration.timeout.ms inter.broker.listener.name inter.broker.protocol.version
	log.cleaner.io.buffer.load.factor log.cleaner.io.buffer.size log.dir.failure.timeout.ms log.message.format.version
	max.connection.creation.rate max.request.partition.size.limit metric.reporters num.replica.alter.log.dirs.threads
	offsets.load.buffer.size offsets.topic.compression.codec process.roles producer.purgatory.purge.interval.requests
	replica.high.watermark.checkpoint.interval.ms replica.selector.class request.timeout.ms reserved.broker.max.id
	sasl.mechanism.controller.protocol sasl.mechanism.inter.broker.protocol security.inter.broker.protocol
	share.fetch.purgatory.purge.interval.requests socket.listen.backlog.size ssl.endpoint.identification.algorithm
	telemetry.max.bytes transaction.state.log.load.buffer.size transaction.two.phase.commit.enable`)

// guarding has the settings that keep someone out, in the same form.
var guarding = strings.Fields(`ssl. sasl. security. delegation.token. config.providers config.providers. principal.builder.class
	alter.config.policy.class.name create.topic.policy.class.name client.quota.callback.class`)

func listed(list []string, name string) bool {
	return slices.ContainsFunc(list, func(entry string) bool {
		return name == entry || strings.HasSuffix(entry, ".") && strings.HasPrefix(name, entry)
	})
}

// Adapt takes out of given what applies only to Kafka. It refuses to take out
// what keeps clients out, and a name that neither knows. A mistyped name may have
// been meant for one of alsoKnown.
func Adapt(given map[string]string, alsoKnown []string) (Adapted, error) {
	a := Adapted{Settings: maps.Clone(given)}
	roles := items(given["process.roles"])
	if len(roles) > 0 && !slices.Contains(roles, "broker") {
		return a, errors.New("process.roles shows that these are a controller's settings; every splav node serves clients, so use a broker's")
	}
	if slices.Equal(roles, []string{"broker"}) {
		a.Clustered = "process.roles"
	}
	for _, name := range []string{"zookeeper.connect", "controller.quorum.bootstrap.servers", "controller.quorum.voters"} {
		if len(items(given[name])) > 1 {
			a.Clustered = name
		}
	}
	for _, name := range []string{"security.inter.broker.protocol", "inter.broker.listener.name", "controller.listener.names"} {
		if slices.ContainsFunc(items(strings.ToUpper(given[name])), a.isSecured) {
			a.PeerSecurity = name
		}
	}
	for _, controller := range items(strings.ToUpper(given["controller.listener.names"])) {
		a.dropListener(controller)
	}

	for _, name := range slices.Sorted(maps.Keys(a.Settings)) {
		_, known := find(brokerTable, name)
		switch {
		case known || strings.HasPrefix(name, listenerPrefix):
		case listed(kafkaOnly, name):
			a.drop(name)
		default:
			return a, refuseUnknown(name, alsoKnown)
		}
	}
	slices.Sort(a.Dropped)
	return a, nil
}

func items(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func (a *Adapted) drop(name string) {
	delete(a.Settings, name)
	a.Dropped = append(a.Dropped, name)
}

func (a *Adapted) isSecured(listener string) bool {
	s := Security{protocols: strings.Split(a.Settings["listener.security.protocol.map"], ",")}
	protocol := s.protocol(listener)
	return protocol != "" && protocol != "PLAINTEXT"
}

// dropListener removes a listener that Kafka's controllers use, which must not
// become one more port for clients.
func (a *Adapted) dropListener(listener string) {
	for name, value := range a.Settings {
		if strings.HasPrefix(name, listenerPrefix+strings.ToLower(listener)+".") {
			a.drop(name)
		} else if name == "listeners" || name == "advertised.listeners" {
			a.Settings[name] = strings.Join(slices.DeleteFunc(items(value), func(item string) bool {
				owner, _ := cutEndpoint(item)
				return owner == listener
			}), ",")
		}
	}
}

func refuseUnknown(name string, alsoKnown []string) error {
	if refuseJavaSecurity(name) != nil || len(synonyms[name]) > 0 {
		return unknownSetting(name)
	}
	candidates := slices.Clone(brokerTable)
	for _, other := range alsoKnown {
		candidates = append(candidates, row[Broker]{name: other})
	}
	err := unknownName("broker setting", name, candidates)
	if listed(guarding, name) {
		return fmt.Errorf("%w\nIt is about security, so it is not passed over: correct it, or remove it if the node is safe without it", err)
	}
	return err
}

// CheckAuthorizer refuses settings under which Kafka would check permissions that splav would not.
func (b *Broker) CheckAuthorizer() error {
	switch class := b.given["authorizer.class.name"]; {
	case class == "":
		return nil
	case class != "org.apache.kafka.metadata.authorizer.StandardAuthorizer" && class != "kafka.security.authorizer.AclAuthorizer":
		return fmt.Errorf("authorizer.class.name is %.200q, and splav runs no Java; it has Kafka's standard ACLs", class)
	case !b.Security.Enabled():
		return errors.New("authorizer.class.name asks for ACLs, which are in force only once a listener authenticates its clients; see docs/security.md")
	}
	return nil
}

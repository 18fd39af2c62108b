package cluster

import (
	"splav/cluster/clusterpb"
	"splav/replication"
)

func encodeImage(image *Image) *clusterpb.Manifest {
	manifest := &clusterpb.Manifest{Version: image.version, NextProducerId: image.nextProducerID, Forgotten: image.forgotten, Lineage: image.lineage}
	manifest.Membership = image.membership
	for _, node := range image.nodes {
		manifest.Nodes = append(manifest.Nodes, encodeNode(node))
	}
	for _, s := range image.shards {
		manifest.Shards = append(manifest.Shards, encodeShard(s))
	}
	for _, id := range image.lastShards {
		manifest.LastShards = append(manifest.LastShards, uint32(id))
	}
	for _, topic := range image.Topics() {
		manifest.Topics = append(manifest.Topics, encodeTopic(topic))
	}
	manifest.Tables = encodeTables(image)
	manifest.SettingsVersion = image.settingsVersion
	for _, resource := range image.Configured() {
		manifest.Configs = append(manifest.Configs, encodeConfigs(resource, image.configs[resource]))
	}
	return manifest
}

func decodeImage(manifest *clusterpb.Manifest) *Image {
	d := draft{ownsTopics: true, Image: Image{
		version:         manifest.Version,
		byName:          make(map[string]*Topic, len(manifest.Topics)),
		byID:            make(map[[16]byte]*Topic, len(manifest.Topics)),
		nextProducerID:  manifest.NextProducerId,
		lineage:         manifest.Lineage,
		forgotten:       manifest.Forgotten,
		settingsVersion: manifest.SettingsVersion,
	}}
	d.membership = manifest.Membership
	for _, node := range manifest.Nodes {
		d.putNode(decodeNode(node))
	}
	for _, s := range manifest.Shards {
		d.found(decodeShard(s))
	}
	for _, id := range manifest.LastShards {
		d.noteFounded(replication.GroupID(id))
	}
	for _, topic := range manifest.Topics {
		d.putTopic(decodeTopic(topic))
	}
	for _, record := range manifest.Configs {
		d.putConfigs(record)
	}
	for _, table := range manifest.Tables {
		d.putTable(table)
	}
	return &d.Image
}

func encodeNode(node Node) *clusterpb.Node {
	record := &clusterpb.Node{Id: node.ID, Host: node.Host, Port: node.Port, Disk: node.Disk[:], Rack: node.Rack, Draining: node.Draining}
	for _, e := range node.Endpoints {
		record.Endpoints = append(record.Endpoints, &clusterpb.Endpoint{Listener: e.Listener, Host: e.Host, Port: e.Port})
	}
	return record
}

func decodeNode(record *clusterpb.Node) Node {
	node := Node{ID: record.Id, Address: Address{Host: record.Host, Port: record.Port}, Disk: idFrom(record.Disk), Rack: record.Rack, Draining: record.Draining}
	for _, e := range record.Endpoints {
		node.Endpoints = append(node.Endpoints, Endpoint{Listener: e.Listener, Address: Address{Host: e.Host, Port: e.Port}})
	}
	return node
}

func encodeShard(s shard) *clusterpb.Shard {
	record := &clusterpb.Shard{Id: uint32(s.ID), Version: s.version}
	for _, founder := range s.Founders {
		record.Founders = append(record.Founders, &clusterpb.Founder{Node: founder.Node, Disk: founder.Disk[:]})
	}
	for _, t := range s.tombstones {
		record.Tombstones = append(record.Tombstones, &clusterpb.Tombstone{Topic: t.topic[:], Version: t.version})
	}
	return record
}

func decodeShard(record *clusterpb.Shard) shard {
	s := shard{Spec: replication.Spec{ID: replication.GroupID(record.Id)}, version: record.Version}
	for _, founder := range record.Founders {
		s.Founders = append(s.Founders, replication.Member{Node: founder.Node, Disk: idFrom(founder.Disk)})
	}
	for _, t := range record.Tombstones {
		s.tombstones = append(s.tombstones, tombstone{topic: idFrom(t.Topic), version: t.Version})
	}
	return s
}

func encodeTopic(topic *Topic) *clusterpb.Topic {
	record := &clusterpb.Topic{
		Id: topic.ID[:], Name: topic.Name, Internal: topic.Internal, Configs: topic.Configs, Version: topic.version,
		DefaultFactor: topic.DefaultFactor, Restoring: topic.restoring, FormerSizes: encodeSizes(topic.FormerSizes),
	}
	record.Partitions = make([]*clusterpb.Partition, len(topic.Partitions))
	for index, p := range topic.Partitions {
		record.Partitions[index] = &clusterpb.Partition{Shard: uint32(p.Shard), Replicas: p.Replicas, BaseEpoch: p.baseEpoch, Stay: p.stay}
		if t := p.Target; t != nil {
			record.Partitions[index].Target = &clusterpb.Target{
				Shard: uint32(t.Shard), Replicas: t.Replicas, Stay: t.stay, Attempt: t.attempt, BytesPerSecond: t.bytesPerSecond, Salvages: t.salvages,
			}
		}
	}
	return record
}

func decodeTopic(record *clusterpb.Topic) *Topic {
	topic := &Topic{
		ID: idFrom(record.Id), Name: record.Name, Internal: record.Internal, Configs: record.Configs, version: record.Version,
		DefaultFactor: record.DefaultFactor, restoring: record.Restoring, FormerSizes: decodeSizes(record.FormerSizes),
	}
	topic.Partitions = make([]Partition, len(record.Partitions))
	for index, p := range record.Partitions {
		topic.Partitions[index] = Partition{Shard: replication.GroupID(p.Shard), Replicas: p.Replicas, baseEpoch: p.BaseEpoch, stay: p.Stay}
		if t := p.Target; t != nil {
			topic.moving = true
			topic.Partitions[index].Target = &Target{
				Shard: replication.GroupID(t.Shard), Replicas: t.Replicas, stay: t.Stay, attempt: t.Attempt, bytesPerSecond: t.BytesPerSecond, salvages: t.Salvages,
			}
		}
	}
	return topic
}

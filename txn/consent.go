package txn

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kerr"
	"google.golang.org/protobuf/proto"

	"splav/cluster"
	"splav/partition"
	"splav/protocol"
	"splav/replication"
	"splav/txn/txnpb"
)

const consentMethod = "txn.consent"

// Peers carries consent and markers between coordinators and partitions' leaders.
type Peers struct {
	cluster     *cluster.Cluster
	host        *replication.Host
	logger      *slog.Logger
	local       *Coordinator
	markOffsets func(ctx context.Context, index int32, marker partition.Marker) error
}

// ConsentRequest is a producer's wish to write to partitions.
type ConsentRequest struct {
	ID         string
	Producer   Producer
	Partitions []Partition
	// Add chooses Coordinator.Add, as version 2 does, over Coordinator.Verify.
	Add bool
}

// Consent asks the id's coordinator, wherever that is.
func (p *Peers) Consent(ctx context.Context, request ConsentRequest) (partition.Stamp, error) {
	topic := p.cluster.Image().Topic(cluster.TransactionsTopic)
	if topic == nil {
		return partition.Stamp{}, fmt.Errorf("%w: %s does not exist yet", kerr.CoordinatorNotAvailable, cluster.TransactionsTopic)
	}
	index, err := place(request.ID, int32(len(topic.Partitions)))
	if err != nil {
		return partition.Stamp{}, err
	}
	node := p.host.Leadership(topic.Partitions[index].Shard).Node
	if node == p.cluster.Self() {
		return p.local.consent(ctx, request)
	}
	var reply txnpb.ConsentReply
	err = p.call(ctx, node, consentMethod, &txnpb.ConsentRequest{
		TransactionalId: []byte(request.ID), ProducerId: request.Producer.ID, ProducerEpoch: int32(request.Producer.Epoch),
		Partitions: savePartitions(request.Partitions), Add: request.Add,
	}, &reply)
	switch {
	case err != nil:
		return partition.Stamp{}, fmt.Errorf("%w: %w", kerr.CoordinatorNotAvailable, err)
	case reply.ErrorCode != 0:
		return partition.Stamp{}, fmt.Errorf("%w: %s", kerr.ErrorForCode(int16(reply.ErrorCode)), reply.ErrorMessage)
	}
	return loadStamp(reply.Stamp), nil
}

func (c *Coordinator) consent(ctx context.Context, request ConsentRequest) (partition.Stamp, error) {
	if request.Add {
		return c.Add(ctx, request.ID, request.Producer, request.Partitions)
	}
	return c.Verify(ctx, request.ID, request.Producer, request.Partitions)
}

func (p *Peers) serveConsent(ctx context.Context, encoded []byte) ([]byte, error) {
	var request txnpb.ConsentRequest
	if err := proto.Unmarshal(encoded, &request); err != nil {
		return nil, err
	}
	stamp, err := p.local.consent(ctx, ConsentRequest{
		string(request.TransactionalId), Producer{request.ProducerId, int16(request.ProducerEpoch)}, loadPartitions(request.Partitions), request.Add,
	})
	if err != nil {
		return proto.Marshal(&txnpb.ConsentReply{ErrorCode: int32(protocol.ErrorCode(err)), ErrorMessage: *protocol.ErrorMessage(err)})
	}
	return proto.Marshal(&txnpb.ConsentReply{Stamp: saveStamp(stamp)})
}

func (p *Peers) call(ctx context.Context, node int32, method string, request, reply proto.Message) error {
	encoded, err := proto.Marshal(request)
	if err == nil {
		encoded, err = p.host.Call(ctx, node, method, encoded)
	}
	if err != nil {
		return err
	}
	return proto.Unmarshal(encoded, reply)
}

func saveStamp(s partition.Stamp) *txnpb.Stamp {
	return &txnpb.Stamp{CoordinatorEpoch: s.CoordinatorEpoch, Serial: s.Serial}
}

func loadStamp(s *txnpb.Stamp) partition.Stamp {
	return partition.Stamp{CoordinatorEpoch: s.GetCoordinatorEpoch(), Serial: s.GetSerial()}
}

func savePartitions(partitions []Partition) []*txnpb.Partition {
	saved := make([]*txnpb.Partition, len(partitions))
	for i := range partitions {
		p := &partitions[i]
		saved[i] = &txnpb.Partition{TopicId: p.Topic[:], Topic: p.TopicName, Index: p.Index}
	}
	return saved
}

func loadPartitions(saved []*txnpb.Partition) []Partition {
	partitions := make([]Partition, len(saved))
	for i, p := range saved {
		copy(partitions[i].Topic[:], p.TopicId)
		partitions[i].TopicName, partitions[i].Index = p.Topic, p.Index
	}
	return partitions
}

package partition

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	"splav/partition/partitionpb"
)

const (
	pullMethod = "partition.pull"

	// maxPullBytes bounds a reply, but for its last batch.
	maxPullBytes = 8 << 20
	maxPullWants = 1024
)

// pull asks another replica for batches, and gets answers to the first wants.
func (m *machine) pull(ctx context.Context, node int32, reconciles uint64, wants []*partitionpb.PullRequest_Want) ([]*partitionpb.PullReply_Answer, error) {
	request, err := proto.Marshal(&partitionpb.PullRequest{Shard: uint32(m.shard.id), Reconciles: reconciles, Wants: wants})
	if err != nil {
		return nil, err
	}
	encoded, err := m.call(ctx, node, pullMethod, request)
	if err != nil {
		return nil, err
	}
	var reply partitionpb.PullReply
	if err := proto.Unmarshal(encoded, &reply); err != nil {
		return nil, err
	}
	if n := len(reply.Answers); n == 0 || n > len(wants) {
		return nil, fmt.Errorf("node %d gave %d answers to %d wants", node, n, len(wants))
	}
	return reply.Answers, nil
}

// answerPull needs no leadership: any replica's log holds only what is committed.
func (m *machine) answerPull(request *partitionpb.PullRequest) ([]byte, error) {
	t := m.table.Load()
	var reply partitionpb.PullReply
	room := maxPullBytes
	for _, want := range request.Wants {
		if room <= 0 {
			break
		}
		p := t.find(loadID(want.Id))
		if p == nil || p.stay != want.Stay {
			if t.reconciles < request.Reconciles {
				return nil, fmt.Errorf("shard %d has not created the partition yet", request.Shard)
			}
			reply.Answers = append(reply.Answers, &partitionpb.PullReply_Answer{Deleted: true})
			continue
		}
		transfer, err := p.log.Export(want.Offset, room)
		if err != nil {
			m.noteFailure(err)
			return nil, fmt.Errorf("%s: %w", p, err)
		}
		room -= len(transfer.Batches)
		reply.Answers = append(reply.Answers, &partitionpb.PullReply_Answer{Transfer: transfer.Encode()})
	}
	return proto.Marshal(&reply)
}

package broker

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
	"splav/protocol"
)

// alterUserCredentials lets one request change both mechanisms of a user, which
// Kafka refuses, so that a new password never leaves the old one half working.
func (b *Broker) alterUserCredentials(
	ctx context.Context, client protocol.Client, request *kmsg.AlterUserSCRAMCredentialsRequest,
) *kmsg.AlterUserSCRAMCredentialsResponse {
	ctx, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()
	changes := userChanges(request)
	refusal := b.authorizeCluster(client, clusterAlter)
	errs := slices.Repeat([]error{refusal}, len(changes))
	if refusal == nil {
		errs = b.users.Alter(ctx, changes)
	}
	response := kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	for i, err := range errs {
		if err == nil {
			b.logger.Info("changed a user", "by", client.Principal, "user", changes[i].Name, "set", len(changes[i].Set), "deleted", len(changes[i].Delete))
		}
		response.Results = append(response.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{
			User: changes[i].Name, ErrorCode: protocol.ErrorCode(err), ErrorMessage: protocol.ErrorMessage(err),
		})
	}
	return response
}

func userChanges(request *kmsg.AlterUserSCRAMCredentialsRequest) (changes []auth.UserChange) {
	position := map[string]int{}
	changeOf := func(name string) *auth.UserChange {
		if _, listed := position[name]; !listed {
			position[name], changes = len(changes), append(changes, auth.UserChange{Name: name})
		}
		return &changes[position[name]]
	}
	for _, deletion := range request.Deletions {
		change := changeOf(deletion.Name)
		change.Delete = append(change.Delete, auth.Mechanism(deletion.Mechanism))
	}
	for _, set := range request.Upsertions {
		change := changeOf(set.Name)
		change.Set = append(change.Set, auth.Credential{
			Mechanism: auth.Mechanism(set.Mechanism), Iterations: int(set.Iterations), Salt: set.Salt, SaltedPassword: set.SaltedPassword,
		})
	}
	return changes
}

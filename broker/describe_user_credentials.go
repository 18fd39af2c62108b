package broker

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
	"splav/protocol"
)

func (b *Broker) describeUserCredentials(
	_ context.Context, client protocol.Client, request *kmsg.DescribeUserSCRAMCredentialsRequest,
) *kmsg.DescribeUserSCRAMCredentialsResponse {
	response := kmsg.NewPtrDescribeUserSCRAMCredentialsResponse()
	answer := func(user auth.User, err error) {
		result := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: user.Name, ErrorCode: protocol.ErrorCode(err), ErrorMessage: protocol.ErrorMessage(err)}
		for _, v := range user.Verifiers {
			result.CredentialInfos = append(result.CredentialInfos,
				kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: int8(v.Mechanism), Iterations: int32(v.Iterations)})
		}
		response.Results = append(response.Results, result)
	}
	refusal := b.authorizeCluster(client, clusterDescribe)
	response.ErrorCode, response.ErrorMessage = protocol.ErrorCode(refusal), protocol.ErrorMessage(refusal)
	if refusal == nil && len(request.Users) == 0 {
		for _, user := range b.users.List() {
			answer(user, nil)
		}
	}
	var names []string
	mentions := map[string]int{}
	for _, asked := range request.Users {
		names = append(names, asked.Name)
		mentions[asked.Name]++
	}
	for _, name := range distinct(names) {
		switch user, found := b.users.Find(name); {
		case refusal != nil:
			answer(auth.User{Name: name}, refusal)
		case mentions[name] > 1:
			answer(auth.User{Name: name}, fmt.Errorf("%w: the user is named more than once", kerr.DuplicateResource))
		case !found:
			answer(auth.User{Name: name}, fmt.Errorf("%w: there is no such user", kerr.ResourceNotFound))
		default:
			answer(user, nil)
		}
	}
	return response
}

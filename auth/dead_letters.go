package auth

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Namer is how a group's configs record who named its dead-letter topic.
func (c Caller) Namer() string { return c.Host + " " + c.Principal }

// MayCopyDeadLetter reports whether whoever named a dead-letter topic may read
// the topic that a job comes from. A share group can take up any topic later,
// and its dead letters must not be a way to read that one.
func (a *Authorizer) MayCopyDeadLetter(namer, source string) bool {
	host, principal, named := strings.Cut(namer, " ")
	return !named || a.Allows(Caller{Principal: principal, Host: host}, kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, source)
}

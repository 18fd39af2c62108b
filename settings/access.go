package settings

import (
	"errors"
	"strings"
)

// Access says whom the ACLs bind. They are in force once authentication is on.
type Access struct {
	SuperUsers   []string
	AllowIfNoACL bool
}

var accessTable = []row[Broker]{
	{"super.users", "", principals(func(b *Broker, names []string) { b.Access.SuperUsers = names }),
		"Principals that no ACL binds, besides the first admin."},
	{"allow.everyone.if.no.acl.found", "false", boolean(func(b *Broker, on bool) { b.Access.AllowIfNoACL = on }),
		"Whether anyone who can connect may do anything to a resource that has no ACL."},
	{"authorizer.class.name", "", list[Broker]("a class name", func(string) bool { return true }, nil),
		"ACLs are in force whenever authentication is on."},
}

// principals are separated by semicolons, since a certificate's subject has commas.
func principals(store func(*Broker, []string)) value[Broker] {
	v := verbatim("User:NAME;User:NAME;...", nil)
	v.set = func(b *Broker, text string) (string, error) {
		var names []string
		for name := range strings.SplitSeq(text, ";") {
			if name = strings.TrimSpace(name); name == "" {
				continue
			}
			if !strings.HasPrefix(name, "User:") || strings.Contains(strings.ReplaceAll(name, " ", ""), ",User:") {
				return "", errors.New("want principals such as User:alice, separated by semicolons")
			}
			names = append(names, name)
		}
		store(b, names)
		return strings.Join(names, ";"), nil
	}
	return v
}

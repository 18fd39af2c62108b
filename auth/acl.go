package auth

import (
	"fmt"
	"net/netip"
	"strings"
	"unicode"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// ClusterName is the name of the one resource of type Cluster.
	ClusterName = "kafka-cluster"
	// Wildcard, as a literal name or as a host, stands for all of them.
	Wildcard = "*"
	// Everyone is the principal that stands for all, the anonymous one too.
	Everyone = "User:*"

	// MaxACLTextBytes bounds an ACL's principal, and its resource name.
	MaxACLTextBytes = 1024
)

// ACL allows or denies one operation on some resources.
type ACL struct {
	Resource kmsg.ACLResourceType
	Pattern  kmsg.ACLResourcePatternType
	Name     string

	Principal string
	// Host is an IP address, a range such as 10.0.0.0/8, or Wildcard.
	Host       string
	Operation  kmsg.ACLOperation
	Permission kmsg.ACLPermissionType
}

func (a ACL) String() string {
	return fmt.Sprintf("%s %s from %s to %s %s %s %q", a.Permission, a.Principal, a.Host, a.Operation, a.Pattern, a.Resource, a.Name)
}

func (a ACL) check() error {
	invalid := func(format string, values ...any) error {
		return fmt.Errorf("%w: %s", kerr.InvalidRequest, fmt.Sprintf(format, values...))
	}
	switch {
	case a.Resource <= kmsg.ACLResourceTypeAny || a.Resource > kmsg.ACLResourceTypeUser:
		return invalid("an ACL cannot have the resource type %s", a.Resource)
	case a.Pattern != kmsg.ACLResourcePatternTypeLiteral && a.Pattern != kmsg.ACLResourcePatternTypePrefixed:
		return invalid("an ACL's pattern is literal or prefixed")
	case a.Operation <= kmsg.ACLOperationAny || a.Operation > lastOperation:
		return invalid("an ACL cannot have the operation %s", a.Operation)
	case a.Permission != kmsg.ACLPermissionTypeAllow && a.Permission != kmsg.ACLPermissionTypeDeny:
		return invalid("an ACL either allows or denies")
	case a.Name == "":
		return invalid("the resource name is empty")
	case len(a.Name) > MaxACLTextBytes || len(a.Principal) > MaxACLTextBytes:
		return invalid("an ACL's resource name and principal have at most %d bytes each", MaxACLTextBytes)
	case a.Resource == kmsg.ACLResourceTypeCluster && a.Name != ClusterName:
		return invalid("the name of the cluster resource is %s", ClusterName)
	case !strings.Contains(a.Principal, ":") || strings.ContainsFunc(a.Principal, unicode.IsControl):
		return invalid("%q is not a principal such as User:alice", a.Principal)
	}
	// A host name would never match, and a denial that never matches is an open door.
	if _, valid := parseHosts(a.Host); !valid && a.Host != Wildcard {
		return invalid("the host %q is not an IP address, a range such as 10.0.0.0/8, or *", a.Host)
	}
	return nil
}

// parseHosts compares addresses by value, since Java and Go spell IPv6 differently.
func parseHosts(host string) (_ netip.Prefix, valid bool) {
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()), true
	}
	hosts, err := netip.ParsePrefix(host)
	return hosts, err == nil && !hosts.Addr().Is4In6()
}

// key is the whole ACL as it is stored: four bytes of Kafka's numbers, then the
// principal, the host and the name, with a NUL after each of the first two.
func (a ACL) key() string {
	kinds := []byte{byte(a.Resource), byte(a.Pattern), byte(a.Operation), byte(a.Permission)}
	return string(kinds) + a.Principal + "\x00" + a.Host + "\x00" + a.Name
}

func aclFromKey(key string) ACL {
	a := ACL{
		Resource: kmsg.ACLResourceType(key[0]), Pattern: kmsg.ACLResourcePatternType(key[1]),
		Operation: kmsg.ACLOperation(key[2]), Permission: kmsg.ACLPermissionType(key[3]),
	}
	var rest string
	a.Principal, rest, _ = strings.Cut(key[4:], "\x00")
	a.Host, a.Name, _ = strings.Cut(rest, "\x00")
	return a
}

// Filter selects ACLs. A nil field, and Any, select all. The pattern Match
// selects those that bear on the resource called Name.
type Filter struct {
	Resource kmsg.ACLResourceType
	Pattern  kmsg.ACLResourcePatternType
	Name     *string

	Principal, Host *string
	Operation       kmsg.ACLOperation
	Permission      kmsg.ACLPermissionType
}

func (f Filter) check() error {
	if f.Resource < kmsg.ACLResourceTypeAny || f.Resource > kmsg.ACLResourceTypeUser ||
		f.Pattern < kmsg.ACLResourcePatternTypeAny || f.Pattern > kmsg.ACLResourcePatternTypePrefixed ||
		f.Operation < kmsg.ACLOperationAny || f.Operation > lastOperation ||
		f.Permission < kmsg.ACLPermissionTypeAny || f.Permission > kmsg.ACLPermissionTypeAllow {
		return fmt.Errorf("%w: the filter has an unknown resource type, pattern, operation or permission", kerr.InvalidRequest)
	}
	return nil
}

func (f Filter) matches(a ACL) bool {
	return (f.Resource == kmsg.ACLResourceTypeAny || f.Resource == a.Resource) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == a.Operation) &&
		(f.Permission == kmsg.ACLPermissionTypeAny || f.Permission == a.Permission) &&
		(f.Principal == nil || *f.Principal == a.Principal) &&
		(f.Host == nil || *f.Host == a.Host) &&
		f.matchesName(a)
}

func (f Filter) matchesName(a ACL) bool {
	switch {
	case f.Pattern != kmsg.ACLResourcePatternTypeMatch:
		return (f.Pattern == kmsg.ACLResourcePatternTypeAny || f.Pattern == a.Pattern) && (f.Name == nil || *f.Name == a.Name)
	case f.Name == nil:
		return true
	case a.Pattern == kmsg.ACLResourcePatternTypePrefixed:
		return strings.HasPrefix(*f.Name, a.Name)
	}
	return a.Name == *f.Name || a.Name == Wildcard
}

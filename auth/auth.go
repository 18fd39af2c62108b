// Package auth decides who a client is and what it may do. Users and ACLs are
// tables in the metadata, so every node gives the same answers, over Kafka's
// protocol and over HTTP alike.
package auth

import (
	"context"

	"splav/cluster"
)

// Anonymous is the principal of a client that has not authenticated.
const Anonymous = "User:ANONYMOUS"

// Caller is who asks for something.
type Caller struct {
	// Principal is a type and a name, such as "User:alice".
	Principal string
	// Host is an IP address.
	Host string
}

// Tables is the part of a *cluster.Cluster that this package needs.
type Tables interface {
	Table(name string) *cluster.Table
	UpdateTable(ctx context.Context, name string, decide func(*cluster.Table) ([]cluster.Record, error)) error
}

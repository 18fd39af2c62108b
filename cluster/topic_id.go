package cluster

import (
	"crypto/rand"
	"encoding/binary"
)

// A topic id has two parts:
//
//	| token, 10 random bytes | metadata version of the creation, 6 bytes |
//
// The requester picks the token, so it can tell its own earlier attempt from
// someone else's topic. The version makes sure that no id is ever used twice, and
// lets an Image prove a deletion long after the tombstone is dropped.
const (
	tokenBytes  = 10
	versionMask = 1<<48 - 1
)

type token [tokenBytes]byte

func newToken() (t token) {
	rand.Read(t[:])
	// Kafka's tools print ids in base64, and take a leading '-' for an option.
	t[0] &= 0x7f
	return t
}

func topicID(t token, version uint64) (id [16]byte) {
	binary.BigEndian.PutUint64(id[8:], version)
	copy(id[:], t[:])
	return id
}

func tokenOf(id [16]byte) token { return token(id[:tokenBytes]) }

func creationVersion(id [16]byte) uint64 { return binary.BigEndian.Uint64(id[8:]) & versionMask }

// idFrom reads a topic or disk id from a protobuf field.
func idFrom(field []byte) (id [16]byte) {
	copy(id[:], field)
	return id
}

package classic

import "time"

const (
	// MaxNameBytes bounds a group id, client id, instance id, protocol type or protocol name.
	MaxNameBytes = 4096
	// MaxProtocols bounds the assignors that one member offers.
	MaxProtocols = 64
	// MaxMemberBytes bounds the ids and subscriptions of a group's members,
	// pending ones included, and MaxAssignmentBytes their assignments. Together
	// they keep a group's record below coordinator.MaxAtomicBytes.
	MaxMemberBytes     = 20 << 20
	MaxAssignmentBytes = 10 << 20

	memberOverheadBytes   = 512
	protocolOverheadBytes = 64

	// newMemberTimeout bounds a first join: its client may have given up and
	// joined again under another id.
	newMemberTimeout = 5 * time.Minute
)

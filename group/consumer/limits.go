package consumer

import (
	"time"

	"splav/group/classic"
)

const (
	// MaxNameBytes bounds a member id, instance id, rack, client id or regular expression.
	MaxNameBytes = classic.MaxNameBytes
	// MaxRegexInstructions bounds a regular expression with its repetitions written out.
	MaxRegexInstructions = 8192
	// MaxMemberBytes bounds the ids and subscriptions of a group's members.
	MaxMemberBytes = 64 << 20

	// What things take in memory beyond their strings.
	memberOverheadBytes    = 768
	nameOverheadBytes      = 64
	instructionBytes       = 64
	partitionOverheadBytes = 160

	// waitingInterval is the heartbeat interval of a member that is about to get
	// partitions. At the usual interval they would lie unread for seconds.
	waitingInterval = 500 * time.Millisecond
)

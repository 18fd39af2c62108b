// Package log keeps the records of one partition as a sequence of segments.
//
// A log has no say over its own durability. Appends are not synced: the owner takes
// a Checkpoint, syncs the names it returns, stores the State, and after a crash opens
// the log at that State and appends again whatever came later. The State lists every
// segment, so opening reads no data, and tells a missing or short file from a torn tail.
//
// The owner may also write a large batch into its segment ahead of time, so that its
// own log need not hold a copy. See Reservation.
//
// The directory, which does not exist until the first append, holds:
//
//	00000000000000004711.log         batches, as in Kafka (see package segment)
//	00000000000000004711.splavindex  their index
//	00000000000000004711.deleted     empty: segments before this offset went on purpose
//	layout                           the segments that compaction or repair rewrote
//	00000000000000004711.7.rewrite   a rewritten segment that has yet to take its name
//	00000000000000004711.log.3.retired  a deleted segment that a fetch still sends from
//
// Retention, compaction and repair do not wait for a checkpoint, so a State may name
// files that are gone. The .deleted marker and the layout say why, and are durable
// before any file goes. The marker is empty so that it can be made on a full disk.
// Writing the layout is the moment at which a rewrite takes effect; Open finishes the
// renames that follow it.
//
// State and layout are big-endian, and the layout is the body of a disk record:
//
//	State:   version: 1 | start: 8 | end: 8 | loss | count: 4 | segment...
//	layout:  generation: 8 | cleaned below: 8 | loss |
//	         count: 4 | (round's end: 8 | time: 8)... | count: 4 | (generation: 8 | segment)...
//	loss:    compacted: 1 | purged below: 8
//	segment: base: 8 | end: 8 | bytes: 8 | largest timestamp: 8 | created: 8 | modified: 8 | checksum: 4
//
// One goroutine at a time may call Append, Flush, Next, AdvanceStart, Import and
// Checkpoint. Everything else is safe from any goroutine; Tidy, Compact and Repair
// take turns. Errors about damage are *segment.Damage, which wraps disk.ErrDamaged.
package log

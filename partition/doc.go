// Package partition keeps the replicated state of partitions: their logs,
// producers' sequences and transactions, and leader epochs.
//
// A Shard is one replication group that carries many partitions. Its leader
// proposes commands, and every replica applies them to the same effect: the state
// machine reads neither the clock nor the cluster's metadata. A Store holds one
// node's shards and does their background work.
//
// A shard's directory holds
//
//	<topic name>-<index>-<topic id>[+<stay>][.<copy>]/   a partition's segments
//	<topic id>[+<index>+<stay>].deleted   the files are gone, though the manifest may name them
//	pulled               what an unfinished catch-up has fetched so far
//
// Everything else is in the manifest, which replication stores.
package partition

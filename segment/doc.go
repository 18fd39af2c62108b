// Package segment keeps one file of Kafka v2 record batches, and its index.
//
// The file is what Kafka writes: batches end to end, named by the offset it
// starts at, as in 00000000000000004711.log.
//
//	+---------+---------+---------+---------+---------+---------+
//	| batch   | batch   | batch   | batch   | batch   | batch   |
//	+---------+---------+---------+---------+---------+---------+
//	^ mark              ^ mark                        ^ mark    ^ Info
//	|------ chunk ------|----------- chunk -----------|- chunk -|
//
// The first batch boundary after every 16 KiB has a mark, which sums up all that
// comes before it. The marks are the offset index and the time index in one. They
// are saved in 00000000000000004711.splavindex, a disk record whose body is:
//
//	+----------------+----------------------+-------------+-------------+
//	| next offset: 8 | largest timestamp: 8 | position: 4 | checksum: 4 |  ...
//	+----------------+----------------------+-------------+-------------+
//
// Numbers are big-endian. The checksum is the CRC-32C of all earlier batch
// headers. Kafka's own CRC leaves out a batch's offset, length and leader epoch;
// this one covers them, so a chunk that leads from one mark's checksum to the next
// has exactly the offsets that were written.
//
// The index file is only a cache and is never synced. It is believed if its last
// mark leads to the checksum in Info, which the caller keeps durable, and is rebuilt
// from the headers otherwise. It is loaded by the first read that needs it.
package segment

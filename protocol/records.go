package protocol

import "io"

// Records is what a fetch sends for one partition: whole batches, end to end,
// wherever they are kept. It must be closed, whether or not it was written.
type Records interface {
	Len() int
	// Short reports that the log had more batches after these.
	Short() bool
	io.WriterTo
	Close() error
}

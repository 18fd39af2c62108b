package protocol

import "io"

// Records is what a fetch sends for one partition: whole batches, end to end,
// wherever they are kept. It must be closed, whether or not it was written.
type Records interface {
	Len() int
	io.WriterTo
	Close() error
}

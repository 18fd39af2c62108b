package segment

import (
	"fmt"
	"path/filepath"
	"strconv"
)

// The endings of a segment's files. Kafka's tools take .index for their own format.
const (
	LogSuffix     = ".log"
	IndexSuffix   = ".splavindex"
	RetiredSuffix = ".retired" // deleted, but a fetch has yet to send from it
)

const offsetDigits = 20

// Name is the path of a file that is named after an offset.
func Name(dir string, offset int64, suffix string) string {
	return filepath.Join(dir, fmt.Sprintf("%0*d%s", offsetDigits, offset, suffix))
}

// ParseName undoes Name, for a name without its directory.
func ParseName(name string) (offset int64, suffix string, ok bool) {
	if len(name) < offsetDigits {
		return 0, "", false
	}
	number, err := strconv.ParseUint(name[:offsetDigits], 10, 63)
	return int64(number), name[offsetDigits:], err == nil
}

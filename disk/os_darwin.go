package disk

import "os"

// There is no O_DIRECT here. Sync is that of os.File, which uses F_FULLFSYNC.
const directFlag = 0

func (f *osFile) Allocate(size int64) error { return f.growTo(size) }

func syncAll(names []string) error { return withEach(names, (*os.File).Sync) }

func adviseHugePage([]byte) {}

package segment

import (
	"path/filepath"
	"testing"
)

func FuzzParseName(f *testing.F) {
	f.Add(filepath.Base(Name("", 42, LogSuffix)))
	f.Add("+0000000000000000042.log")
	f.Fuzz(func(t *testing.T, name string) {
		if offset, suffix, ok := ParseName(name); ok && (offset < 0 || Name("", offset, "")+suffix != name) {
			t.Errorf("%q was taken for offset %d and %q", name, offset, suffix)
		}
	})
}

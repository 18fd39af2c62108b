package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Limited writes into dir an executable for Options.Binary, which runs binary
// under the shell's `ulimit -flag value`.
func Limited(binary, dir string, flag rune, value int64) (string, error) {
	name, err := filepath.Abs(filepath.Join(dir, "splav-limited"))
	if err != nil {
		return "", err
	}
	quoted := "'" + strings.ReplaceAll(binary, "'", `'\''`) + "'"
	script := fmt.Sprintf("#!/bin/sh\nulimit -%c %d && exec %s \"$@\"\n", flag, value, quoted)
	return name, os.WriteFile(name, []byte(script), 0o700)
}

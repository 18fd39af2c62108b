package settings

import (
	"errors"
	"fmt"
	"strings"
)

const (
	maxFilterPatterns = 100
	maxPatternWords   = 32
)

// Pattern is one alternative of splav.filter.
type Pattern struct {
	// Header names the header to match. Empty means the key.
	Header string
	// Words were separated by dots. * stands for one word, and # for any number.
	Words []string
}

func parseFilter(items []string) (patterns []Pattern, err error) {
	if len(items) > maxFilterPatterns {
		return nil, fmt.Errorf("want at most %d patterns", maxFilterPatterns)
	}
	for _, item := range items {
		var pattern Pattern
		if rest, ofHeader := strings.CutPrefix(item, "header:"); ofHeader {
			name, words, found := strings.Cut(rest, "=")
			if pattern.Header, item = strings.TrimSpace(name), words; !found || pattern.Header == "" {
				return nil, errors.New("want header:NAME=PATTERN")
			}
		} else {
			item = strings.TrimPrefix(item, "key:")
		}
		if pattern.Words = strings.Split(strings.TrimSpace(item), "."); len(pattern.Words) > maxPatternWords {
			return nil, fmt.Errorf("want at most %d words in a pattern", maxPatternWords)
		}
		for _, word := range pattern.Words {
			if len(word) > 1 && strings.ContainsAny(word, "*#") {
				return nil, fmt.Errorf("* and # stand for whole words between dots, and cannot be part of %.100q", word)
			}
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

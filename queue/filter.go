package queue

import (
	"bytes"

	"splav/protocol"
	"splav/settings"
)

// matches reports whether a record passes a filter. Every record passes the empty one.
func matches(filter []settings.Pattern, record *protocol.Record) bool {
	for _, pattern := range filter {
		if pattern.Header == "" {
			if matchesWords(pattern.Words, record.Key) {
				return true
			}
			continue
		}
		for key, value := range protocol.Headers(record.Headers) {
			if string(key) == pattern.Header && matchesWords(pattern.Words, value) {
				return true
			}
		}
	}
	return len(filter) == 0
}

// matchesWords follows all ways of matching at once, so no pattern takes more than
// one pass. Bit i of reached says that the text so far can end before word i.
func matchesWords(pattern []string, text []byte) bool {
	skipHashes := func(reached uint64) uint64 {
		for i, word := range pattern {
			if word == "#" && reached&(1<<i) != 0 {
				reached |= 2 << i
			}
		}
		return reached
	}
	reached := skipHashes(1)
	for more := len(text) > 0; more && reached != 0; {
		var word []byte
		word, text, more = bytes.Cut(text, []byte("."))
		var next uint64
		for i, wanted := range pattern {
			switch {
			case reached&(1<<i) == 0:
			case wanted == "#":
				next |= 1 << i
			case wanted == "*" || wanted == string(word):
				next |= 2 << i
			}
		}
		reached = skipHashes(next)
	}
	return reached&(1<<len(pattern)) != 0
}

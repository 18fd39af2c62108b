package settings

import (
	"fmt"
	"strings"
)

// maxComparedBytes is longer than any real name, and bounds the comparison.
const maxComparedBytes = 100

// unknownName refuses a name, and offers the row that it was most likely meant for.
func unknownName[T any](what, name string, table []row[T]) error {
	typed := strings.ToLower(name[:min(len(name), maxComparedBytes)])
	nearest, least := "", maxComparedBytes+1
	for _, r := range table {
		if d := editDistance(typed, r.name); d < least {
			nearest, least = r.name, d
		}
	}
	return fmt.Errorf("unknown %s %.100q; the nearest known name is %s", what, name, nearest)
}

func editDistance(a, b string) int {
	costs := make([]int, len(b)+1)
	for j := range costs {
		costs[j] = j
	}
	for i := range len(a) {
		diagonal := costs[0]
		costs[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = costs[j+1]
			costs[j+1] = min(replace, costs[j]+1, costs[j+1]+1)
		}
	}
	return costs[len(b)]
}

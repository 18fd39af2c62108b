package broker

import "slices"

// distinct drops repeats in place. Kafka answers once for what a request names twice.
func distinct[T comparable](items []T) []T {
	return distinctBy(items, func(item T) T { return item })
}

func distinctBy[T any, Key comparable](items []T, keyOf func(T) Key) []T {
	seen := make(map[Key]bool, len(items))
	return slices.DeleteFunc(items, func(item T) bool {
		key := keyOf(item)
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}

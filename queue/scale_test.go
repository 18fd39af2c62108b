//go:build !race

package queue

const delayedJobs = 1_000_000

//go:build race

package queue

// The race detector makes each job many times dearer.
const delayedJobs = 50_000

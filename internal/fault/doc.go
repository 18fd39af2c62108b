// Package fault puts a cluster of three nodes through failures while clients use
// it, and checks that what they were told is still true afterwards.
//
// A Trial starts the workloads, inflicts a schedule of faults, repairs everything,
// reads every partition through a client and from each node's files, and gives the
// History to the checker. This package's tests run trials in virtual time, on
// simulated disks and links; test/fault runs them on real processes.
//
// A seed fixes the schedule, the clients' choices and what a power cut spares. It
// does not fix the order in which goroutines run, so a failure may take a few runs
// of its seed to come back.
//
// To cover a new feature, add a Workload to the list in workload.go. It may record
// into the History, or judge for itself by returning an error from a task.
package fault

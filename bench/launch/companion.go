package launch

import (
	"os"
	"os/exec"
	"slices"
)

// Companion is a program that runs beside a cluster, such as a database or a
// stream processor. Like a node, it dies with its parent on Linux.
type Companion struct{ process *process }

// StartCompanion starts cmd.
func StartCompanion(cmd *exec.Cmd) (*Companion, error) {
	p, err := startProcess(cmd)
	if err != nil {
		return nil, err
	}
	return &Companion{p}, nil
}

// Ended is closed when the program has ended.
func (c *Companion) Ended() <-chan struct{} { return c.process.ended }

// Stop sends signal, if the program is running, and waits for it to end.
func (c *Companion) Stop(signal os.Signal) {
	_ = c.process.Signal(signal) // fails only if it has ended
	<-c.process.ended
}

// Java returns a command for a JVM with a small heap and a quick compiler.
func Java(args ...string) *exec.Cmd {
	return exec.Command("java", slices.Concat(lightJVM, args)...)
}

// ReserveAddress returns a free loopback address, which no cluster takes before release.
func ReserveAddress() (address string, release func(), err error) {
	reserved, err := reservePorts(1)
	if err != nil {
		return "", nil, err
	}
	return reserved.address(0), reserved.release, nil
}

package launch

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// These lie below the ephemeral ports of Linux and macOS, so no outgoing
// connection takes a node's port while the node is down.
const (
	firstPort       = 20000
	portCount       = 12000
	maxPortAttempts = 1000
)

// ports are TCP ports on loopback. Each is claimed by holding the UDP port of
// the same number, which keeps every other launcher on the machine off it and
// leaves nothing behind when this process dies.
type ports []net.PacketConn

func reservePorts(count int) (ports, error) {
	var reserved ports
	var lastErr error
	for range maxPortAttempts {
		claim, err := reservePort(fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(portCount)))
		if err != nil {
			lastErr = err
			continue
		}
		if reserved = append(reserved, claim); len(reserved) == count {
			return reserved, nil
		}
	}
	reserved.release()
	return nil, fmt.Errorf("found only %d of %d free loopback ports: %w", len(reserved), count, lastErr)
}

func reservePort(address string) (net.PacketConn, error) {
	claim, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		claim.Close()
		return nil, err
	}
	listener.Close()
	return claim, nil
}

func (p ports) address(i int) string { return p[i].LocalAddr().String() }

func (p ports) release() {
	for _, claim := range p {
		claim.Close()
	}
}

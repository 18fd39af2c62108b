//go:build !linux

package protocol

import "net"

// awaitHangUp is false: only Linux shows a close that lies behind unread bytes.
func awaitHangUp(net.Conn) bool { return false }

package protocol

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// awaitHangUp reports whether the client closes before the read deadline. It reads nothing.
func awaitHangUp(socket net.Conn) bool {
	system, ok := socket.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := system.SyscallConn()
	return err == nil && raw.Read(func(fd uintptr) bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
		return ready > 0
	}) == nil
}

package plans

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// openJobserver opens an inherited pipe anew through /proc, since making the
// inherited descriptor non-blocking would do the same to make's own.
func openJobserver(address string) *os.File {
	path, isFIFO := strings.CutPrefix(address, "fifo:")
	if !isFIFO {
		var read, write int
		if _, err := fmt.Sscanf(address, "%d,%d", &read, &write); err != nil || !isInheritedPipe(read, write) {
			return nil
		}
		path = fmt.Sprintf("/proc/self/fd/%d", read)
	}
	if info, err := os.Stat(path); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return nil
	}
	pipe, err := os.OpenFile(path, os.O_RDWR|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	return pipe
}

// isInheritedPipe guards against a recipe that make does not take for recursive:
// it closes the descriptors but still names them, and the numbers get reused.
func isInheritedPipe(read, write int) bool {
	var ends [2]unix.Stat_t
	for i, fd := range []int{read, write} {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if err != nil || flags&unix.FD_CLOEXEC != 0 || unix.Fstat(fd, &ends[i]) != nil {
			return false
		}
	}
	return ends[0].Dev == ends[1].Dev && ends[0].Ino == ends[1].Ino
}

// take returns up to limit tokens, without waiting for any.
func (s *jobserver) take(limit int) []byte {
	conn, err := s.pipe.SyscallConn()
	if err != nil {
		return nil
	}
	tokens, count := make([]byte, limit), 0
	// Control, unlike Read, does not queue behind await.
	_ = conn.Control(func(fd uintptr) { count, _ = unix.Read(int(fd), tokens) })
	return tokens[:max(count, 0)]
}

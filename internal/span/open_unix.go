//go:build unix

package span

import (
	"errors"
	"os"
	"syscall"
)

// openFile is os.Open without its attempt to add the file to the network
// poller, which costs five system calls for each of a link's thousands of files.
func openFile(path string) (*os.File, error) {
	for {
		fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return nil, err
		}
	}
}

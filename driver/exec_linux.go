package driver

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"fatlink/internal/facts"
)

// replaceProcess returns only if the tool cannot be started.
func replaceProcess(path string, argv []string) {
	_ = syscall.Exec(path, argv, os.Environ())
}

// stopWithParent asks for SIGTERM when the parent dies. The request outlasts an exec.
func stopWithParent() {
	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGTERM), 0, 0, 0)
}

// stopWith sends this process SIGTERM once another has ended.
func stopWith(pid int) {
	handle, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Poll([]unix.PollFd{{Fd: int32(handle), Events: unix.POLLIN}}, -1)
	}
	if err == nil {
		_ = unix.Kill(os.Getpid(), unix.SIGTERM)
	}
}

// isPrivate reports whether only this user can change what is in a folder.
func isPrivate(info fs.FileInfo) bool { return facts.IsOurs(info) && info.Mode().Perm()&0o022 == 0 }

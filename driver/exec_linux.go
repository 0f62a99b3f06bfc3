package driver

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// replaceProcess returns only if the tool cannot be started.
func replaceProcess(path string, argv []string) {
	_ = syscall.Exec(path, argv, os.Environ())
}

// stopWithParent asks for SIGTERM when the parent dies. A compiler that is
// killed does not pass the signal on to its link.
func stopWithParent() {
	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGTERM), 0, 0, 0)
}

// isPrivate reports whether only this user can change what is in a folder.
func isPrivate(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid() && info.Mode().Perm()&0o022 == 0
}

package plans

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// lastChange is the inode's change time, which nothing can set back.
func lastChange(info fs.FileInfo) time.Time {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return time.Unix(stat.Ctim.Unix())
	}
	return info.ModTime()
}

// tryLock locks a file until it is closed. A file system without locks counts as uncontended.
func tryLock(file *os.File) bool {
	return !errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// unlock does not leave it to Close, as a child between fork and exec shares the lock.
func unlock(file *os.File) { _ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) }

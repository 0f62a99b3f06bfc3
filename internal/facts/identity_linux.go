package facts

import (
	"io/fs"
	"os"
	"syscall"
)

// identity includes the change time, which unlike the modification time cannot
// be set back by cp -p, tar or a package manager.
func identity(info fs.FileInfo) []any {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return nil
	}
	return []any{stat.Dev, stat.Ino, stat.Ctim.Nano()}
}

// IsOurs reports whether a file belongs to this user.
func IsOurs(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

//go:build unix

package outfile

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner reports whether file now has the owner and group of original. A user
// who may not give a file away may still be able to set its group.
func copyOwner(file *os.File, original fs.FileInfo) bool {
	stat, ok := original.Sys().(*syscall.Stat_t)
	return ok && file.Chown(-1, int(stat.Gid)) == nil && file.Chown(int(stat.Uid), -1) == nil
}

package outfile

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// exchange swaps two files at once, where the file system can. A rename over an
// existing file makes ext4 send the new one to the disk first, which takes
// longer than writing it did.
func exchange(a, b string) bool {
	return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE) == nil
}

// reserve allocates the blocks of a long copy in one step, which saves ext4 a
// quarter of its time. Elsewhere that gains nothing, or writes every block twice.
func reserve(file *os.File, size int64) {
	const worthwhile = 256 << 10
	var system unix.Statfs_t
	if size < worthwhile || unix.Fstatfs(int(file.Fd()), &system) != nil || system.Type != unix.EXT4_SUPER_MAGIC {
		return
	}
	if offset, err := file.Seek(0, io.SeekCurrent); err == nil {
		_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, offset, size) // the copy will report a full disk
	}
}

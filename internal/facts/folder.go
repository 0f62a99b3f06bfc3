package facts

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// IsShared reports whether a folder's owner has opened it to a group, in the
// usual way: group-writable and set-group-ID.
func IsShared(dir string) bool {
	const shared = fs.ModeSetgid | 0o020
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&shared == shared
}

// MakeFolder makes dir within root, for this user alone or, if root is shared, for its group.
func MakeFolder(root, dir string) error {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	err := os.MkdirAll(dir, 0o700)
	for shared := IsShared(root); err == nil && shared && len(dir) > len(root); dir = filepath.Dir(dir) {
		_ = os.Chmod(dir, fs.ModeSetgid|0o770) // fails if it is another's, who has done the same
	}
	return err
}

const (
	// Facts are kept while the cache is off, and by links that never open it, so they bound themselves.
	maxBytes = 256 << 20
	// blockSize is the least that a fact counts for.
	blockSize = 16 << 10
	// sweepEvery is how many bytes are stored, on average, between two sweeps.
	sweepEvery = maxBytes / 16

	unfinishedPrefix = "new-"
	abandonedAfter   = 10 * time.Minute
)

// sweepIsDue goes by chance, which needs no count that processes would have to share.
func sweepIsDue(stored int) bool { return rand.IntN(sweepEvery) < max(stored, blockSize) }

// sweep removes what killed writers left, and the oldest facts beyond the limit.
func (s Store) sweep(limit int64) {
	entries, _ := os.ReadDir(s.Dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		expendable := strings.HasPrefix(file.Name(), unfinishedPrefix) && time.Since(file.ModTime()) > abandonedAfter
		if IsFact(file.Name()) {
			limit -= max(file.Size(), blockSize)
			expendable = limit < 0
		}
		if expendable {
			_ = os.Remove(filepath.Join(s.Dir, file.Name())) // another sweep may be at it too
		}
	}
}

// IsFact tells the name of a fact from that of a user's file in the same folder.
func IsFact(name string) bool {
	kind := strings.TrimRight(name, "0123456789abcdef")
	return len(name)-len(kind) == 2*nameBytes && strings.HasSuffix(kind, "-")
}

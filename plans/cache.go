package plans

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"fatlink/internal/facts"
)

// DefaultCacheSize is the cap on a cache that was given none.
const DefaultCacheSize = 10 << 30

// What a cache's folder holds. Nothing else in it is measured or removed.
const (
	entriesFolder = "actions" // a file for each result, named by its key
	factsFolder   = "facts"
	thinLTOFolder = "thinlto"
	ledgerFile    = "ledger"
)

// Cache is a folder of commands' results, which any number of processes may use
// at once. No fault of the folder fails a command: the result is made afresh.
type Cache struct {
	dir      string
	maxBytes int64
}

// OpenCache returns the cache in dir, without touching the disk. A maxBytes of 0
// means DefaultCacheSize. An empty dir gives nil, which a Runner takes for no cache.
func OpenCache(dir string, maxBytes int64) *Cache {
	if dir == "" {
		return nil
	}
	return &Cache{dir: filepath.Clean(dir), maxBytes: cmp.Or(maxBytes, DefaultCacheSize)}
}

// ThinLTODir is where lld may keep its own cache, under the same cap.
func (c *Cache) ThinLTODir() string { return filepath.Join(c.dir, thinLTOFolder) }

// entryPath spreads the entries over 16 folders, to keep each one small.
func (c *Cache) entryPath(name string) string {
	return filepath.Join(c.dir, entriesFolder, name[:1], name)
}

func (c *Cache) isShared() bool { return facts.IsShared(c.dir) }

// trusts keeps another user from planting code in a cache that is meant to be private.
func (c *Cache) trusts(entry fs.FileInfo) bool { return facts.IsOurs(entry) || c.isShared() }

// create calls open, making dir first if need be, and gives the file the cache's permissions.
func (c *Cache) create(dir string, open func() (*os.File, error)) (*os.File, error) {
	file, err := open()
	if errors.Is(err, fs.ErrNotExist) && facts.MakeFolder(c.dir, dir) == nil {
		file, err = open()
	}
	if err == nil && c.isShared() {
		_ = file.Chmod(0o660) // fails if it is another's, who has done the same
	}
	return file, err
}

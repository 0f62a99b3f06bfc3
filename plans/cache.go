package plans

import "cmp"

// DefaultCacheSize is the cap on a cache that was given none.
const DefaultCacheSize = 10 << 30

// Cache is a folder of commands' results.
type Cache struct {
	dir      string
	maxBytes int64
}

// OpenCache returns the cache in dir, without touching the disk. A maxBytes of 0 means DefaultCacheSize.
func OpenCache(dir string, maxBytes int64) *Cache {
	return &Cache{dir: dir, maxBytes: cmp.Or(maxBytes, DefaultCacheSize)}
}

package plans

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"fatlink/internal/diag"
	"fatlink/internal/facts"
)

const (
	// surveyInterval is how long a ledger's size is believed. Facts grow unbooked.
	surveyInterval = time.Hour
	// abandonedAfter is when an unfinished file is taken for a killed writer's.
	abandonedAfter = 10 * time.Minute
	// lockPatience bounds the wait for the ledger. A stopped process must not hold up links.
	lockPatience = time.Second
)

// ledger is a cache's running totals. It lets a link keep the cap without listing the folder.
type ledger struct {
	Hits, Misses int64
	Saved        time.Duration
	Bytes        int64 // as last surveyed, plus what has been stored since
	Stored       int64 // all the bytes ever stored
	Surveyed     int64 // Unix time
}

// ledgerFormat has a fixed length, so that one write replaces the whole.
const ledgerFormat = "hits %19d\nmisses %19d\nsaved %19d\nbytes %19d\nstored %19d\nsurveyed %19d\n"

// parseLedger takes a damaged ledger for an empty one.
func parseLedger(text []byte) (l ledger) {
	if _, err := fmt.Sscanf(string(text), ledgerFormat, &l.Hits, &l.Misses, &l.Saved, &l.Bytes, &l.Stored, &l.Surveyed); err != nil {
		return ledger{}
	}
	return l
}

// amend changes the ledger under its lock, and reports whether it could.
func (c *Cache) amend(change func(*ledger)) bool {
	file, err := c.create(c.dir, func() (*os.File, error) {
		return os.OpenFile(filepath.Join(c.dir, ledgerFile), os.O_RDWR|os.O_CREATE, 0o600)
	})
	if err != nil {
		return false
	}
	defer file.Close()
	for deadline := time.Now().Add(lockPatience); !tryLock(file); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	defer unlock(file)
	text := make([]byte, 256)
	length, _ := file.ReadAt(text, 0)
	l := parseLedger(text[:length])
	change(&l)
	_, err = file.WriteAt(fmt.Appendf(nil, ledgerFormat, l.Hits, l.Misses, l.Saved, l.Bytes, l.Stored, l.Surveyed), 0)
	return err == nil
}

// book adds a run's tally to the ledger, and trims the cache when that is due.
func (c *Cache) book(tally ledger, sizeUnknown bool) {
	var booked int64
	due := false
	now := time.Now()
	ok := c.amend(func(l *ledger) {
		l.Hits, l.Misses, l.Saved = l.Hits+tally.Hits, l.Misses+tally.Misses, l.Saved+tally.Saved
		l.Bytes, l.Stored = l.Bytes+tally.Stored, l.Stored+tally.Stored
		stale := tally.Misses > 0 && now.Sub(time.Unix(l.Surveyed, 0)).Abs() > surveyInterval
		if due = sizeUnknown || stale || l.Bytes > c.maxBytes; due {
			booked, l.Surveyed = l.Stored, now.Unix()
		}
	})
	if ok && due {
		size := c.trim(now)
		// What others booked meanwhile may be counted twice, but is never missed.
		c.amend(func(l *ledger) { l.Bytes = size + max(l.Stored-booked, 0) })
	}
}

// storedFile is a file that the cache may remove.
type storedFile struct {
	path   string
	folder string
	size   int64
	used   time.Time
}

// unfinished also knows lld's temporary names.
func (f storedFile) unfinished() bool {
	name := filepath.Base(f.path)
	return strings.HasPrefix(name, unfinishedPrefix) || strings.HasPrefix(name, "Thin-")
}

// isCacheFile goes by the name as well as the folder, so that nothing of a user's
// is lost if the cache is pointed at a folder that is in other use.
func (f storedFile) isCacheFile() bool {
	name := filepath.Base(f.path)
	hexDigits := len(name) - len(strings.TrimRight(name, "0123456789abcdef"))
	switch {
	case f.unfinished():
		return true
	case f.folder == thinLTOFolder:
		return strings.HasPrefix(name, "llvmcache")
	case f.folder == factsFolder:
		return facts.IsFact(name)
	}
	return hexDigits == 2*sha256.Size
}

func (c *Cache) survey() (files []storedFile) {
	for _, folder := range []string{entriesFolder, factsFolder, thinLTOFolder} {
		// Others add and remove files meanwhile, so errors are to be expected.
		_ = filepath.WalkDir(filepath.Join(c.dir, folder), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return nil //nolint:nilerr // see above
			}
			if info, err := entry.Info(); err == nil {
				if file := (storedFile{path, folder, info.Size(), info.ModTime()}); file.isCacheFile() {
					files = append(files, file)
				}
			}
			return nil
		})
	}
	return files
}

// trim removes abandoned files and, if the cache is over its cap, the least
// recently used until a tenth is free. It returns the size that is left.
func (c *Cache) trim(now time.Time) (size int64) {
	files := c.survey()
	for _, file := range files {
		size += file.size
	}
	goal := c.maxBytes
	if size > goal {
		goal -= goal / 10
	}
	slices.SortFunc(files, func(a, b storedFile) int { return a.used.Compare(b.used) })
	for _, file := range files {
		expendable := size > goal
		if file.unfinished() {
			expendable = now.Sub(file.used) > abandonedAfter
		}
		if expendable && remove(file.path) == nil {
			size -= file.size
		}
	}
	return size
}

// remove does not mind that another process got there first.
func remove(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return diag.File(path, "remove", err)
	}
	return nil
}

// CacheStats is the state of a cache, and its use since it was last cleaned.
type CacheStats struct {
	Dir          string
	Shared       bool // with the folder's group
	Entries      int
	Bytes        int64 // of entries, facts and lld's ThinLTO cache together
	MaxBytes     int64
	Hits, Misses int64
	Saved        time.Duration // what the hits' commands once took
}

// Stats measures the cache, and changes nothing.
func (c *Cache) Stats() CacheStats {
	text, _ := os.ReadFile(filepath.Join(c.dir, ledgerFile))
	l := parseLedger(text)
	stats := CacheStats{Dir: c.dir, Shared: c.isShared(), MaxBytes: c.maxBytes, Hits: l.Hits, Misses: l.Misses, Saved: l.Saved}
	for _, file := range c.survey() {
		stats.Bytes += file.size
		if file.folder == entriesFolder && !file.unfinished() {
			stats.Entries++
		}
	}
	return stats
}

// Clean empties the cache and resets its totals. It returns the bytes freed.
// Links that are running lose only speed.
func (c *Cache) Clean() (freed int64, err error) {
	var failures []error
	for _, file := range c.survey() {
		if file.folder == thinLTOFolder && file.unfinished() && time.Since(file.used) < abandonedAfter {
			continue // lld would fail without it
		}
		if err := remove(file.path); err != nil {
			failures = append(failures, err)
		} else {
			freed += file.size
		}
	}
	if len(failures) > 0 {
		return freed, diag.Errorf(c.dir, "%d files remain: %w", len(failures), failures[0]).WithFix("check the folder's owner and permissions")
	}
	return freed, remove(filepath.Join(c.dir, ledgerFile))
}
